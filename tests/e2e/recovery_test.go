package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

func TestABackupOnDemand(t *testing.T) {
	s := adopted(t, "workers: 1")
	s.Set(t, "talosVersion", "v1.13.9")
	run, release := s.upUntil(t, journal.On("", journal.Snapshot))
	s.Run(t, "hop", "backup").Fails("[locked]")
	release()
	run.Wait(t).Succeeds()

	s.Node("worker-1").PowerOff()
	since, record := s.Mark(), s.record(t)
	folder := strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds("lacks the machine config of worker-1").Stdout)
	assert.Equal(t, s.Workspace.BackupDir(), filepath.Dir(folder))
	assert.FileExists(t, filepath.Join(folder, "machine-configs", "cp-1.yaml"))
	assert.Len(t, since(), 1, "nothing but the snapshot")
	assert.Equal(t, record, s.record(t))
	s.Run(t, "hop", "backup", "--verify", folder).Succeeds("on demand", "It is whole")
}

// The lab cannot restore etcd, so that one section of RECOVERY.md is left out.
func TestTheCommandsInABackupUndoItsHop(t *testing.T) {
	h := harness.Start(t, "{talos: v1.11.3, kubernetes: v1.34.1}")
	h.NeedTools(t, "talosctl", "age")
	node, keyFile := h.Node("cp-1"), filepath.Join(t.TempDir(), "key")
	before := node.State()

	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(keyFile, []byte(key.String()), 0o600))
	h.Workspace.Setenv("KEY", keyFile)

	h.Pulumi(t, "config", "set", "--path", "hop:backupRecipients[0]", key.Recipient().String()).Succeeds()
	h.Set(t, "talosVersion", "v1.11.6")
	h.Up(t).Succeeds()
	require.False(t, bytes.Equal(before.Config, node.State().Config), "the hop moved the install image")

	pages, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "RECOVERY.md"))
	require.NoError(t, err)
	require.Len(t, pages, 1)
	page, err := os.ReadFile(pages[0])
	require.NoError(t, err)
	h.Run(t, "hop", "backup", "--verify", filepath.Dir(pages[0])).Fails("pass --identity")
	assert.NotContains(t, h.Run(t, "hop", "backup", "--verify", filepath.Dir(pages[0]), "--identity", key.String()).Fails("and not the key").Output, key.String())
	h.Run(t, "hop", "backup", "--verify", filepath.Dir(pages[0]), "--identity", keyFile).Succeeds("before talos v1.11.3 to v1.11.6", "It is whole")
	for _, title := range []string{"Decrypt", "Put a machine config back", "Boot a node's previous Talos"} {
		_, section, _ := strings.Cut(string(page), "## "+title)
		_, commands, found := strings.Cut(section, "```sh\n")
		require.True(t, found, title)
		commands, _, _ = strings.Cut(commands, "```")
		h.Run(t, "env", "-C", filepath.Dir(pages[0]), "sh", "-ec", commands).Succeeds()
	}

	require.Eventually(t, func() bool { return node.State().Version == before.Version }, time.Minute, 50*time.Millisecond)
	require.NoError(t, node.WaitReady(t.Context()))
	assert.Equal(t, before.InstallImage, node.State().InstallImage)
	h.Set(t, "talosVersion", before.Version)
	h.Refresh(t).Succeeds()
	h.Up(t).Succeeds(`talosVersion: "v1.11.6" => "v1.11.3"`)
}
