package userfile

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// valueWeight is what a value counts for beside its text, so that many empty ones add up too.
const valueWeight = 32

// checkAliases holds YAML to MaxSize with its aliases written out, without writing them out. Whatever does not parse
// is left for its reader to explain.
func checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	sizes, grown := map[*yaml.Node]int{}, len(text)
	var line int
	var weigh func(*yaml.Node) int
	weigh = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode {
			if grown <= MaxSize {
				grown, line = grown+sizes[node.Alias], node.Line
			}
			return sizes[node.Alias]
		}
		size := valueWeight + len(node.Value)
		for _, child := range node.Content {
			size = min(size+weigh(child), MaxSize+1)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); grown <= MaxSize; {
		var document yaml.Node
		if parsed := decoder.Decode(&document) == nil; !parsed {
			return nil
		}
		weigh(&document)
	}
	return fmt.Errorf("line %d: with its aliases written out, it is larger than the limit of %s", line, humanize.IBytes(MaxSize))
}
