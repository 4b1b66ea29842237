package kubehop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// sketch is two control planes and three workers, before it is surveyed.
type sketch struct {
	nodes   []cluster.Node
	specs   []map[cluster.Process]cluster.Spec
	proxy   proxy
	rollout policy.Rollout
	traits  Traits
}

func imageOf(process cluster.Process, tag string) string {
	return "example.com/" + string(process) + ":" + tag
}

func newSketch(tag string) *sketch {
	s := &sketch{rollout: policy.Default().Rollout, proxy: proxy{spec: cluster.Spec{Image: imageOf(cluster.Proxy, tag)}}}
	for i, name := range []string{"cp-1", "cp-2", "w-1", "w-2", "w-3"} {
		s.nodes = append(s.nodes, cluster.Node{Name: name, ControlPlane: i < 2, Runs: map[cluster.Process]cluster.Running{}})
		s.specs = append(s.specs, map[cluster.Process]cluster.Spec{})
		for _, process := range cluster.Processes() {
			if i < 2 || process == cluster.Proxy || process == cluster.Kubelet {
				s.set(i, process, tag, tag, true)
			}
		}
	}
	return s
}

func (s *sketch) set(node int, process cluster.Process, runs, configured string, ready bool) {
	s.nodes[node].Runs[process] = cluster.Running{Image: imageOf(process, runs), Version: version.MustParse(runs), Ready: ready}
	if process != cluster.Proxy {
		s.specs[node][process] = cluster.Spec{Image: imageOf(process, configured)}
	}
}

func (s *sketch) dropProxyPods() {
	for _, node := range s.nodes {
		delete(node.Runs, cluster.Proxy)
	}
}

func TestPlan(t *testing.T) {
	const (
		older, target, newer = "v1.35.2", "v1.35.5", "v1.35.9"
		lastMinor            = "v1.34.9"
		allThree             = "kube-apiserver + kube-controller-manager + kube-scheduler: "
		controlPlane         = allThree + "cp-1, cp-2\n"
		allFour              = "kube-apiserver + kube-controller-manager + kube-scheduler + kubelet: "
		otherThree           = "kube-controller-manager + kube-scheduler + kubelet: "
		workers              = "kube-proxy: its DaemonSet\nkubelet: w-1, w-2, w-3"
		theRest              = "kube-proxy: its DaemonSet\nkubelet: cp-1, cp-2, w-1, w-2, w-3"
	)
	withPods := func(s *sketch) { s.traits.KubeletWithPods = true }
	for name, c := range map[string]struct {
		from     string
		arrange  func(*sketch)
		resuming bool

		order, origin, current, note string
		pending                      []string
	}{
		"nothing to do": {from: target, origin: target, current: target},
		"up, two workers at a time": {
			from: older, arrange: func(s *sketch) { s.rollout.MaxUnavailable = 2 }, origin: older, current: older,
			order: controlPlane + "kube-proxy: its DaemonSet\nkubelet: cp-1, cp-2, w-1 + w-2, w-3",
		},
		"down": {
			from: newer, origin: newer, current: newer,
			order: "kubelet: cp-1, cp-2, w-1, w-2, w-3\nkube-proxy: its DaemonSet\n" + allThree + "cp-1, cp-2",
		},
		"in a minor, only the last API server takes the other two along": {
			from: lastMinor, origin: lastMinor, current: lastMinor,
			order: "kube-apiserver: cp-1\n" + allThree + "cp-2\nkube-controller-manager + kube-scheduler: cp-1\n" + theRest,
		},
		"a patch takes one step for each control plane": {
			from: older, arrange: withPods, origin: older, current: older, order: allFour + "cp-1, cp-2\n" + workers,
		},
		"in a minor, no kubelet goes before the last API server": {
			from: lastMinor, arrange: withPods, origin: lastMinor, current: lastMinor,
			order: "kube-apiserver: cp-1\n" + allFour + "cp-2\n" + otherThree + "cp-1\n" + workers,
		},
		"a kubelet that needs a drain has its own step": {
			from: older, arrange: func(s *sketch) { withPods(s); s.rollout.DrainKubelets = true }, origin: older, current: older,
			order: controlPlane + theRest,
		},
		"so has that of a lone control plane, in a minor": {
			from: lastMinor, arrange: func(s *sketch) { withPods(s); s.nodes, s.specs = s.nodes[1:], s.specs[1:] }, origin: lastMinor, current: lastMinor,
			order: allThree + "cp-2\nkube-proxy: its DaemonSet\nkubelet: cp-2, w-1, w-2, w-3",
		},
		"a kubelet can go back with the API server that a hop left down": {
			from: target, resuming: true, origin: target, current: target, order: allFour + "cp-2",
			arrange: func(s *sketch) { withPods(s); s.set(1, cluster.APIServer, target, target, false) },
		},
		"a scheduler that is down does not get ahead of an API server": {
			from: lastMinor, origin: lastMinor, current: lastMinor,
			arrange: func(s *sketch) {
				s.set(0, cluster.APIServer, target, target, true)
				s.set(0, cluster.Scheduler, lastMinor, lastMinor, false)
			},
			order: allThree + "cp-2\nkube-controller-manager + kube-scheduler: cp-1\n" + theRest,
		},
		"an API server that is down goes before a scheduler that is": {
			from: older, origin: older, current: older,
			arrange: func(s *sketch) {
				s.set(0, cluster.Scheduler, older, older, false)
				s.set(1, cluster.APIServer, older, older, false)
			},
			order: allThree + "cp-2, cp-1\n" + theRest,
		},
		"a scheduler that a hop left down goes before the next control plane": {
			from: older, resuming: true, origin: older, current: older,
			arrange: func(s *sketch) {
				s.set(1, cluster.APIServer, target, target, true)
				s.set(1, cluster.ControllerManager, target, target, true)
				s.set(1, cluster.Scheduler, target, target, false)
			},
			order: "kube-scheduler: cp-2\n" + allThree + "cp-1\n" + theRest,
		},
		"what goes down goes first": {
			from: target, origin: older, current: older,
			arrange: func(s *sketch) {
				s.set(1, cluster.APIServer, older, older, true)
				s.set(3, cluster.Kubelet, newer, newer, true)
			},
			order:   "kubelet: w-2\nkube-apiserver: cp-2",
			pending: []string{"cp-2 runs kube-apiserver v1.35.2", "w-2 runs v1.35.9"},
		},
		"one that is down goes before one that is up": {
			from: target, origin: older, current: older,
			arrange: func(s *sketch) {
				s.set(0, cluster.APIServer, older, older, true)
				s.set(1, cluster.APIServer, older, target, false)
			},
			order: "kube-apiserver: cp-2, cp-1",
		},
		"a config that is about to take a component back": {
			from: target, arrange: func(s *sketch) { s.set(0, cluster.Scheduler, target, older, true) }, origin: target, current: target,
			order: "kube-scheduler: cp-1", pending: []string{"cp-1 has a config that names another version of kube-scheduler"},
		},
		"a pod that is not seen is not done": {
			from: target, arrange: func(s *sketch) { delete(s.nodes[1].Runs, cluster.Scheduler) }, origin: target, current: target,
			order: "kube-scheduler: cp-2", pending: []string{"cp-2 runs kube-scheduler (not seen)"},
		},
		"a component that is switched off": {
			from: target, origin: target, current: target,
			arrange: func(s *sketch) {
				delete(s.nodes[1].Runs, cluster.Scheduler)
				delete(s.specs[1], cluster.Scheduler)
			},
		},
		"an unready component is no hop": {
			from: target, arrange: func(s *sketch) { s.set(2, cluster.Kubelet, target, target, false) }, origin: target, current: target,
		},
		"unless a hop left it so": {
			from: target, arrange: func(s *sketch) { s.set(2, cluster.Kubelet, target, target, false) }, resuming: true,
			origin: target, current: target, order: "kubelet: w-1",
		},
		"kube-proxy waits for a skipped node": {
			from: older, arrange: func(s *sketch) { s.rollout.Skip = []string{"w-2"} }, origin: older, current: older,
			order: controlPlane + "kubelet: cp-1, cp-2, w-1, w-3",
			note:  "The rollout leaves out w-2. kube-proxy and the bootstrap manifests wait until every node is at v1.35.5.",
		},
		"a stale pin of kube-proxy": {
			from: target, arrange: func(s *sketch) { s.proxy.pins = []string{imageOf(cluster.Proxy, older)} },
			origin: target, current: target, order: "kube-proxy: its DaemonSet",
		},
		"kube-proxy between two pods on every node": {
			from: older, arrange: func(s *sketch) { s.dropProxyPods(); s.proxy.scheduled = true }, origin: older, current: older,
			order: controlPlane + theRest,
		},
		"the same at the target": {
			from: target, arrange: func(s *sketch) { s.dropProxyPods(); s.proxy.scheduled = true }, origin: target, current: target,
		},
		"a kube-proxy that selects no node": {
			from: older, arrange: (*sketch).dropProxyPods, origin: older, current: older,
			order: controlPlane + "kubelet: cp-1, cp-2, w-1, w-2, w-3",
		},
		"someone else's kube-proxy": {
			from: target, origin: target, current: target,
			arrange: func(s *sketch) {
				s.proxy.kept = "Helm release kube-system/proxy manages it"
				s.set(2, cluster.Proxy, older, older, true)
			},
			note: "kube-proxy stays at v1.35.2, because Helm release kube-system/proxy manages it. Move it to v1.35.5 there.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch(c.from)
			if c.arrange != nil {
				c.arrange(s)
			}
			seen := newInventory(version.MustParse(target), s.rollout, s.nodes, s.specs, s.proxy)
			seen.traits = s.traits
			var order string
			if rows := (&rollout{inventory: seen, groups: seen.order(s.nodes, c.resuming)}).rows(); rows != nil {
				order = rows[1].Text
			}
			assert.Equal(t, c.order, order)
			assert.Equal(t, c.origin, seen.origin().Tag())

			status := seen.status()
			assert.Equal(t, c.current, status.Current.Tag())
			assert.Equal(t, c.note, strings.Join(status.Notes, "\n"))
			assert.Equal(t, c.order == "" || c.resuming && c.from == target, len(status.Pending) == 0)
			assert.Subset(t, status.Pending, c.pending)
		})
	}
}
