package spec

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/talos/confighop"
)

// MachineConfig is the machine config that the nodes run.
type MachineConfig struct {
	Shared
	WantedConfig
}

var (
	_ Inputs         = MachineConfig{}
	_ validator      = MachineConfig{}
	_ documentHolder = MachineConfig{}
	_ fileReader     = MachineConfig{}
)

// Annotate describes the resource.
func (m *MachineConfig) Annotate(a infer.Annotator) {
	a.Describe(m, "The machine config that the nodes run. A hop applies it one node at a time, and drains and reboots where "+
		"the change needs that. It never moves Talos or Kubernetes. Import it with the ID `machine-config`.")
}

// ID names what the resource adopts.
func (MachineConfig) ID() string { return string(cluster.MachineConfig) }

func (m MachineConfig) hop(change Change) plan.Hop { return m.Wanted(change.Dir, change.Secrets...) }

// WantedConfig is what machine configs should be.
type WantedConfig struct {
	Configs     map[string]shape.Document   `pulumi:"configs,optional" provider:"secret"`
	Patches     []shape.Document            `pulumi:"patches,optional" provider:"secret"`
	NodePatches map[string][]shape.Document `pulumi:"nodePatches,optional" provider:"secret"`
}

// Annotate describes the inputs.
func (w *WantedConfig) Annotate(a infer.Annotator) {
	a.Describe(&w.Configs, "Rendered configs, each a path or content, by node name, address, `controlplane` or `worker`.")
	a.Describe(&w.Patches, "Patches for all nodes, each a path or content. They go over a node's rendered config, or else over its live one.")
	a.Describe(&w.NodePatches, "Patches for some nodes, keyed as `configs` is. They follow `patches`: first the role's, then the node's.")
}

// Wanted is the hop to these configs, with paths that start at dir.
func (w WantedConfig) Wanted(dir string, secrets ...string) confighop.Hop {
	hop := confighop.Hop{Dir: dir, Configs: map[string]string{}, Patches: texts(w.Patches), NodePatches: map[string][]string{}, Secret: secrets}
	for node, config := range w.Configs {
		hop.Configs[node] = string(config)
	}
	for node, patches := range w.NodePatches {
		hop.NodePatches[node] = texts(patches)
	}
	return hop
}

func (w WantedConfig) validate(dir string) error { return w.Wanted(dir).Validate() }

func (w WantedConfig) secretsInside(dir string, secrets []string) []string {
	return w.Wanted(dir, secrets...).SecretValues()
}

func (w WantedConfig) files() []string { return w.Wanted("").Files() }

func texts(documents []shape.Document) []string {
	var all []string
	for _, document := range documents {
		all = append(all, string(document))
	}
	return all
}
