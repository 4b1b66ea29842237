package talosguard_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func TestWhichVolumesAWipeWouldDestroy(t *testing.T) {
	now := time.Now()
	onNode := []cluster.LocalVolume{
		{Path: "plain"}, {Path: "own disk", OwnDisk: true},
		{Path: "copied", ReplicaOf: "a", Written: now}, {Path: "copy is stale", ReplicaOf: "b", Written: now}, {Path: "no copy", ReplicaOf: "c"},
	}
	kept := []cluster.LocalVolume{{Path: "plain"}, {ReplicaOf: "a", Written: now.Add(-time.Second)}, {ReplicaOf: "b", Written: now.Add(-time.Hour)}}
	assert.Equal(t, []string{"plain", "copy is stale", "no copy"}, talosguard.LastCopies(onNode, kept))

	assert.Empty(t, talosguard.WipedVolumes("cp-1", nil, nil, false))
	assert.Equal(t, guard.Refuse, talosguard.WipedVolumes("cp-1", nil, io.EOF, false)[0].Level, "what cannot be listed may be a volume")
	assert.Equal(t, guard.Warn, talosguard.WipedVolumes("cp-1", []string{"plain"}, nil, true)[0].Level)
}
