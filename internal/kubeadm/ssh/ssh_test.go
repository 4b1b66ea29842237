package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArgumentsStayText(t *testing.T) {
	args := []string{"", "a b", "it's", `"$(echo no)"`, "`echo no`; *", "two\nlines", `back\`, "-n"}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", Script{Text: `printf '%s\0' "$@"`, Args: args}.String()).Output()

	require.NoError(t, err)
	assert.Equal(t, strings.Join(args, "\x00")+"\x00", string(output))
}

func TestTheOperatorsConfigCannotAcceptAnUnknownKey(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("StrictHostKeyChecking no\nHost Cp-1\n  HostName 127.0.0.1\n"), 0o600))
	client, err := New(config, "")
	require.NoError(t, err)
	defer client.Close()

	resolved, err := client.command(t.Context(), "Cp-1", []string{"-G"}).Output()
	require.NoError(t, err)
	assert.Contains(t, string(resolved), "\nstricthostkeychecking true\n")
	assert.True(t, client.HasEntry(t.Context(), "Cp-1"))
	assert.False(t, client.HasEntry(t.Context(), "Cp-2"))
}
