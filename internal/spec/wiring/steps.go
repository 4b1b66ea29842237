package wiring

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// step is one resource to register.
type step struct {
	kind, name string
	// component is its key in `planned`, and versionKey the stack key of its target. A machine config has neither.
	component, versionKey string
	inputs                map[string]any
}

// part is a resource of which a cluster has one, and the stack keys that feed its inputs.
type part struct {
	kind, name string
	versionKey string
	inputs     map[string]string
}

var (
	machineConfig = part{kind: "MachineConfig", name: "machine-config", inputs: map[string]string{
		"machineConfigs":           "configs",
		"machineConfigPatches":     "patches",
		"machineConfigNodePatches": "nodePatches",
	}}
	talos = part{kind: "TalosVersion", name: "talos", versionKey: "talosVersion", inputs: map[string]string{
		"talosVersion":             "targetVersion",
		"talosInstallVersion":      "installVersion",
		"talosSchematic":           "schematic",
		"talosInstallerRepository": "installerRepository",
		"talosNodeOverrides":       "nodeOverrides",
	}}
	cilium = part{kind: "CiliumChart", name: "cilium", versionKey: "ciliumVersion", inputs: map[string]string{
		"ciliumVersion":     "targetVersion",
		"ciliumRepository":  "repository",
		"ciliumValues":      "values",
		"ciliumValuesFiles": "valuesFiles",
		"ciliumReleaseName": "releaseName",
		"ciliumNamespace":   "namespace",
		"ciliumAppliedBy":   "appliedBy",
	}}
	kubernetes = part{kind: "KubernetesVersion", name: "kubernetes", versionKey: "kubeVersion", inputs: map[string]string{
		"kubeVersion":            "targetVersion",
		"kubeBootstrapManifests": "bootstrapManifests",
		"kubeTrial":              "trial",
	}}

	parts = []part{machineConfig, talos, cilium, kubernetes}
	// policyKeys go to every resource under their own names.
	policyKeys = []string{"rollout", "checks", "hooks", "waivers"}
)

func knownKeys() []string {
	keys := append([]string{addonsKey, reinstallKey}, policyKeys...)
	for _, part := range parts {
		keys = slices.AppendSeq(keys, maps.Keys(part.inputs))
	}
	return keys
}

// IsKey reports whether a key is one of the project's.
func IsKey(key string) bool { return slices.Contains(knownKeys(), key) }

// Inputs gives, for a kind of resource, the input that each key feeds.
func Inputs(kind string) map[string]string {
	inputs := map[string]string{}
	for _, key := range policyKeys {
		inputs[key] = key
	}
	for _, part := range parts {
		if part.kind == kind {
			maps.Copy(inputs, part.inputs)
		}
	}
	return inputs
}

// steps lists the resources in the order of one update: machine config, Talos, Cilium, add-ons, Kubernetes.
func (c Config) steps() (steps []step, warnings []string, err error) {
	addons, err := c.addons()
	if err != nil {
		return nil, nil, err
	}
	for _, part := range parts {
		if part.name == kubernetes.name {
			steps = append(steps, addons...)
		}
		given := c.given(part)
		if _, hasVersion := c[part.versionKey]; hasVersion || (part.versionKey == "" && len(given) > 0) {
			steps = append(steps, c.step(part))
		} else if len(given) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s is not set, so %s is left alone and these have no effect: %s.",
				part.versionKey, part.name, strings.Join(given, ", ")))
		}
	}
	if len(steps) == 0 {
		warnings = append(warnings, "The stack config names no version, so the cluster is left alone. `hop init` writes the config that adopts it.")
	}

	for _, step := range steps {
		if path := findNull("values", step.inputs["values"]); path != "" && step.inputs["values"] != nil {
			return nil, nil, fmt.Errorf("%s: %s is null, which Pulumi would drop on the way; put it in a values file", step.name, path)
		}
		for _, key := range policyKeys {
			if value, ok := c[key]; ok {
				step.inputs[key] = value
			}
		}
	}
	return steps, warnings, nil
}

// findNull gives the path of a null. To Helm that removes a default, so losing it would change the release.
func findNull(path string, value any) string {
	switch value := value.(type) {
	case nil:
		return path
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findNull(path+"."+key, value[key]); found != "" {
				return found
			}
		}
	case []any:
		for i, item := range value {
			if found := findNull(fmt.Sprintf("%s[%d]", path, i), item); found != "" {
				return found
			}
		}
	}
	return ""
}

func (c Config) given(p part) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.inputs)), func(key string) bool { return c[key] == nil })
}

func (c Config) step(p part) step {
	s := step{kind: p.kind, name: p.name, versionKey: p.versionKey, inputs: map[string]any{}}
	if p.versionKey != "" {
		s.component = p.name
	}
	for _, key := range c.given(p) {
		s.inputs[p.inputs[key]] = c[key]
	}
	return s
}
