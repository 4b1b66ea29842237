package referee_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/tests/lab/referee"
)

func TestOnlyARestoreMayResetAndOnlyWhatItNeeds(t *testing.T) {
	const restore = "hop/restore-abc123"
	for _, test := range []struct {
		client, node string
		partitions   []string
		objections   int
	}{
		{restore, "cp-1", []string{"EPHEMERAL", "ETCD"}, 0},
		{restore, "cp-1", nil, 1},
		{restore, "cp-1", []string{"EPHEMERAL", "STATE"}, 1},
		{restore, "worker-1", []string{"EPHEMERAL"}, 1},
		{"talosctl", "cp-1", []string{"EPHEMERAL"}, 1},
	} {
		r := referee.New([]string{"cp-1"}, 1)
		r.Change(nil, restore, "an earlier call")
		r.Change(nil, test.client, "Reset")
		r.Reset(test.node, test.partitions)
		assert.Len(t, r.Objections(), test.objections, "%v", test)
	}
}
