package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"
)

// manifestLeaf is a scalar, and the key under which it stands.
type manifestLeaf struct{ key, value string }

// assertShowsEveryChange checks a preview by other means than hop's own: it counts each object's scalars in the
// manifests that Helm stored, and looks for those whose count differs in the part of the preview about that object.
func assertShowsEveryChange(t *testing.T, preview, before, after string) {
	balance := map[string]map[manifestLeaf]int{}
	for sign, manifest := range map[int]string{-1: before, 1: after} {
		for _, document := range releaseutil.SplitManifests(manifest) {
			var object map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(document), &object))
			if metadata, ok := object["metadata"].(map[string]any); ok {
				name := fmt.Sprint(object["kind"], " ", metadata["name"])
				if balance[name] == nil {
					balance[name] = map[manifestLeaf]int{}
				}
				for _, identity := range []string{"name", "namespace"} {
					delete(metadata, identity)
				}
				delete(object, "apiVersion")
				delete(object, "kind")
				countLeaves(balance[name], "", object, sign)
			}
		}
	}

	changes := 0
	for name, leaves := range balance {
		for leaf, count := range leaves {
			if count == 0 {
				continue
			}
			changes++
			shown, want := previewPart(preview, name), leaf.value
			if leaf.key == "image" {
				tagged, _, _ := strings.Cut(want, "@")
				shown, want = previewPart(preview, "Images"), tagged[strings.LastIndex(tagged, ":")+1:]
				assert.Contains(t, shown, "in "+name+":")
			}
			assert.Contains(t, shown, want, "%s: %s", name, leaf.key)
			if name == "ConfigMap cilium-config" {
				assert.Contains(t, shown, " "+leaf.key+": ")
			}
		}
	}
	t.Logf("%d scalars differ, and the preview shows each", changes)
	assert.Greater(t, changes, 50)
}

func countLeaves(counts map[manifestLeaf]int, key string, value any, sign int) {
	if text, ok := value.(string); ok && strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		_ = json.Unmarshal([]byte(text), &value)
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, field := range value {
			countLeaves(counts, key, field, sign)
		}
	case []any:
		for _, item := range value {
			countLeaves(counts, key, item, sign)
		}
	default:
		text, _ := json.Marshal(value)
		counts[manifestLeaf{key, strings.Trim(string(text), `"`)}] += sign
	}
}

// previewPart is the lines that are indented below a heading.
func previewPart(preview, heading string) (part string) {
	heading = strings.Replace(heading, "ConfigMap cilium-config", "cilium-config", 1)
	depth := -1
	for line := range strings.Lines(preview) {
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		switch {
		case depth >= 0 && indent > depth:
			part += line
		case strings.TrimLeft(text, "~+- ") == heading:
			depth = indent
		default:
			depth = -1
		}
	}
	return part
}
