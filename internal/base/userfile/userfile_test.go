package userfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

func TestTextAsEditorsSaveIt(t *testing.T) {
	for name, raw := range map[string]string{
		"CR":              "a: 1\r",
		"CRLF":            "a: 1\r\n",
		"byte-order mark": "\xef\xbb\xbfa: 1\n",
		"UTF-16":          "\xff\xfea\x00:\x00 \x001\x00\r\x00\n\x00",
	} {
		text, err := userfile.Clean([]byte(raw))
		require.NoError(t, err)
		assert.Equal(t, "a: 1\n", string(text), name)
	}
	assert.Equal(t, "\n\n\n\na: 1\n---\n", string(userfile.SkipEmptyDocuments([]byte("# mine\n---\n\n--- # two\na: 1\n---\n"))))
}

func TestPaths(t *testing.T) {
	project, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.Mkdir(filepath.Join(project, "program"), 0o700))
	for _, file := range []string{filepath.Join(project, "Pulumi.yaml"), filepath.Join(project, "my values.yaml"), filepath.Join(home, "config")} {
		require.NoError(t, os.WriteFile(file, []byte(filepath.Base(file)), 0o600))
	}
	t.Chdir(filepath.Join(project, "program"))
	assert.Equal(t, project, userfile.ProjectDir())
	assert.Equal(t, filepath.Join(home, "a"), userfile.In(home, "a"))
	t.Chdir(project)

	for setting, want := range map[string]string{"my values.yaml": "my values.yaml", "~/config": "config", "a: 1": "a: 1"} {
		text, err := userfile.PathOrContent(setting)
		require.NoError(t, err)
		assert.Equal(t, want, string(text))
	}
	_, err := userfile.Read("missing.yaml")
	assert.EqualError(t, err, "there is no file "+filepath.Join(project, "missing.yaml"))

	require.NoError(t, os.Truncate(filepath.Join(home, "config"), 1<<40))
	_, err = userfile.Read("~/config")
	assert.ErrorContains(t, err, "larger than the limit of 8.0 MiB")
}
