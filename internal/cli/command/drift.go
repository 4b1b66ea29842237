package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/confighop"
)

type driftFlags struct {
	access
	configs map[string]string
	patches []string
	// versions allows for a project that has no machine configs.
	versions bool
}

func driftCommand(t *terminal) *cobra.Command {
	var f driftFlags
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Compare every node with the config",
		Long: `Print a line for each node: "in sync", or how it differs from the project's machine configs, patches,
talosVersion and kubeVersion. It changes nothing, masks secrets, and exits 2 on drift.
Where it has no config to compare, it exits 1 unless --versions is given.`,
		Example: "  hop drift\n  hop drift --config cp-1=clusterconfig/cp-1.yaml --patch patches/all.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.drift(cmd.Context(), t) },
	}
	cmd.Flags().StringToStringVar(&f.configs, "config", nil, "a rendered machine config, as `node=file`, in place of the project's configs and patches")
	cmd.Flags().StringArrayVar(&f.patches, "patch", nil, "a patch `file` for every node, in place of the project's configs and patches")
	cmd.Flags().BoolVar(&f.versions, "versions", false, "compare the versions alone")
	cmd.MarkFlagsMutuallyExclusive("versions", "config")
	cmd.MarkFlagsMutuallyExclusive("versions", "patch")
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
	p, settings, err := f.read(ctx, t)
	if err != nil {
		return err
	}
	config, err := specOf(p)
	if err != nil {
		return err
	}
	wanted := f.wanted(config)
	wanted.Secret = t.secrets
	t.secrets = append(t.secrets, wanted.SecretValues()...)
	versions := map[cluster.Component]version.Version{}
	if talos, managed := spec.Find[spec.TalosVersion](config); managed {
		versions[cluster.Talos] = spec.VersionOf(talos.TargetVersion)
	}
	kubernetes, managed := spec.Find[spec.KubernetesVersion](config)
	if managed {
		versions[cluster.Kubernetes] = spec.VersionOf(kubernetes.TargetVersion)
	}
	if len(wanted.Configs)+len(wanted.Patches)+len(wanted.NodePatches)+len(versions) == 0 {
		return errors.New("there is nothing to compare the nodes with: use a project that has versions or machine configs, or pass --config or --patch")
	}
	conn, err := settings.Connect(ctx, session.ToChange)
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
		node := nodeDrift{NodeDrift: drift, Versions: versionDrift(drift, versions, kubernetes.Trial)}
		if node.Drifted = !drift.InSync() || len(node.Versions) > 0; node.Drifted {
			drifted = append(drifted, drift.Node)
		}
		nodes, lines = append(nodes, node), append(lines, node.String())
	}
	err = t.print(strings.Join(lines, "\n"), nodes)
	if stale := withStaleConfig(drifts); len(stale) > 0 {
		t.Warn(fmt.Sprintf("the rendered configs of %s name other images than those nodes have. %s", report.Count(len(stale), "node"), renderAgain))
	}
	switch {
	case err != nil:
		return err
	case len(drifted) > 0:
		return exit{exitDrift, fmt.Sprintf("drift on %d of %s; `%s` shows what would fix it", len(drifted), report.Count(len(nodes), "node"), wordsOf(p).Preview)}
	case !f.versions && !confighop.Compared(drifts):
		return errors.New("the versions match, but no machine config was compared: set machineConfigs or machineConfigPatches, " +
			"pass --config or --patch, or pass --versions to compare the versions alone")
	}
	return nil
}

func (d nodeDrift) String() string {
	line := d.NodeDrift.String()
	if d.InSync() && len(d.Versions) > 0 {
		line = d.Node + ": runs another version"
	}
	for _, detail := range slices.Concat(d.Versions, d.Fields, d.Stale) {
		line += "\n  " + strings.ReplaceAll(detail, "\n", "\n  ")
	}
	return line
}

func (f *driftFlags) wanted(config *spec.Cluster) (hop confighop.Hop) {
	if f.versions {
		return hop
	} else if len(f.configs)+len(f.patches) == 0 {
		given, _ := spec.Find[spec.MachineConfig](config)
		return given.Wanted(config.Dir)
	}
	hop.Configs = map[string]string{}
	for node, file := range f.configs {
		hop.Configs[node] = fromHere(file)
	}
	for _, file := range f.patches {
		hop.Patches = append(hop.Patches, fromHere(file))
	}
	return hop
}

// versionDrift compares each component of Kubernetes. In a trial that the config asks for, only the control plane moves.
func versionDrift(node confighop.NodeDrift, wanted map[cluster.Component]version.Version, trial bool) (differences []string) {
	differs := func(name, runs, want string) string {
		return fmt.Sprintf("%s is %s, and the config says %s", name, runs, want)
	}
	if want, managed := wanted[cluster.Talos]; managed && node.Talos != want.Tag() {
		differences = append(differences, differs("Talos", node.Talos, want.Tag()))
	}
	want, managed := wanted[cluster.Kubernetes]
	var components []string
	uniform := true
	for _, process := range cluster.Processes() {
		running, runs := node.Runs[process]
		waits := trial && running.Version.Line() == node.Trial.Line() && !slices.Contains(cluster.ControlPlaneProcesses(), process)
		if managed && runs && running.Version != want && !waits {
			components = append(components, differs(string(process), running.Version.Tag(), want.Tag()))
		}
		uniform = uniform && (!runs || running.Version.Tag() == node.Kubernetes)
	}
	if uniform && len(components) > 0 {
		components = []string{differs("Kubernetes", node.Kubernetes, want.Tag())}
	}
	return append(differences, components...)
}
