package stories_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/journal"
)

// rolled wants a journal in which a fresh snapshot came first and each node rebooted once, into a version.
func (s story) rolled(t *testing.T, version string) {
	t.Helper()
	var names []string
	for _, n := range s.Nodes() {
		names = append(names, n.Name())
		assert.Equal(t, version, n.State().Version, n.Name())
	}
	require.ElementsMatch(t, names, s.Journal.Nodes(journal.Reboot))
	assert.Equal(t, journal.Snapshot, s.Journal.Entries(journal.Snapshot, journal.Cordon, journal.Install, journal.Reboot)[0].Event)
	s.uncordoned(t)
}

func (s story) uncordoned(t *testing.T) {
	t.Helper()
	cordoned, err := s.Kube().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	require.NoError(t, err)
	assert.Empty(t, cordoned.Items)
}

// evenlyLoaded wants no worker with more than 1.25 times its share of the pods that a drain would move.
func (s story) evenlyLoaded(t *testing.T) {
	pods, err := s.Kube().CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	on, total := map[string]int{}, 0
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); strings.HasPrefix(pod.Spec.NodeName, "worker-") && (owner == nil || owner.Kind != "DaemonSet") {
			on[pod.Spec.NodeName]++
			total++
		}
	}
	t.Log(on)
	require.Len(t, on, s.Scenario.Workers)
	for node, count := range on {
		assert.LessOrEqual(t, float64(count), 1.25*float64(total)/float64(len(on)), node)
	}
}

// saved returns a file of the latest backup.
func (s story) saved(t *testing.T, name string) string {
	t.Helper()
	manifests, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "manifest.json"))
	require.NoError(t, err)
	require.NotEmpty(t, manifests)
	content, err := os.ReadFile(filepath.Join(filepath.Dir(manifests[len(manifests)-1]), name))
	require.NoError(t, err)
	return string(content)
}

// progress is the record that hop keeps in the cluster. It is empty while that cannot be read.
func (s story) progress(t *testing.T) map[string]string {
	record, err := s.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "hop-status", metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return record.Data
}

// awaitFreeSpace waits until every etcd member reports most of its file as free. A member recounts only when it
// commits, so an idle one needs writes.
func (s story) awaitFreeSpace(t *testing.T) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, n := range s.Nodes()[:s.Scenario.ControlPlanes] {
			member := s.Plane.Member(n.Name())
			_, err := member.Client().Put(t.Context(), "/filler", "")
			require.NoError(c, err)
			status, err := member.Client().Status(t.Context(), member.Endpoint())
			require.NoError(c, err)
			assert.Less(c, status.DbSizeInUse, status.DbSize/2, n.Name())
		}
	}, time.Minute, 100*time.Millisecond)
}
