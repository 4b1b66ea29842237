package backup_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/service/backup"
)

func TestRecoveryAdvisesWhatHoldsForItsHop(t *testing.T) {
	from := source(snapshot(t), nil)
	from.Cluster.Nodes = append(from.Cluster.Nodes, cluster.Node{Name: "worker-1", Address: "192.0.2.21"})
	// A page is summed up by the first word of each title, and by its commands that go back.
	landmarks := regexp.MustCompile(`(?m)^## (Go )?\w+|[.]\d+ rollback|helm rollback|reset --`)

	for want, hop := range map[string]backup.Hop{
		"## Go back, ## Put, ## Boot, .11 rollback, .21 rollback, ## Restore, reset --":    {Component: cluster.Talos, From: "1", To: "2"},
		"## Go forward, ## Put, ## Boot, .21 rollback, ## Restore, .11 rollback, reset --": {Component: cluster.Talos, From: "1", To: "2", OneWay: "etcd"},
		"## Go forward, ## Put, ## Restore, reset --":                                      {Component: cluster.Kubernetes, From: "1", To: "2", OneWay: "data"},
		"## Go back, ## Roll, helm rollback, ## Restore, reset --":                         {Component: "cilium", From: "1", To: "2", Undo: "helm rollback"},
		"## Go forward, ## Restore, reset --":                                              {Component: "longhorn", From: "1", To: "2", OneWay: "data"},
		"## Put, ## Restore, reset --":                                                     {Component: cluster.MachineConfig, From: "1", To: "2"},
	} {
		from.Hop = hop
		page, err := os.ReadFile(filepath.Join(take(t, from), backup.RecoveryFile))
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(landmarks.FindAllString(string(page), -1), ", "))
	}
}
