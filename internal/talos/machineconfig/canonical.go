package machineconfig

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// reading is how Talos reads a part of a config, which decides what counts as a difference.
type reading int

const (
	// typed parts are Go structs. An empty value is the same as none, and 0o644 is 420.
	typed reading = iota
	// textual parts are maps of strings. An empty label is a label, and 1 is "1".
	textual
	// verbatim parts are handed on as they are, so even the quotes around a number matter.
	verbatim
)

var readings = map[string]reading{
	"annotations": textual, "env": textual, "extraArgs": textual, "extraManifestHeaders": textual, "extraTags": textual,
	"headers": textual, "labels": textual, "nodeAnnotations": textual, "nodeLabels": textual, "nodeTaints": textual,
	"params": textual, "sysctls": textual, "sysfs": textual, "taints": textual, "variables": textual,

	"auditPolicy": verbatim, "backendExtraConfig": verbatim, "baseRuntimeSpecOverrides": verbatim, "config": verbatim,
	"configuration": verbatim, "credentialProviderConfig": verbatim, "extraConfig": verbatim, "overrides": verbatim,
	"pod": verbatim, "pods": verbatim, "value": verbatim, "webhook": verbatim,
}

// meansByPresence lists the typed fields that switch something on even when they are empty.
var meansByPresence = []string{"bond", "bridge", "nodeID", "tpm"}

// canonical is a document with one spelling for each meaning, so that another tool's re-encoding is no change.
func (d document) canonical() *yaml.Node {
	tree := d.tree
	if d.id.kind == "" {
		// Generators differ in whether they write these defaults out. Talos ignores persist.
		tree = without(tree, []string{"persist"})
		for _, off := range [][]string{{"debug"}, {"machine", "install", "wipe"}} {
			if !isTrue(tree, off...) {
				tree = without(tree, off)
			}
		}
	}
	if tree = canonical("", tree, typed); tree == nil {
		return newMapping()
	}
	return tree
}

// canonical returns nil for a value that says nothing. name is the key that the value has.
func canonical(name string, node *yaml.Node, how reading) *yaml.Node {
	within := how
	if how == typed {
		within = readings[name]
	}
	if node == nil || how == typed && isNull(node) {
		return nil
	}
	if node.Kind == yaml.ScalarNode {
		return canonicalScalar(name, node, how)
	}

	out := &yaml.Node{Kind: node.Kind, Tag: node.Tag}
	for key, value := range entries(node) {
		if value = canonical(key.Value, value, within); value != nil {
			out.Content = append(out.Content, scalar(key.Value), value)
		}
	}
	for _, item := range items(node) {
		if item = canonical("", item, within); item != nil {
			out.Content = append(out.Content, item)
		}
	}
	if how == typed && len(out.Content) == 0 && !slices.Contains(meansByPresence, name) {
		return nil
	}
	return out
}

func canonicalScalar(name string, node *yaml.Node, how reading) *yaml.Node {
	switch {
	case how == verbatim && node.Tag == "!!bool":
		return &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: strings.ToLower(node.Value)}
	case how == verbatim:
		return node
	case how == textual:
		return scalar(text(node))
	case node.Value == "":
		return nil
	case node.Tag == "!!bool":
		return scalar(strings.ToLower(node.Value))
	}
	if number, err := strconv.ParseInt(node.Value, 0, 64); err == nil && node.Tag == "!!int" {
		if name == "permissions" || name == "mode" {
			return scalar("0o" + strconv.FormatInt(number, 8))
		}
		return scalar(strconv.FormatInt(number, 10))
	}
	if duration, err := time.ParseDuration(node.Value); err == nil && duration != 0 && timeField(name) {
		return scalar(duration.String())
	}
	return scalar(node.Value)
}

func timeField(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "interval") || strings.HasSuffix(name, "timeout") || strings.HasSuffix(name, "time")
}

// Canonical is a text that two configs share only when Compare finds no change. It holds the secrets. Digests of it are
// stored, so it must stay the same from release to release.
func (c *Config) Canonical() []byte {
	var texts []string
	for _, doc := range c.documents {
		texts = append(texts, sortedFlow(doc.canonical()))
	}
	slices.Sort(texts)
	return []byte(strings.Join(append(texts, c.authorizers()...), "\n"))
}

func sortedFlow(tree *yaml.Node) string {
	if tree == nil {
		return ""
	}
	var parts []string
	for key, value := range entries(tree) {
		parts = append(parts, strconv.Quote(key.Value)+":"+sortedFlow(value))
	}
	slices.Sort(parts)
	for _, item := range items(tree) {
		parts = append(parts, sortedFlow(item))
	}
	return tree.Tag + strconv.Quote(text(tree)) + "(" + strings.Join(parts, ",") + ")"
}

// authorizers are the only documents whose order matters: the API server asks them in turn.
func (c *Config) authorizers() []string {
	var names []string
	for _, doc := range c.documents {
		if doc.id.kind == "KubeAuthorizerConfig" {
			names = append(names, doc.id.name)
		}
	}
	return names
}
