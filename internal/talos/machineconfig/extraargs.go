package machineconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

var (
	etcdArgs        = legacy("cluster", "etcd", "extraArgs")
	kubeletSettings = setting{legacy("machine", "kubelet", "extraConfig"), at("KubeletConfig", "config")}
)

func (c *Config) node(f field) *yaml.Node { return get(c.tree(f.kind), f.path...) }

// ExtraArgs names the flags that the config itself gives a component, beyond those that Talos does.
func (c *Config) ExtraArgs(process cluster.Process) []string {
	var names []string
	for name := range entries(c.extraArgs(process)) {
		names = append(names, name.Value)
	}
	return names
}

func (c *Config) extraArgs(process cluster.Process) *yaml.Node {
	return c.node(c.extraArgsField(process))
}

func (c *Config) extraArgsField(process cluster.Process) field {
	if process == cluster.EtcdProcess {
		return etcdArgs
	}
	image := images[process].in(c)
	return at(image.kind, slices.Concat(image.path[:max(len(image.path)-1, 0)], []string{"extraArgs"})...)
}

// Unrendered says what of the config is missing from the way that Talos starts the components, or is empty. Talos
// takes a config that it cannot render without a word, and leaves the components as they were.
func (c *Config) Unrendered(specs map[cluster.Process]cluster.Spec) string {
	for _, process := range slices.Sorted(maps.Keys(specs)) {
		spec := specs[process]
		for name, value := range entries(c.extraArgs(process)) {
			if !passes(spec.Args, name.Value, value) {
				return fmt.Sprintf("Talos has not rendered its --%s for %s", name.Value, process)
			}
		}
		if spec.Outdated {
			return fmt.Sprintf("Talos has not rendered its settings for %s", process)
		}
	}
	if kubelet, rendered := specs[cluster.Kubelet]; rendered {
		for name, value := range entries(c.node(kubeletSettings.in(c))) {
			if !slices.Contains(kubelet.Settings, name.Value) && !isDefault(value) {
				return fmt.Sprintf("Talos has not rendered its %s for the kubelet", name.Value)
			}
		}
	}
	return ""
}

// passes looks for each item of a flag by itself, since Talos adds its own to some lists.
func passes(args []string, flag string, value *yaml.Node) bool {
	var passed []string
	for _, arg := range args {
		if list, found := strings.CutPrefix(arg, "--"+flag+"="); found {
			passed = append(passed, listItems(list)...)
		}
	}
	for _, each := range append([]*yaml.Node{value}, items(value)...) {
		if slices.ContainsFunc(listItems(text(each)), func(item string) bool { return !slices.Contains(passed, item) }) {
			return false
		}
	}
	return true
}

func listItems(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// isDefault reports whether Talos would leave a kubelet setting out of what it renders.
func isDefault(value *yaml.Node) bool {
	return len(value.Content) == 0 && slices.Contains([]string{"", "false", "0"}, strings.ToLower(text(value)))
}

// KernelArgs are the extra arguments that the installer writes to a node which boots with GRUB. There are none when
// the config has GRUB take the image's command line.
func (c *Config) KernelArgs() (args []string) {
	install := c.node(legacy("machine", "install"))
	if isTrue(install, "grubUseUKICmdline") {
		return nil
	}
	for _, item := range items(get(install, "extraKernelArgs")) {
		args = append(args, strings.Fields(text(item))...)
	}
	return args
}
