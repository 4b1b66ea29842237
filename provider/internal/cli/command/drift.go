package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/provider/internal/cli/stack"
	"github.com/hop-cluster/hop/provider/internal/hops/confighop"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/rules/route"
	"github.com/hop-cluster/hop/provider/internal/session"
)

type driftFlags struct {
	access
	configs map[string]string
	patches []string
}

func driftCommand(t *terminal) *cobra.Command {
	var f driftFlags
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Compare every node with the stack config",
		Long: `Print a line for each node: "in sync", or how it differs from the stack's machine configs, patches,
talosVersion and kubeVersion. It changes nothing, masks secrets, and exits 2 on drift.`,
		Example: "  hop drift\n  hop drift --config cp-1=clusterconfig/cp-1.yaml --patch patches/all.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.drift(cmd.Context(), t) },
	}
	cmd.Flags().StringToStringVar(&f.configs, "config", nil, "a rendered machine config, as `node=file`, in place of the stack's configs and patches")
	cmd.Flags().StringArrayVar(&f.patches, "patch", nil, "a patch `file` for every node, in place of the stack's configs and patches")
	f.addFlags(cmd)
	return cmd
}

// nodeDrift is a node's config drift, and the versions that it should not be running.
type nodeDrift struct {
	confighop.NodeDrift
	Versions []string `json:"versions,omitempty"`
	Drifted  bool     `json:"drifted"`
}

func (f *driftFlags) drift(ctx context.Context, t *terminal) error {
	config, settings, err := f.read(ctx, t)
	if err != nil {
		return err
	}
	wanted, err := f.wanted(config)
	if err != nil {
		return err
	}
	wanted.Secret = t.secrets
	t.secrets = append(t.secrets, wanted.SecretValues()...)
	versions, err := nodeVersions(config)
	if err != nil {
		return err
	}
	if len(wanted.Configs)+len(wanted.Patches)+len(wanted.NodePatches)+len(versions) == 0 {
		return errors.New("there is nothing to compare the nodes with: select a stack that has versions or machine configs, or pass --config or --patch")
	}
	conn, err := session.Connect(ctx, settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	drifts, err := confighop.Drift(ctx, conn, wanted)
	if err != nil {
		return err
	}

	var nodes []nodeDrift
	var lines, drifted []string
	for _, drift := range drifts {
		node := nodeDrift{NodeDrift: drift, Versions: versionDrift(drift, versions)}
		if node.Drifted = !drift.InSync() || len(node.Versions) > 0; node.Drifted {
			drifted = append(drifted, drift.Node)
		}
		nodes, lines = append(nodes, node), append(lines, node.String())
	}
	if err := t.print(strings.Join(lines, "\n"), nodes); err != nil || len(drifted) == 0 {
		return err
	}
	return exit{exitDrift, fmt.Sprintf("drift on %d of %s; `pulumi preview --diff` shows what would fix it", len(drifted), report.Count(len(nodes), "node"))}
}

func (d nodeDrift) String() string {
	line := d.NodeDrift.String()
	if d.InSync() && len(d.Versions) > 0 {
		line = d.Node + ": runs another version"
	}
	for _, detail := range append(d.Versions, d.Fields...) {
		line += "\n  " + strings.ReplaceAll(detail, "\n", "\n  ")
	}
	return line
}

func (f *driftFlags) wanted(config stack.Config) (hop confighop.Hop, err error) {
	if len(f.configs)+len(f.patches) == 0 {
		err = errors.Join(config.Decode("machineConfigs", &hop.Configs), config.Decode("machineConfigPatches", &hop.Patches),
			config.Decode("machineConfigNodePatches", &hop.NodePatches))
		return hop, err
	}
	hop.Configs = map[string]string{}
	for node, file := range f.configs {
		hop.Configs[node] = fromHere(file)
	}
	for _, file := range f.patches {
		hop.Patches = append(hop.Patches, fromHere(file))
	}
	return hop, nil
}

// nodeVersions are the stack's versions of what runs on a node.
func nodeVersions(config stack.Config) (map[cluster.Component]version.Version, error) {
	versions := map[cluster.Component]version.Version{}
	for _, component := range []cluster.Component{cluster.Talos, cluster.Kubernetes} {
		if key, _ := route.ConfigKey(component); config[key] != "" {
			v, err := version.Parse(config[key])
			if err != nil {
				return nil, fmt.Errorf("stack config: %s: %w", key, err)
			}
			versions[component] = v
		}
	}
	return versions, nil
}

func versionDrift(node confighop.NodeDrift, wanted map[cluster.Component]version.Version) []string {
	runs := map[cluster.Component]string{cluster.Talos: node.Talos, cluster.Kubernetes: node.Kubernetes}
	var differences []string
	for _, component := range route.InOrder(wanted) {
		if want := component.Spell(wanted[component]); runs[component] != want {
			differences = append(differences, fmt.Sprintf("%s is %s, and the stack says %s", component.Title(), runs[component], want))
		}
	}
	return differences
}
