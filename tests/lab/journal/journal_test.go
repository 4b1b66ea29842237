package journal_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/journal"
)

func TestFileHasALineForEachEntrySinceClear(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.jsonl")
	j, err := journal.Create(path)
	require.NoError(t, err)
	j.Record(journal.Entry{Node: "cp-1", Event: journal.Boot})
	j.Clear()
	j.Record(journal.Entry{Node: "cp-2", Event: journal.Evict, Pod: "db/pg-1"})
	require.NoError(t, j.Close())

	lines, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `^\{"time":"[^"]+","node":"cp-2","event":"evict","pod":"db/pg-1"\}\n$`, string(lines))
}

func TestHoldStopsOneMatchingEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, err := journal.Create(filepath.Join(t.TempDir(), "journal.jsonl"))
		require.NoError(t, err)
		defer j.Close()
		hold := j.Hold(journal.On("", journal.Reboot))
		go func() {
			j.Record(journal.Entry{Node: "cp-1", Event: journal.Pull})
			j.Record(journal.Entry{Node: "cp-1", Event: journal.Reboot})
			j.Record(journal.Entry{Node: "cp-2", Event: journal.Reboot})
		}()

		held, err := hold.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "cp-1 reboot", held.String())
		synctest.Wait()
		assert.Equal(t, []string{"cp-1"}, j.Nodes(journal.Reboot))

		hold.Release()
		_, err = j.Wait(t.Context(), journal.On("cp-2", journal.Reboot))
		assert.NoError(t, err)
	})
}
