package guard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// skewInstances reads entries such as "cp-1 kube-apiserver 1.35.2".
func skewInstances(entries ...string) []guard.Instance {
	var instances []guard.Instance
	for _, entry := range entries {
		parts := strings.Fields(entry)
		instances = append(instances, guard.Instance{Node: parts[0], Process: cluster.Process(parts[1]), Version: version.MustParse(parts[2])})
	}
	return instances
}

// levelled is each finding as it is printed, with its level.
func levelled(findings []guard.Finding) []string {
	var texts []string
	for _, finding := range findings {
		texts = append(texts, string(finding.Level)+" "+finding.String())
	}
	return texts
}

func TestSkew(t *testing.T) {
	controlPlanes := []string{"cp-1 kube-apiserver 1.35.2", "cp-1 kube-scheduler 1.35.2", "cp-1 kubelet 1.35.2", "cp-2 kube-apiserver 1.35.2"}
	for name, c := range map[string]struct{ others, moves, want []string }{
		"API servers first": {
			moves: []string{"cp-1 kube-apiserver 1.36.5", "cp-2 kube-apiserver 1.36.5", "cp-1 kube-scheduler 1.36.5", "cp-1 kubelet 1.36.5"},
		},
		"a patch on one control plane only": {
			moves: []string{"cp-1 kube-apiserver 1.35.9", "cp-1 kube-scheduler 1.35.9"},
		},
		"a minor on one control plane only": {
			moves: []string{"cp-1 kube-apiserver 1.36.5", "cp-1 kube-scheduler 1.36.5", "cp-1 kubelet 1.36.5"},
			want: []string{"refuse [version-skew] cp-2: Its kube-apiserver would be at v1.35.2 when kube-scheduler on cp-1 goes to v1.36.5. " +
				"No component may be a minor ahead of an API server.\nLet rollout.only and rollout.skip cover every control plane."},
		},
		"a worker that ends three minors behind": {
			others: []string{"worker-1 kubelet 1.33.4"},
			moves:  []string{"cp-1 kube-apiserver 1.36.5", "cp-2 kube-apiserver 1.36.5"},
		},
		"a worker that is four behind, if only until its turn": {
			others: []string{"worker-1 kubelet 1.32.8"},
			moves:  []string{"cp-1 kube-apiserver 1.36.5", "cp-2 kube-apiserver 1.36.5", "worker-1 kubelet 1.36.5"},
			want: []string{"refuse [version-skew] worker-1: Its kubelet would be at v1.32.8 when kube-apiserver on cp-1 goes to v1.36.5. " +
				"It must stay at 1.33 or newer.\nBring it up first: hop to 1.33 with rollout.only set to worker-1."},
		},
		"a kube-proxy that stays behind is named once": {
			others: []string{"cp-1 kube-proxy 1.32.8", "cp-2 kube-proxy 1.32.8"},
			moves:  []string{"cp-1 kube-apiserver 1.36.5"},
			want: []string{"refuse [version-skew] cp-1: Its kube-proxy would be at v1.32.8 when kube-apiserver on cp-1 goes to v1.36.5. " +
				"It must stay at 1.33 or newer.\nBring kube-proxy up first. hop moves it once no node is left behind, unless Helm, Flux or Argo CD manages it."},
		},
		"a skipped minor is another guard's": {moves: []string{"cp-1 kube-apiserver 1.37.1", "cp-2 kube-apiserver 1.37.1"}},
		"a breach that the hop does not widen": {
			others: []string{"worker-1 kubelet 1.30.1"},
			moves:  []string{"cp-1 kube-apiserver 1.35.9", "worker-1 kubelet 1.31.1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			running := append(skewInstances(controlPlanes...), skewInstances(c.others...)...)
			assert.Equal(t, c.want, levelled(guard.Skew(running, skewInstances(c.moves...))))
		})
	}
}

func TestEditable(t *testing.T) {
	assert.Equal(t,
		[]string{"refuse [node-unhealthy] worker-2: Its Kubernetes version cannot be changed while it does not answer on the Talos API (no route).\n" +
			"Bring it back, or add it to rollout.skip."},
		levelled(guard.Editable([]cluster.Node{{Name: "worker-1"}, {Name: "worker-2", Unreachable: "no route", Machine: cluster.Machine{OS: cluster.OS{Name: "Talos"}}}})))
}

func TestSkewOfAComponentThatTalksOnlyToItsOwnAPIServer(t *testing.T) {
	at := func(node string, process cluster.Process, minor int) guard.Instance {
		return guard.Instance{Node: node, Process: process, Version: version.Version{Major: 1, Minor: minor}, Local: process == cluster.Scheduler}
	}
	running := []guard.Instance{at("cp-1", cluster.APIServer, 32), at("cp-1", cluster.Scheduler, 32), at("cp-2", cluster.APIServer, 32)}
	assert.Empty(t, guard.Skew(running, []guard.Instance{at("cp-1", cluster.APIServer, 33), at("cp-1", cluster.Scheduler, 33)}))
	assert.Len(t, guard.Skew(running, []guard.Instance{at("cp-1", cluster.Scheduler, 33)}), 1)
}
