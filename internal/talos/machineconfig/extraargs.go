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

// NewFlags gives the flags of a component that are new or changed since the live config, as Talos would pass them. It gives none if
// its pod would differ in another way too: Talos may have a default for a dropped flag, and a new flag may name a new file.
func (c *Config) NewFlags(live *Config, process cluster.Process) (flags []string) {
	field := c.extraArgsField(process).String()
	section := strings.TrimSuffix(field, "extraArgs")
	if slices.ContainsFunc(Compare(live, c), func(change Change) bool {
		return strings.HasPrefix(change.Path, "machine.files") || strings.HasPrefix(change.Path, section) && !strings.HasPrefix(change.Path, field)
	}) || slices.ContainsFunc(live.ExtraArgs(process), func(name string) bool { return get(c.extraArgs(process), name) == nil }) {
		return nil
	}
	for name, value := range entries(c.extraArgs(process)) {
		if now := asFlags(name.Value, value); !slices.Equal(now, asFlags(name.Value, get(live.extraArgs(process), name.Value))) {
			flags = append(flags, now...)
		}
	}
	return flags
}

// asFlags repeats a flag for each item of a list.
func asFlags(name string, value *yaml.Node) (flags []string) {
	values := items(value)
	if value != nil && value.Kind == yaml.ScalarNode {
		values = []*yaml.Node{value}
	}
	for _, each := range values {
		flags = append(flags, "--"+name+"="+text(each))
	}
	return flags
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
