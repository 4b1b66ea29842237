// Package docs_test checks the manual: its links lead somewhere, and hop accepts its config snippets.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/hopfile"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

const root = "../.."

var (
	fence       = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T) (all []string) {
	t.Helper()
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "docs/*.md", "examples/*/README.md"} {
		found, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		all = append(all, found...)
	}
	return all
}

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := fs.ReadFile(os.DirFS(root), page)
	require.NoError(t, err)
	return string(text)
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return fence.ReplaceAllString(read(t, page), "")
}

// anchors spells a page's headings as GitHub does in a link.
func anchors(t *testing.T, page string) (all []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkHasATarget(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(page), file))
			}
			_, err := fs.Stat(os.DirFS(root), target)
			if assert.NoError(t, err, "%s links to %s", page, match[1]) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	index := read(t, "README.md")
	for _, page := range pages(t) {
		if strings.HasPrefix(page, "docs/") {
			assert.Contains(t, index, "("+page)
		}
	}
}

// loaders are chosen by a snippet's first line, which tells the reader where the snippet goes.
var loaders = map[string]func(*testing.T, string){
	"# hop.yaml or stack config": loadConfig,
	"# hop.yaml":                 loadConfig,
	"# Pulumi.prod.yaml":         loadStack,
	"# Pulumi.yaml":              loadProgram,
	"# catalog.yaml":             loadOverlay,
}

func TestEveryConfigSnippetLoads(t *testing.T) {
	for _, page := range pages(t) {
		if page == "docs/lab.md" {
			continue // Its snippets describe a lab, and are not hop's config.
		}
		for _, match := range fence.FindAllStringSubmatch(read(t, page), -1) {
			if match[1] != "yaml" {
				continue
			}
			t.Run(page, func(t *testing.T) {
				label, _, _ := strings.Cut(match[2], "\n")
				require.Contains(t, loaders, label, "the first line must name the snippet's file:\n%s", match[2])
				loaders[label](t, match[2])
			})
		}
	}
}

// named are the reader's own files, which the snippets refer to.
var named = map[string]string{
	"cilium.yaml":                "{}",
	"longhorn-backup.sh":         "#!/bin/sh",
	"merge-the-pull-request":     "#!/bin/sh",
	"scripts/oidc-login.sh":      "#!/bin/sh",
	"scripts/test-fuse.sh":       "#!/bin/sh",
	"patches/longhorn.yaml":      "machine: {nodeLabels: {storage: longhorn}}",
	"patches/sysctls.yaml":       "machine: {sysctls: {vm.swappiness: '10'}}",
	"rendered/controlplane.yaml": "{version: v1alpha1, machine: {type: controlplane}, cluster: {}}",
	"rendered/worker-1.yaml":     "{version: v1alpha1, machine: {type: worker}, cluster: {}}",
}

// loadConfig makes the checks that `hop preview` makes before it connects.
func loadConfig(t *testing.T, snippet string) {
	t.Helper()
	t.Setenv("HOP_NOTIFY", "https://example.com/hop")
	dir := t.TempDir()
	for name, text := range named {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, hopfile.Name), []byte(snippet), 0o600))
	file, err := hopfile.Read(filepath.Join(dir, hopfile.Name))
	require.NoError(t, err)
	require.Empty(t, file.Unresolved)

	keys, settings := map[string]any{}, map[string]any{}
	for key, value := range file.Values {
		if wiring.IsKey(key) {
			keys[key] = value
		} else {
			settings[key] = value
		}
	}
	_, problems := spec.CheckConfig(shape.Marked(settings))
	assert.Empty(t, problems)
	cluster, err := spec.Load(keys, dir)
	require.NoError(t, err)
	assert.NoError(t, cluster.Validate(nil))
}

func loadStack(t *testing.T, snippet string) {
	t.Helper()
	var stack struct{ Config map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(snippet), &stack))
	values := map[string]any{}
	for full, value := range stack.Config {
		namespace, key, _ := strings.Cut(full, ":")
		assert.Equal(t, wiring.IsKey(key), namespace != "hop", "%s is in the wrong namespace", full)
		values[key] = value
	}
	loadValues(t, values)
}

func loadProgram(t *testing.T, snippet string) {
	t.Helper()
	var program struct {
		Resources map[string]struct{ Properties map[string]any }
	}
	require.NoError(t, yaml.Unmarshal([]byte(snippet), &program))
	loadValues(t, program.Resources["cluster"].Properties)
}

func loadValues(t *testing.T, values map[string]any) {
	t.Helper()
	require.NotEmpty(t, values)
	text, err := yaml.Marshal(values)
	require.NoError(t, err)
	loadConfig(t, string(text))
}

func loadOverlay(t *testing.T, snippet string) {
	t.Helper()
	_, err := catalog.Load([]byte(snippet))
	assert.NoError(t, err)
}
