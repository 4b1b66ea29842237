package workloads

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const longhornNamespace = "longhorn-system"

// The values of the setting node-drain-policy, apart from the default, block-if-contains-last-replica.
const (
	alwaysAllow      = "always-allow"
	allowIfStopped   = "allow-if-replica-is-stopped"
	evictAll         = "block-for-eviction"
	evictLastReplica = "block-for-eviction-if-contains-last-replica"
)

// storage is Longhorn during one pass.
type storage struct {
	*pass
	nodes  []string
	policy string
	live   []*volume
}

func (p *pass) longhorn() {
	if slices.ContainsFunc(customKinds, func(k kind) bool { return k.Group == longhornVolumes.Group && p.informer(k) == nil }) {
		return
	}
	s := &storage{pass: p}
	type setting struct {
		Value string `json:"value"`
	}
	if policy := one[setting](p.Workloads, longhornSettings, longhornNamespace, "node-drain-policy"); policy != nil {
		s.policy = policy.Value
	}
	managers := map[string]*corev1.Pod{}
	for _, pod := range p.pods {
		if pod.Labels["app"] == "longhorn-manager" && pod.Spec.NodeName != "" {
			managers[pod.Spec.NodeName] = pod
		}
	}
	for _, node := range all[corev1.Node](p.Workloads, nodes) {
		if managers[node.Name] != nil || p.cached(longhornNodes, longhornNamespace, node.Name) != nil {
			s.nodes = append(s.nodes, node.Name)
		}
	}

	s.tendVolumes()
	for _, name := range s.nodes {
		s.node(one[corev1.Node](p.Workloads, nodes, "", name), serving(managers[name]))
		s.instanceManager(name)
	}
}

func (s *storage) node(node *corev1.Node, managed bool) {
	if node == nil {
		return
	}
	condition := func(kind, reasonIfNot string) fields {
		if reasonIfNot == "" {
			return fields{"type": kind, "status": "True"}
		}
		return fields{"type": kind, "status": "False", "reason": reasonIfNot}
	}
	var unready, unschedulable string
	switch {
	case !kubelet.NodeReady(node):
		unready = "KubernetesNodeNotReady"
	case !managed:
		unready = "ManagerPodDown"
	}
	if node.Spec.Unschedulable {
		unschedulable = "KubernetesNodeCordoned"
	}
	s.put(longhornNodes, metav1.ObjectMeta{Name: node.Name, Namespace: longhornNamespace},
		fields{"name": node.Name, "allowScheduling": true},
		fields{"conditions": []fields{condition("Ready", unready), condition("Schedulable", unschedulable)}})
}

// InstanceManager names a node's instance-manager pod, and its budget.
func InstanceManager(node string) string {
	return fmt.Sprintf("instance-manager-%.16x", sha256.Sum256([]byte(node)))
}

// process identifies the run of a node's instance manager. It is empty while there is none.
func (s *storage) process(node string) string {
	pod := one[corev1.Pod](s.Workloads, pods, longhornNamespace, InstanceManager(node))
	if !serving(pod) || len(pod.Status.ContainerStatuses) == 0 {
		return ""
	}
	return pod.Status.ContainerStatuses[0].ContainerID
}

func (s *storage) instanceManager(node string) {
	meta := metav1.ObjectMeta{Name: InstanceManager(node), Namespace: longhornNamespace}
	budget := meta
	meta.Labels = map[string]string{
		"longhorn.io/component": "instance-manager", "longhorn.io/node": node, "longhorn.io/managed-by": "longhorn-manager",
		"longhorn.io/instance-manager-type": "aio", "longhorn.io/data-engine": "v1",
	}
	state := "running"
	if s.process(node) == "" {
		state = "unknown"
	}
	owner := s.put(instanceManagers, meta, fields{"nodeID": node, "type": "aio", "dataEngine": "v1"}, fields{"currentState": state})
	if owner == nil {
		return
	}
	if s.cordoned(node) {
		if state == "running" && s.releases(node) {
			s.remove(budgets, longhornNamespace, budget.Name)
		}
		return
	}
	meta.OwnerReferences = ownedBy(instanceManagers, owner)
	s.create(pods, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "instance-manager", Image: "longhornio/longhorn-instance-manager"}},
	}})
	if state == "running" {
		s.keepBudget(budget, meta.Labels, 1)
	} else {
		s.await("the instance manager of %s", node)
	}
}

// releases is Longhorn's test for dropping the budget of a cordoned node.
func (s *storage) releases(node string) bool {
	for _, v := range s.live {
		if v.attachedTo == node {
			return false
		}
		r := v.replicaOn(node)
		switch {
		case r == nil || s.policy == alwaysAllow:
		case s.policy == evictAll:
			return false
		case s.policy == allowIfStopped && v.attachedTo == "":
		case !s.protectedElsewhere(v, node):
			return false
		}
	}
	return true
}

// protectedElsewhere reports whether a healthy replica lies behind the budget of another, schedulable node.
func (s *storage) protectedElsewhere(v *volume, node string) bool {
	return slices.ContainsFunc(v.replicas, func(r *replica) bool {
		return r.node != node && r.healthy() && !s.cordoned(r.node) && s.process(r.node) != "" &&
			s.cached(budgets, longhornNamespace, InstanceManager(r.node)) != nil
	})
}
