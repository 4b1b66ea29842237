package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Condition limits a note or a known-bad entry to the clusters that it affects. All that it gives must hold.
type Condition struct {
	// With is another component that the cluster runs.
	With cluster.Component `yaml:"with"`
	// Kubernetes has the minor that the cluster runs.
	Kubernetes Range `yaml:"kubernetes"`
	// Extension and Config must hold for one and the same Talos node.
	Extension string       `yaml:"extension"`
	Config    *ConfigMatch `yaml:"config"`
}

// NeedsMachines reports whether version numbers cannot settle it.
func (c Condition) NeedsMachines() bool { return c.Extension != "" || c.Config != nil }

// ConfigMatch holds for a machine config that has a value at any of some paths.
type ConfigMatch struct {
	// At has paths with dots. One begins with a document's kind, or with a key of the v1alpha1 document, and goes through lists.
	At []string `yaml:"at"`
	// Is and HoldsInteger say more about the value: its text, or that there is a whole number anywhere in it.
	Is           string `yaml:"is"`
	HoldsInteger bool   `yaml:"holdsInteger"`
}

// MachineMeets reports whether a machine has the condition's extension and config.
func (c *Catalog) MachineMeets(condition Condition, machine cluster.Machine) bool {
	named := func(name string) bool {
		return name == condition.Extension || c.RenamedExtensions[name] == condition.Extension
	}
	return (condition.Extension == "" || slices.ContainsFunc(machine.Talos.ExtensionNames(), named)) &&
		(condition.Config == nil || condition.Config.matches(machine.Config))
}

func (m ConfigMatch) matches(config []byte) bool {
	for decoder := yaml.NewDecoder(bytes.NewReader(config)); ; {
		var document map[string]any
		// Talos has accepted this config, so the only error is its end.
		if decoder.Decode(&document) != nil {
			return false
		}
		if kind, ok := document["kind"].(string); ok {
			document = map[string]any{kind: document}
		}
		if slices.ContainsFunc(m.At, func(path string) bool { return m.matchesAt(document, strings.Split(path, ".")) }) {
			return true
		}
	}
}

func (m ConfigMatch) matchesAt(value any, path []string) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, func(item any) bool { return m.matchesAt(item, path) })
	}
	if len(path) == 0 {
		return value != nil && (m.Is == "" || fmt.Sprint(value) == m.Is) && (!m.HoldsInteger || holdsInteger(value))
	}
	fields, ok := value.(map[string]any)
	return ok && m.matchesAt(fields[path[0]], path[1:])
}

func holdsInteger(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsInteger)
	case map[string]any:
		return holdsInteger(slices.Collect(maps.Values(value)))
	case int:
		return true
	}
	return false
}
