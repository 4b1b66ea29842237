package spec

import (
	"maps"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

// TalosVersion is the Talos release that the nodes run.
type TalosVersion struct {
	Shared

	TargetVersion       TaggedVersion           `pulumi:"targetVersion"`
	InstallVersion      TaggedVersion           `pulumi:"installVersion,optional"`
	Schematic           shape.Document          `pulumi:"schematic,optional"`
	InstallerRepository string                  `pulumi:"installerRepository,optional"`
	NodeOverrides       map[string]NodeOverride `pulumi:"nodeOverrides,optional"`
}

var (
	_ Inputs    = TalosVersion{}
	_ validator = TalosVersion{}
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

// ID names what the resource adopts.
func (TalosVersion) ID() string { return string(cluster.Talos) }

func (t TalosVersion) validate(string) error { return t.wanted().Validate() }

func (t TalosVersion) hop(change Change) plan.Hop {
	hop := t.wanted()
	previous, adopted := change.Previous.(TalosVersion)
	hop.SchematicChanged = change.Stateless || adopted && !maps.Equal(t.schematicIDs(), previous.schematicIDs())
	return hop
}

func (t TalosVersion) wanted() taloshop.Hop {
	overrides := map[string]taloshop.Override{}
	for node, o := range t.NodeOverrides {
		overrides[node] = taloshop.Override{Schematic: string(o.Schematic), InstallerRepository: o.InstallerRepository}
	}
	return taloshop.Hop{
		Target: VersionOf(t.TargetVersion), Schematic: string(t.Schematic), InstallerRepository: t.InstallerRepository, Overrides: overrides,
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
