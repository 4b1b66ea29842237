package machineconfig

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/secret"
)

// Values lists the single values in a config or a patch, but for those that only say what it is and where it applies.
func Values(raw []byte) (values []string) {
	var collect func(node *yaml.Node, passOver ...string)
	collect = func(node *yaml.Node, passOver ...string) {
		for key, value := range entries(node) {
			if !slices.Contains(passOver, key.Value) && !isDirective(key.Value) {
				collect(value)
			}
		}
		for _, item := range items(node) {
			collect(item, passOver...)
		}
		if value := text(node); value != "" {
			values = append(values, value)
		}
	}
	// What does not parse is never applied.
	documents, _ := parseDocuments(raw)
	for _, doc := range documents {
		for _, spelling := range []*yaml.Node{doc.tree, meaning(cmp.Or(respell(doc.tree), doc.tree))} {
			collect(spelling, "version", "apiVersion", "kind", "op", "path", "from")
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Hide keeps values that the operator has marked as secret out of this config's comparisons and redactions, also where
// they stand in a field that is usually shown.
func (c *Config) Hide(values []string) { c.private = values }

// hidePrivate hides the old value too, which is as likely to be an earlier secret.
func hidePrivate(changes []Change, private []string) {
	if len(private) == 0 {
		return
	}
	inValues, inPaths := secret.NewMask(private), secret.NewMask(slices.DeleteFunc(slices.Clone(private), secret.Common))
	short := slices.DeleteFunc(slices.Clone(private), func(value string) bool { return !secret.Common(value) })
	for i := range changes {
		c := &changes[i]
		c.Path, c.Whole = inPaths.Text(c.Path), inPaths.Text(c.Whole)
		shown := c.From + " " + c.To
		holds := inValues.Text(shown) != shown || slices.ContainsFunc(short, func(value string) bool { return strings.Contains(shown, value) })
		if !holds || c.Effect == Moved {
			continue
		}
		for _, value := range []*string{&c.From, &c.To} {
			if *value != "" {
				*value = hidden
			}
		}
	}
}
