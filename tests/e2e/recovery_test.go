package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestAnEncryptedBackupNeedsItsKey(t *testing.T) {
	s := adopted(t, "")
	keyFile := s.EncryptBackups(t)
	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	folder := strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	s.Run(t, "hop", "restore", folder).Fails("pass --identity")
	assert.NotContains(t, s.Run(t, "hop", "backup", "--verify", folder, "--identity", string(key)).Fails("and not the key").Output, string(key))
	s.Run(t, "hop", "backup", "--verify", folder, "--identity", keyFile).Succeeds("It is whole")
}
