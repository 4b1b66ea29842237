package health

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/model/policy"
)

var boot = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

var commands = cluster.EtcdCommands{Members: "talosctl etcd members", DisarmAlarms: "talosctl etcd alarm disarm"}

// healthy has control plane a, which has just booted, and worker b.
func healthy(pods ...corev1.Pod) *snapshot {
	s := &snapshot{
		etcd: cluster.Etcd{Members: []cluster.Member{{Node: "a", Hostname: "a"}}, Commands: commands}, workloads: ct.Workloads(pods...),
		booted: map[string]time.Time{"a": boot},
	}
	for _, object := range ct.Nodes("a", "b") {
		s.nodes = append(s.nodes, cluster.Node{Name: object.Name, ControlPlane: object.Name == "a", Object: object, Machine: cluster.Machine{OS: cluster.OS{Name: "Talos"}}})
	}
	return s
}

func started(afterBoot time.Duration) ct.Option {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
			Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(boot.Add(afterBoot))},
		}}}
	}
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func keys(problems []cluster.Problem) (all []string) {
	for _, problem := range problems {
		all = append(all, problem.Keys()...)
	}
	return all
}

func TestNodeAndEtcdGates(t *testing.T) {
	for want, spoil := range map[string]func(*snapshot){
		"": func(*snapshot) {},
		"b does not answer on the Talos API (no route).": func(s *snapshot) { s.nodes[1].Unreachable = "no route" },
		"b is not Ready.": func(s *snapshot) { s.nodes[1].Object.Status.Conditions = nil },
		"b has not reported to Kubernetes since it booted.": func(s *snapshot) { s.nodes[1].BootID = "new" },
		"b is not ready in Talos (time is not in sync).":    func(s *snapshot) { s.nodes[1].Unready = "time is not in sync" },
		"b reports DiskPressure.": func(s *snapshot) {
			status := &s.nodes[1].Object.Status
			status.Conditions = append(status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
		},
		"a has an unhealthy etcd member (it sees no leader).": func(s *snapshot) { s.etcd.Members[0].Problem = "it sees no leader" },
		"etcd is not healthy (a: It is a control plane, but no voting member of etcd). See `talosctl etcd members`, and let it join first.": func(s *snapshot) {
			s.etcd.Members[0].Learner = true
		},
		"etcd is not healthy (a: etcd has raised the alarm NOSPACE). Fix its cause, then run `talosctl etcd alarm disarm`.": func(s *snapshot) {
			s.etcd.Alarms = []cluster.Alarm{{Member: "a", Kind: "NOSPACE"}}
		},
		"a stored Secret cannot be read (no matching prefix). Compare the encryption keys in the machine config with those in the backup.": func(s *snapshot) {
			s.secretErr = errors.New("no matching prefix")
		},
	} {
		s := healthy()
		spoil(s)
		assert.Equal(t, want, text(blockingProblems(s.problems(), nil)))
	}
}

func TestMembersAreHeldToOneRaftIndex(t *testing.T) {
	at := func(leader, follower uint64) cluster.Etcd {
		return cluster.Etcd{Members: []cluster.Member{
			{Node: "a", RaftIndex: leader, AppliedIndex: leader}, {Node: "b", RaftIndex: leader, AppliedIndex: follower},
		}}
	}
	var mark raftMark
	assert.EqualError(t, blockingProblems(mark.behind(at(900, 500)), nil), "b has not caught up with etcd's raft index 900.")
	assert.Empty(t, mark.behind(at(950, 940)), "a busy log never stands still")
	assert.NotEmpty(t, mark.behind(cluster.Etcd{Unreadable: "no route"}))
}

func TestWorkloadGate(t *testing.T) {
	type pods = []corev1.Pod
	daemon, set := ct.OwnedBy(cluster.DaemonSet), ct.OwnedBy(cluster.StatefulSet)
	for name, test := range map[string]struct {
		pods pods
		want string
	}{
		"started since the boot":           {pods{ct.Pod("shop/web-1", "a", started(0)), ct.Pod("shop/api-1", "b", started(-time.Hour))}, ""},
		"Ready from before":                {pods{ct.Pod("shop/web-1", "a", started(-time.Second))}, "Deployment shop/web has 0 of 1 pods ready."},
		"an agent from before":             {pods{ct.Pod("kube-system/cni-1", "a", daemon, started(-time.Hour))}, "DaemonSet kube-system/cni is not ready on a."},
		"a static pod":                     {pods{ct.Pod("kube-system/scheduler-a", "a", ct.Static, ct.Unready)}, "pod kube-system/scheduler-a is not ready."},
		"an agent of a former name":        {pods{ct.Pod("kube-system/cni-1", "old", daemon, ct.Unready)}, ""},
		"an agent that the shutdown ended": {pods{ct.Pod("kube-system/cni-1", "a", daemon, ct.Finished)}, "DaemonSet kube-system/cni has 0 of 1 pods."},
		"jobs and bare pods":               {pods{ct.Pod("shop/job-1", "a", ct.OwnedBy("Job"), ct.Unready), ct.Pod("shop/shell-1", "a", ct.Bare, ct.Unready)}, ""},
		"one of two":                       {pods{ct.Pod("shop/web-1", "b"), ct.Pod("shop/web-2", "b", ct.Unready)}, "Deployment shop/web has 1 of 2 pods ready."},
		"two of three":                     {pods{ct.Pod("shop/web-1", "b"), ct.Pod("shop/web-2", "b"), ct.Pod("shop/web-3", "b", ct.Unready)}, ""},
		"two of three with state":          {pods{ct.Pod("db/kv-1", "b", set), ct.Pod("db/kv-2", "b", set), ct.Pod("db/kv-3", "a", set, ct.Unready)}, "StatefulSet db/kv has 2 of 3 pods ready."},
		"two of three in kube-system": {
			pods{ct.Pod("kube-system/dns-1", "b"), ct.Pod("kube-system/dns-2", "b"), ct.Pod("kube-system/dns-3", "b", ct.Unready)},
			"Deployment kube-system/dns has 2 of 3 pods ready.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, text(blockingProblems(healthy(test.pods...).problems(), nil)))
		})
	}
}

func TestBaseline(t *testing.T) {
	daemon := ct.OwnedBy(cluster.DaemonSet)
	baseline := keys(healthy(
		ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "a", ct.Unready), ct.Pod("ops/agent-1", "a", daemon), ct.Pod("ops/agent-2", "b", daemon, ct.Unready),
	).problems())

	assert.NoError(t, blockingProblems(healthy(
		ct.Pod("shop/web-3", "b"), ct.Pod("shop/web-4", "b", ct.Unready), ct.Pod("ops/agent-1", "a", daemon), ct.Pod("ops/agent-3", "b", daemon, ct.Unready),
	).problems(), baseline), "the same trouble in other pods")
	assert.EqualError(t, blockingProblems(healthy(
		ct.Pod("shop/web-3", "b", ct.Unready), ct.Pod("shop/web-4", "b", ct.Unready), ct.Pod("ops/agent-1", "a", daemon, ct.Unready), ct.Pod("ops/agent-2", "b", daemon, ct.Unready),
	).problems(), baseline), "DaemonSet ops/agent is not ready on a; Deployment shop/web has 0 of 2 pods ready.", "worse than before")

	s := healthy()
	s.nodes[1].Unreachable = "no route"
	unreachable := s.problems()
	s.nodes[1].Unreachable, s.nodes[1].Object.Status.Conditions = "", nil
	notReady := s.problems()
	assert.NoError(t, blockingProblems(notReady, keys(unreachable)), "a node on its way back")
	assert.ErrorContains(t, blockingProblems(unreachable, keys(notReady)), "b does not answer", "a node that got worse")
	assert.Error(t, blockingProblems(notReady, []string{"b"}), "a subject excuses nothing")

	set := func(unready int) []cluster.Problem {
		var pods []corev1.Pod
		for i := range 5 {
			pod := ct.Pod(fmt.Sprint("db/kafka-", i), "a", ct.OwnedBy(cluster.StatefulSet))
			if i < unready {
				ct.Unready(&pod)
			}
			pods = append(pods, pod)
		}
		return healthy(pods...).problems()
	}
	assert.NoError(t, blockingProblems(set(1), keys(set(2))))
	assert.ErrorContains(t, blockingProblems(set(2), keys(set(1))), "has 3 of 5 pods ready")
}

func TestAfterHopOwesTheChecksThatWaiversName(t *testing.T) {
	baseline := []string{checkKey("smoke", ""), checkKey("smoke/2", ""), checkKey("btf", "a"), "node/b/ready"}
	assert.Equal(t, []string{checkKey("smoke/2", ""), "node/b/ready"}, AfterHop(baseline, []policy.Waiver{{Check: "smoke"}, {Check: "btf"}, {}}))
}
