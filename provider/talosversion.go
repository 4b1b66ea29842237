package provider

import (
	"context"
	"errors"
	"maps"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

// TalosVersion is the Talos release that the nodes run.
type TalosVersion struct {
	Shared

	TargetVersion       taggedVersion           `pulumi:"targetVersion"`
	InstallVersion      taggedVersion           `pulumi:"installVersion,optional"`
	Schematic           shape.Document          `pulumi:"schematic,optional"`
	InstallerRepository string                  `pulumi:"installerRepository,optional"`
	NodeOverrides       map[string]NodeOverride `pulumi:"nodeOverrides,optional"`
}

var (
	_ inputs[TalosVersion] = TalosVersion{}
	_ validator            = TalosVersion{}
	_ recorder             = TalosVersion{}
)

// Annotate describes the resource.
func (t *TalosVersion) Annotate(a infer.Annotator) {
	a.Describe(t, "The Talos release that the nodes run. A hop drains, upgrades and reboots them one at a time. Import it with the ID `talos`.")
	a.Describe(&t.TargetVersion, "The version to run, such as `v1.13.5`: a patch, or one minor, away from what runs.")
	a.Describe(&t.InstallVersion, "The version that the disks were first imaged with. It is recorded once, and changing it is "+
		"refused as a `reinstall`. A forced replacement records it anew, since Pulumi shows that no state; hop itself never reinstalls.")
	a.Describe(&t.Schematic, "An Image Factory schematic, as its ID or its YAML. Default: what each node runs. "+
		"One that differs at adoption waits for the next hop; changing it later is a hop of its own.")
	a.Describe(&t.InstallerRepository, "Where the installer comes from, with no scheme and no tag: an Image Factory such as "+
		"`factory.example.com`, or for nodes with no schematic the image's own repository. Default: derived from each node.")
	a.Describe(&t.NodeOverrides, "Another schematic or installer for some nodes, by name or address.")
}

// NodeOverride is the image of one node.
type NodeOverride struct {
	Schematic           shape.Document `pulumi:"schematic,optional"`
	InstallerRepository string         `pulumi:"installerRepository,optional"`
}

// Annotate describes an override.
func (o *NodeOverride) Annotate(a infer.Annotator) {
	a.Describe(o, "The image of a node that differs from the others.")
	a.Describe(&o.Schematic, "Its schematic, as an ID or YAML.")
	a.Describe(&o.InstallerRepository, "Where its installer comes from.")
}

func (TalosVersion) id() string { return string(cluster.Talos) }

func (t TalosVersion) validate() error { return t.wanted().Validate() }

func (t TalosVersion) hop(edit edit[TalosVersion]) plan.Hop {
	hop := t.wanted()
	hop.SchematicChanged = edit.previous != nil && !maps.Equal(t.schematicIDs(), edit.previous.schematicIDs())
	return hop
}

func (t TalosVersion) wanted() taloshop.Hop {
	overrides := map[string]taloshop.Override{}
	for node, o := range t.NodeOverrides {
		overrides[node] = taloshop.Override{Schematic: string(o.Schematic), InstallerRepository: o.InstallerRepository}
	}
	return taloshop.Hop{
		Target: versionOf(t.TargetVersion), Schematic: string(t.Schematic), InstallerRepository: t.InstallerRepository, Overrides: overrides,
	}
}

// schematicIDs goes by ID, so that a new comment in the YAML reboots nothing. The one for all nodes is under "".
func (t TalosVersion) schematicIDs() map[string]string {
	ids := map[string]string{}
	add := func(node string, text shape.Document) {
		if schematic, err := installer.ParseSchematic(string(text)); err == nil && schematic.ID != "" {
			ids[node] = schematic.ID
		}
	}
	add("", t.Schematic)
	for node, o := range t.NodeOverrides {
		add(node, o.Schematic)
	}
	return ids
}

// recorded keeps the install version in state even when the input is taken away, or two updates could change it.
func (t TalosVersion) recorded(state property.Map) (outputs property.Map, findings []guard.Finding) {
	const key = "installVersion"
	if first := state.Get(key); first.IsString() {
		return outputs.Set(key, first), talosguard.InstallVersion(versionOf(first.AsString()), versionOf(t.InstallVersion))
	}
	return outputs, nil
}

func (TalosVersion) imported(ctx context.Context, conn *session.Session, _ string) (map[string]property.Value, error) {
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	if c.TalosVersion().IsZero() {
		return nil, errors.New("no node told its Talos version; import again once one answers")
	}
	target := c.Progress[cluster.Talos].Destination(c.TalosVersion(), c.Highest(cluster.Talos))
	return map[string]property.Value{targetKey: property.New(target.Tag())}, nil
}
