package backup_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func TestRecoveryAdvisesWhatHoldsForItsHop(t *testing.T) {
	from := source(snapshot(t), nil)
	from.Cluster.Nodes = append(from.Cluster.Nodes, cluster.Node{Name: "worker-1", Address: "192.0.2.21"})
	from.Cluster.Nodes[1].Config = from.Cluster.Nodes[0].Config
	var changes, reboots []backup.Change
	for _, node := range from.Cluster.Nodes {
		if node.Config == nil {
			continue
		}
		changes = append(changes, backup.Change{Node: node, Undo: nodeops.InstallSavedImage(node, "old")})
		reboots = append(reboots, backup.Change{Node: node, Undo: nodeops.ApplySavedConfig(node, true)})
	}
	// A page is summed up by its titles, and by its commands that take something down.
	landmarks := regexp.MustCompile(`(?m)^## .*|[.]\d+ (upgrade|reboot)|helm rollback|hop restore|the waiver`)

	const on, withHop, byHand, restore = "## Go on, ", "## Go back with hop, ", "## Go back by hand, ", "## Restore the backup, hop restore"
	for want, hop := range map[string]backup.Hop{
		on + withHop + byHand + ".21 upgrade, .11 upgrade, " + restore: {Component: cluster.Talos, From: "1.1.0", To: "1.2.0", Changes: changes},
		on + withHop + byHand + ".21 upgrade, " + restore:              {Component: cluster.Talos, From: "1.1.0", To: "1.2.0", Changes: changes, MovesEtcd: true},
		on + restore: {Component: cluster.Kubernetes, From: "1.1.0", To: "1.2.0", Changes: changes, Irreversible: "data"},
		on + withHop + "the waiver, " + byHand + "helm rollback, " + restore: {Component: "cilium", From: "1.1.0", To: "1.2.0", Undo: "helm rollback", Confirms: true},
		on + byHand + ".21 reboot, .11 reboot, " + restore:                   {Component: cluster.MachineConfig, From: "mc-1", To: "mc-2", Changes: reboots},
		restore: {},
	} {
		from.Hop = hop
		page, err := os.ReadFile(filepath.Join(take(t, from), backup.RecoveryFile))
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(landmarks.FindAllString(string(page), -1), ", "))
	}
}
