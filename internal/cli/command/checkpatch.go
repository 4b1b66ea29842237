package command

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

var (
	templateName = regexp.MustCompile(`\.(j2|jinja2?|tftpl|tmpl|tpl|gotmpl)$`)
	sopsSection  = regexp.MustCompile(`(?m)^\s*"?sops"?:`)
	// secretReference is one that 1Password or vals resolves.
	secretReference = regexp.MustCompile(`\bop://|\bref\+\w+://`)
)

// read parses a config or a patch, or says why hop cannot. The reason follows the file's name in a sentence.
func (f fleet) read(file gitops.MachineFile) (read placedFile, why string) {
	read.MachineFile = file
	switch {
	case file.Source:
		return read, "changes in more than its versions, and hop does not render it"
	case sopsSection.Match(file.Text):
		return read, "is encrypted"
	case templateName.MatchString(file.Name):
		return read, "is a template"
	}
	if config, err := machineconfig.Parse(file.Text); err == nil && config.Complete() && len(config.KubernetesCA()) > 0 {
		read.whole = true
		return read, f.unfilled(file.Text)
	}
	if _, err := machineconfig.ParsePatch("does not parse", file.Text); err != nil && file.Text != nil {
		return read, err.Error()
	}
	edit := comparePatches(file.Before, file.Text)
	read.Text, read.undo, read.hadIt = edit.after, edit.undo, f.running(edit.before)
	if edit.lostOperations {
		return read, "no longer has one of its operations, and hop cannot tell what was there before it"
	}
	return read, f.unfilled(read.Text)
}

func (f fleet) unfilled(text []byte) (why string) {
	if secretReference.Match(commentLine.ReplaceAll(text, nil)) {
		return "refers to a secret that is not filled in"
	}
	config, err := machineconfig.Parse(text)
	// What a node has already, such as a script's own variable, is no placeholder.
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(f.live)) {
		if err == nil {
			if fields = config.Placeholders(f.live[name]); len(fields) == 0 {
				break
			}
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return "has a placeholder in " + spelling.Some(fields, 3, ", ")
}

// patchEdit is a patch before and after a pull request, without the placeholders that stay as they are.
type patchEdit struct {
	before, after []byte
	// undo deletes what only the earlier patch sets. Laid over a live config, the later one would leave that in place.
	undo []byte
	// lostOperations is true for a JSON6902 patch that no longer touches one of its paths.
	lostOperations bool
}

func comparePatches(before, after []byte) patchEdit {
	edit := patchEdit{before: before, after: after}
	was, is := patchDocuments(before), patchDocuments(after)
	var undo []*yaml.Node
	pruned := false
	for _, old := range was {
		i := slices.IndexFunc(is, func(document *yaml.Node) bool { return documentName(document) == documentName(old) })
		next := &yaml.Node{Kind: yaml.MappingNode}
		if i >= 0 {
			next = is[i]
		}
		if old.Kind == yaml.SequenceNode {
			edit.lostOperations = slices.ContainsFunc(old.Content, func(operation *yaml.Node) bool {
				return !slices.ContainsFunc(next.Content, func(other *yaml.Node) bool { return spelt(fieldOf(other, "path")) == spelt(fieldOf(operation, "path")) })
			})
			continue
		}
		pruned = dropPlaceholders(old, next) || pruned
		deletion := deletions(old, next)
		if i < 0 && fieldOf(old, "kind") != nil && fieldOf(old, "$patch") == nil {
			deletion = deleting()
		}
		if len(deletion.Content) == 0 {
			continue
		}
		for _, key := range namingKeys {
			if value := fieldOf(old, key); value != nil {
				deletion.Content = append(deletion.Content, scalar(key), value)
			}
		}
		undo = append(undo, deletion)
	}
	if edit.undo = []byte(spelt(undo...)); pruned {
		edit.before, edit.after = []byte(spelt(was...)), []byte(spelt(is...))
	}
	return edit
}

var namingKeys = []string{"apiVersion", "kind", "name"}

// patchDocuments stops at the first that does not parse.
func patchDocuments(text []byte) (all []*yaml.Node) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return all
		} else if len(document.Content) > 0 && len(document.Content[0].Content) > 0 {
			all = append(all, document.Content[0])
		}
	}
}

func documentName(document *yaml.Node) (name [2]string) {
	for i, key := range namingKeys[1:] {
		if value := fieldOf(document, key); value != nil {
			name[i] = value.Value
		}
	}
	return name
}

// fieldOf is nil where a node is no mapping, or lacks the key.
func fieldOf(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// spelt writes nodes without their comments and styles, so that equal content gives an equal text.
func spelt(nodes ...*yaml.Node) string {
	var texts []string
	for _, node := range nodes {
		var content any
		if node != nil && node.Decode(&content) == nil {
			text, _ := yaml.Marshal(content) // It was decoded from YAML.
			texts = append(texts, string(text))
		}
	}
	return strings.Join(texts, "---\n")
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func deleting() *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("$patch"), scalar("delete")}}
}

// deletions is the patch that removes the values which only was has. A list that loses an item goes as a whole.
func deletions(was, is *yaml.Node) *yaml.Node {
	undo := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(was.Content, 2) {
		old, next, deletion := pair[1], fieldOf(is, pair[0].Value), deleting()
		switch {
		case pair[0].Value == "$patch":
			continue
		case old.Kind == yaml.MappingNode:
			deletion = deletions(old, next)
		case next != nil && !slices.ContainsFunc(old.Content, func(item *yaml.Node) bool { return !keptIn(next, item) }):
			continue
		}
		if len(deletion.Content) > 0 {
			undo.Content = append(undo.Content, pair[0], deletion)
		}
	}
	return undo
}

func keptIn(list, item *yaml.Node) bool {
	return slices.ContainsFunc(list.Content, func(other *yaml.Node) bool { return spelt(other) == spelt(item) })
}

// dropPlaceholders removes from both patches each value that has a placeholder and does not change.
func dropPlaceholders(was, is *yaml.Node) (dropped bool) {
	remove := func(from *yaml.Node, value *yaml.Node) {
		i := slices.Index(from.Content, value)
		from.Content, dropped = slices.Delete(from.Content, i-1, i+1), true
	}
	for pair := range slices.Chunk(slices.Clone(was.Content), 2) {
		old, next := pair[1], fieldOf(is, pair[0].Value)
		if old.Kind == yaml.MappingNode && next != nil {
			dropped = dropPlaceholders(old, next) || dropped
		} else if text := spelt(old); next != nil && text == spelt(next) && (strings.Contains(text, "${") || strings.Contains(text, "{{") || secretReference.MatchString(text)) {
			remove(was, old)
			remove(is, next)
		}
	}
	return dropped
}
