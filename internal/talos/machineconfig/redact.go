package machineconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const unknownKeys = "unknown keys found during decoding"

var quotation = regexp.MustCompile("`[^`]*`" + `|"(\\.|[^"\\])*"|'[^'\s]*'`)

// Redact makes a node's complaint about this config fit to print, on one line. Talos quotes the values that it
// dislikes, whole or cut short, and lists unknown keys together with their values.
func (c *Config) Redact(complaint string) string {
	complaint, listing, listed := strings.Cut(complaint, unknownKeys)

	secrets := slices.Clone(c.private)
	for _, doc := range c.documents {
		placeOf(doc.id).secrets(doc.tree, func(value string) {
			secrets = append(secrets, value)
			if strings.Contains(value, "\n") {
				secrets = append(secrets, strings.Split(value, "\n")...)
			}
		})
	}
	complaint = quotation.ReplaceAllStringFunc(complaint, func(quote string) string {
		inner, err := strconv.Unquote(quote)
		if err != nil {
			inner = quote[1 : len(quote)-1]
		}
		inner = strings.TrimSuffix(inner, "...")
		if inner != "" && !c.names(inner) && slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(s, inner) }) {
			return hidden
		}
		return quote
	})
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		// A shorter value, such as "1" or "true", would only tear holes in the node's own words.
		if secret = strings.TrimSpace(secret); len(secret) > len("false") {
			complaint = strings.ReplaceAll(complaint, secret, hidden)
		}
	}

	if listed {
		complaint += unknownKeys + listedKeys(strings.TrimPrefix(listing, ":"))
	}
	return strings.Join(strings.Fields(complaint), " ")
}

// names reports whether a word is from the header of one of the documents, which is no secret.
func (c *Config) names(word string) bool {
	return slices.ContainsFunc(c.documents, func(d document) bool {
		return word == d.id.kind || word == d.id.name || word == "v1alpha1"
	})
}

// listedKeys turns Talos's YAML listing of unknown keys into their paths.
func listedKeys(listing string) string {
	documents, err := parseDocuments([]byte(listing))
	if err != nil || len(documents) == 0 {
		return ""
	}
	var paths []string
	var visit func(place, *yaml.Node)
	visit = func(p place, node *yaml.Node) {
		for key, value := range entries(node) {
			visit(p.key(key.Value), value)
		}
		for _, item := range items(node) {
			visit(p, item)
		}
		if len(node.Content) == 0 && p.label != "" && !slices.Contains(paths, p.label) {
			paths = append(paths, p.label)
		}
	}
	visit(place{}, documents[0].tree)
	return ": " + strings.Join(paths, ", ")
}
