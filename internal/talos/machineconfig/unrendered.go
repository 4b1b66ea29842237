package machineconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// otherFiles are what lies beside machine configs in a repository, each with the top-level keys that give it away.
var otherFiles = []struct{ keys, what string }{
	{"sops", "encrypted with SOPS. Decrypt it first"},
	{"clusterName nodes", "talhelper's talconfig.yaml. Give hop the configs that `talhelper genconfig` renders from it"},
	{"contexts clusters", "a kubeconfig"},
	{"contexts", "a talosconfig, which belongs in hop:talosconfig or --talosconfig"},
	{"secrets certs", "a secrets bundle. Give hop the configs that were generated from it"},
	{"customization", "an Image Factory schematic, which belongs in talosSchematic"},
}

// otherKind says what a document is, where it is clearly no part of a machine config.
func otherKind(doc document) error {
	for _, file := range otherFiles {
		lacks := slices.ContainsFunc(strings.Fields(file.keys), func(key string) bool { return get(doc.tree, key) == nil })
		if !lacks && (doc.id.kind == "" || doc.id.kind == "Config" || file.keys == "sops") {
			return fmt.Errorf("it is not a machine config or a patch, but %s", file.what)
		}
	}
	if api := text(doc.tree, "apiVersion"); api == "v1" || strings.Contains(api, "/") {
		return fmt.Errorf("line %d: this is a Kubernetes object, and not a part of a machine config", doc.tree.Line)
	}
	known := slices.ContainsFunc(strings.Fields("machine cluster version debug persist apiVersion $patch"), func(key string) bool { return get(doc.tree, key) != nil })
	if doc.id.kind == "" && len(doc.tree.Content) > 0 && !known {
		return fmt.Errorf("line %d: this is not a part of a machine config: it has none of the keys machine, cluster and kind", doc.tree.Line)
	}
	return nil
}

// OtherKind fails for a file that is something else than a machine config, and says what.
func (c *Config) OtherKind() error {
	for _, doc := range c.documents {
		if err := otherKind(doc); err != nil {
			return err
		}
	}
	return nil
}

var (
	// freeText are the fields whose content another program reads, in a syntax of its own.
	freeText = strings.Fields("content contents manifest pods pod rules")
	// talosVariables are filled in by Talos, in the URL of a config.
	talosVariables = regexp.MustCompile(`(?i)\$\{(uuid|mac|serial|hostname|code)\}`)
	onlyVariable   = regexp.MustCompile(`^\$\{\w+\}$`)
	// assignedVariable is a setting of a config file. A shell's assignment has no space.
	assignedVariable = regexp.MustCompile(`(?m)^\s*"?([\w.-]+)"?\s*[:=] +["']?\$\{\w+\}["']?,?\s*$`)
)

// Placeholders lists the fields that hold a variable, a template or ciphertext which the live config does not have.
func (c *Config) Placeholders(live *Config) (fields []string) {
	had := map[string]bool{}
	live.placeholders(func(_ place, value string) { had[value] = true })
	c.placeholders(func(p place, value string) {
		if !had[value] && !slices.Contains(fields, p.label) {
			fields = append(fields, p.label)
		}
	})
	return fields
}

func (c *Config) placeholders(found func(place, string)) {
	var visit func(place, *yaml.Node)
	visit = func(p place, node *yaml.Node) {
		for key, value := range entries(node) {
			visit(p, key)
			visit(p.key(key.Value), value)
		}
		for _, item := range items(node) {
			visit(p.of(item, ""), item)
		}
		if value := text(node); p.unfilled(value) {
			found(p, value)
		}
	}
	for _, doc := range c.documents {
		visit(placeOf(doc.id), doc.tree)
	}
}

func (p place) unfilled(value string) bool {
	switch {
	case !strings.ContainsAny(value, "${[:"):
		return false
	case userfile.Ciphertext.MatchString(value):
		return true
	case slices.ContainsFunc(p.keys, func(key string) bool { return slices.Contains(freeText, key) }):
		whole := onlyVariable.MatchString(strings.TrimSpace(value)) && slices.Contains(freeText, p.last())
		return whole || slices.ContainsFunc(assignedVariable.FindAllStringSubmatch(value, -1), func(match []string) bool { return secret.Name(match[1]) })
	case strings.Contains(value, "talos.config="):
		value = talosVariables.ReplaceAllString(value, "")
	}
	return userfile.Variable.MatchString(value) || userfile.Template.MatchString(value)
}
