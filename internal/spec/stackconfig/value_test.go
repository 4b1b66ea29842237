package stackconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func written(t *testing.T, config string) File {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.dev.yaml"), []byte("config: {"+config+"}"), 0o600))
	file, err := Open(dir, "site", "dev")
	require.NoError(t, err)
	return file
}

func TestOnlyWhatTheFileShowsInClearIsNotSecret(t *testing.T) {
	const decrypted = `{"token": "hunter2", "on": true, "mtu": 9000000, "peers": ["a", "b"], "edited": "new"}`
	file := written(t, `site:ciliumValues: {token: {secure: v1:abc}, "on": true, mtu: 9000000, peers: [a, {secure: v1:def}], edited: old}`)
	value, _ := file.Value("ciliumValues", decrypted, true)
	assert.Equal(t, map[string]any{"token": Secret{"hunter2"}, "on": true, "mtu": 9e6, "peers": []any{"a", Secret{"b"}}, "edited": Secret{"new"}}, value)

	value, _ = File{}.Value("ciliumValues", `{"on": true}`, true)
	assert.Equal(t, map[string]any{"on": Secret{true}}, value, "with no file, all is secret")
}

func TestNumbersArriveAsTheyWereWritten(t *testing.T) {
	const read = `[{"a": 1.3, "b": 8, "c": 9223372036854775807, "d": "1.30", "e": 9000000}, "path.yaml"]`
	value, warnings := written(t, `machineConfigPatches: [{a: 1.30, b: 010, c: 9223372036854775807, d: "1.30", e: 9000000}, path.yaml]`).Value("machineConfigPatches", read, false)
	assert.Equal(t, []any{"a: 1.30\nb: 010\nc: 9223372036854775807\nd: \"1.30\"\ne: 9000000\n", "path.yaml"}, value)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "machineConfigPatches[0].a has no quotes")

	_, warnings = written(t, "machineConfigPatches: [{a: 1.3}, {mode: 0o644, mtu: 9000}]").Value("machineConfigPatches", `[{"a": 1.3}, {"mode": 420, "mtu": 9000}]`, false)
	assert.Len(t, warnings, 1, "1.3 may be what Pulumi has left of 1.30")

	_, warnings = File{}.Value("machineConfigPatches", read, false)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "machineConfigPatches[0].a is a number that is not in the stack's file")

	value, _ = written(t, "checks: [{nodeFile: {equals: 1.10}}]").Value("checks", `[{"nodeFile": {"equals": 1.1}}]`, false)
	assert.Equal(t, []any{map[string]any{"nodeFile": map[string]any{"equals": "1.10"}}}, value)

	value, warnings = written(t, "ciliumValues: {image: {tag: 1.30}}").Value("ciliumValues", `{"image": {"tag": 1.3}}`, false)
	assert.Equal(t, map[string]any{"image": map[string]any{"tag": 1.3}}, value)
	assert.Equal(t, []string{"Stack config: ciliumValues.image.tag is written 1.30, and read as the number 1.3. If it is text, put quotes around it."}, warnings)
}
