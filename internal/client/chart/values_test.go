package chart

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readText(t *testing.T, text string) (Layers, error) {
	path := filepath.Join(t.TempDir(), "my values.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadValues("", []string{path}, nil)
}

func TestValuesFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":                  "a:\n  b: 1\n  c: x\n",
		"Windows":                "\uFEFFa:\r\n  b: 1\r\n  c: x",
		"JSON":                   `{"a": {"b": 1, "c": "x"}}`,
		"empty documents":        "---\n# nothing\n---\na: {b: 1, c: x}\n...\n---\n",
		"several documents":      "a: {b: 0, c: x}\n--- # more\na: {b: 1}\n",
		"a directive":            "%YAML 1.1\n---\na: {b: 1, c: x}\n",
		"content after the mark": "--- {a: {b: 1, c: x}}\n",
		"helm get values":        "USER-SUPPLIED VALUES:\na:\n  b: 1\n  c: x\n",
	} {
		t.Run(name, func(t *testing.T) {
			layers, err := readText(t, text)
			require.NoError(t, err)
			merged, err := json.Marshal(layers.Merged()["a"])
			require.NoError(t, err)
			assert.JSONEq(t, `{"b": 1, "c": "x"}`, string(merged))
		})
	}
}

func TestValuesThatDoNotParse(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\nhubble:\n  relay: on: marker\n": "my values.yaml: line 4: mapping values are not allowed in this context (near key relay)",
		"ipam:\n\tmode: marker\n":                   "my values.yaml: line 2: found character that cannot start any token, such as a tab or a backquote (near key mode)",
		"- marker\n":                                "my values.yaml: it must hold keys with values",
		"token: {{ marker }}\n":                     "put quotes around a value that starts with {{",
	} {
		_, err := readText(t, text)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "marker")
	}
	_, err := ReadValues("", []string{filepath.Join(t.TempDir(), "none.yaml")}, nil)
	assert.ErrorContains(t, err, "valuesFiles: there is no file")
}
