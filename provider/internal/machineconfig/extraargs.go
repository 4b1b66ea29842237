package machineconfig

import (
	"slices"

	"github.com/hop-cluster/hop/provider/internal/cluster"
)

// ExtraArgs names the flags that the config itself gives a Kubernetes component, beyond those that Talos does.
func (c *Config) ExtraArgs(process cluster.Process) []string {
	image := images[process].in(c)
	if len(image.path) == 0 {
		return nil
	}
	var names []string
	for name := range entries(get(c.tree(image.kind), slices.Concat(image.path[:len(image.path)-1], []string{"extraArgs"})...)) {
		names = append(names, name.Value)
	}
	return names
}
