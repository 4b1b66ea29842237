package wiring

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Step is one resource.
type Step struct {
	Kind, Name string
	// Component is its key in `planned`. A machine config has none.
	Component string
	Inputs    map[string]any
	// Keys gives the key, or the path in one, that feeds each of its own inputs.
	Keys map[string]string
}

const targetInput = "targetVersion"

// VersionKey is the key or the path of its target. A machine config has none.
func (s Step) VersionKey() string { return s.Keys[targetInput] }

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
	osPackages = part{kind: "OsPackages", name: "os-packages", inputs: map[string]string{
		"osPackages":       "label",
		"osPackagesReboot": "reboot",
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

	parts = []part{machineConfig, talos, osPackages, cilium, kubernetes}
	// policyKeys go to every resource under their own names.
	policyKeys = []string{"rollout", "checks", "hooks", "waivers", "follows"}
)

// Keys lists the project's keys.
func Keys() []string {
	keys := append([]string{addonsKey, reinstallKey}, policyKeys...)
	for _, part := range parts {
		keys = slices.AppendSeq(keys, maps.Keys(part.inputs))
	}
	return keys
}

// IsKey reports whether a key is one of the project's.
func IsKey(key string) bool { return slices.Contains(Keys(), key) }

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

// Steps lists the resources in the order of one update: machine config, Talos, OS packages, Cilium, add-ons, Kubernetes.
func (c Config) Steps() (steps []Step, warnings []string, err error) {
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
		warnings = append(warnings, "The config names no version, so the cluster is left alone. `hop init` writes the config that adopts it.")
	}

	for _, step := range steps {
		maps.Copy(step.Inputs, c.Policy())
	}
	return steps, warnings, nil
}

func (c Config) given(p part) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.inputs)), func(key string) bool { return c[key] == nil })
}

func (c Config) step(p part) Step {
	s := Step{Kind: p.kind, Name: p.name, Inputs: map[string]any{}, Keys: map[string]string{}}
	if p.versionKey != "" {
		s.Component = p.name
	}
	for key, input := range p.inputs {
		s.Keys[input] = key
	}
	for _, key := range c.given(p) {
		s.Inputs[p.inputs[key]] = c[key]
	}
	return s
}

// Policy holds the keys that go to every resource.
func (c Config) Policy() map[string]any {
	policy := map[string]any{}
	for _, key := range policyKeys {
		if value, ok := c[key]; ok {
			policy[key] = value
		}
	}
	return policy
}
