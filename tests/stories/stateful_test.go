package stories_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

var (
	longhornVolumes  = schema.GroupVersionResource{Group: "longhorn.io", Version: "v1beta2", Resource: "volumes"}
	postgresClusters = schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "clusters"}
)

func TestStateful(t *testing.T) {
	s := tell(t, "stateful")
	shop, err := s.Workloads.Site("tunnels", "shop")
	require.NoError(t, err)
	blog, err := s.Workloads.Site("tunnels", "blog")
	require.NoError(t, err)
	s.Set(t, "kubeVersion", nil)
	s.configure(t, map[string]string{"SHOP": shop.URL, "BLOG": blog.URL})
	s.Up(t).Succeeds()

	s.chapter(t, "first see what it touches", func(t *testing.T) {
		s.Set(t, "talosVersion", "v1.13.14")
		preview := s.Preview(t).Succeeds("nocloud-installer", "same schematic", "[outage]", "tunnels/blog", "longhorn", "cloudnative-pg", "vault").Output
		assert.Regexp(t, `order +worker-\d \(canary\), worker-\d, worker-\d, worker-1, cp-`, preview)
		assert.NotContains(t, preview, "archive")
		assert.Empty(t, s.Journal.Entries())
	})

	s.chapter(t, "storage sets the pace", func(t *testing.T) {
		// Longer than hop takes to go on, so that a gate that did not wait would be seen.
		s.Workloads.Rebuild.Set(4 * time.Second)
		s.Workloads.Switchover.Set(2 * time.Second)
		unsealed := 0
		s.watchUp(t, func(e journal.Entry) {
			if e.Event == journal.Cordon {
				assert.NotContains(t, s.field(t, longhornVolumes, "status", "robustness"), "degraded", "when %s is cordoned", e.Node)
			} else {
				assert.Equal(t, []any{int64(2)}, s.field(t, postgresClusters, "status", "readyInstances"), "when %s reboots", e.Node)
			}
		}, func(waitingFor string) {
			if strings.Contains(waitingFor, "sealed") {
				s.Workloads.Unseal()
				unsealed++
			}
		}).Succeeds()

		s.rolled(t, "v1.13.14")
		order := s.Journal.Nodes(journal.Reboot)
		assert.Equal(t, "worker-1", order[3], "the worker with the most state is the last one")
		assert.Equal(t, order, strings.Fields(s.saved(t, "vm-snapshots.txt")))
		assert.Positive(t, unsealed)
		assert.Zero(t, shop.Failures()+blog.Failures())
	})

	s.chapter(t, "the members end on one raft index", func(t *testing.T) {
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			indexes := map[uint64]bool{}
			for _, name := range []string{"cp-1", "cp-2", "cp-3"} {
				member := s.Plane.Member(name)
				status, err := member.Client().Status(t.Context(), member.Endpoint())
				require.NoError(c, err)
				indexes[status.RaftAppliedIndex] = true
			}
			assert.Len(c, indexes, 1)
		}, time.Minute, 100*time.Millisecond)
	})
}

// watchUp runs an update as its operator would. It holds the lab for atStep at each cordon and reboot, and in between
// shows onProgress what the run has printed since the last time.
func (s story) watchUp(t *testing.T, atStep func(journal.Entry), onProgress func(string)) harness.Result {
	isStep := func(e journal.Entry) bool { return e.Event == journal.Cordon || e.Event == journal.Reboot }
	hold := s.Journal.Hold(isStep)
	defer func() { hold.Release() }()
	up := s.StartUp(t)
	for read, deadline := 0, time.Now().Add(8*time.Minute); time.Now().Before(deadline); {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		entry, err := hold.Wait(ctx)
		cancel()
		if err == nil {
			atStep(entry)
			held := hold
			hold = s.Journal.Hold(isStep)
			held.Release()
		}
		output := up.Output()
		onProgress(output[read:])
		read = len(output)
		select {
		case <-up.Done():
			return up.Wait(t)
		default:
		}
	}
	up.Interrupt()
	return up.Wait(t)
}

// field returns one field of every object of a kind.
func (s story) field(t *testing.T, kind schema.GroupVersionResource, path ...string) (values []any) {
	list, err := s.Plane.Dynamic().Resource(kind).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.NotEmpty(t, list.Items)
	for _, object := range list.Items {
		value, _, err := unstructured.NestedFieldNoCopy(object.Object, path...)
		require.NoError(t, err)
		values = append(values, value)
	}
	return values
}
