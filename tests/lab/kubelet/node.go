package kubelet

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/hop-cluster/hop/tests/lab/plane"
)

const (
	port          = 10250
	leaseSeconds  = 40
	leaseInterval = 20 * time.Second
)

func podRange(index int) netip.Prefix {
	ip := netip.MustParsePrefix(plane.PodCIDR).Addr().As4()
	ip[1], ip[2] = byte(index>>8), byte(index)
	return netip.PrefixFrom(netip.AddrFrom4(ip), 24)
}

func (f *Fleet) syncNode(ctx context.Context, name string) error {
	k := f.Kubelet(name)
	if k == nil {
		return nil
	}
	live, _ := f.nodes.Get(name) // Nil until it is registered.

	f.mu.Lock()
	up, spec, renew := k.up, k.node, time.Since(k.renewed) >= leaseInterval
	want := k.wantedNode(live)
	f.mu.Unlock()

	if live == nil && !up {
		return nil
	}
	if err := f.writeNode(ctx, live, want); err != nil || !up {
		return err
	}
	f.mu.Lock()
	k.registered = spec
	f.mu.Unlock()
	if !renew {
		return nil
	}
	return k.renewLease(ctx)
}

func (f *Fleet) writeNode(ctx context.Context, live, want *corev1.Node) error {
	nodes := f.client.CoreV1().Nodes()
	if live == nil {
		_, err := nodes.Create(ctx, want, metav1.CreateOptions{})
		return err
	}
	if !equality.Semantic.DeepEqual(live.ObjectMeta, want.ObjectMeta) || !equality.Semantic.DeepEqual(live.Spec, want.Spec) {
		updated, err := nodes.Update(ctx, want, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		want.ObjectMeta = updated.ObjectMeta
	}
	if equality.Semantic.DeepEqual(live.Status, want.Status) {
		return nil
	}
	_, err := nodes.UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

func (k *Kubelet) renewLease(ctx context.Context) error {
	lease := coordination.Lease(k.name, corev1.NamespaceNodeLease).WithSpec(coordination.LeaseSpec().
		WithHolderIdentity(k.name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
	_, err := k.fleet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
		Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	if err != nil {
		return err
	}
	k.fleet.mu.Lock()
	defer k.fleet.mu.Unlock()
	k.renewed = time.Now()
	time.AfterFunc(leaseInterval, func() { k.fleet.nodeQueue.Add(k.name) })
	return nil
}

func (k *Kubelet) wantedNode(live *corev1.Node) *corev1.Node {
	node, before := live.DeepCopy(), k.registered
	if live == nil {
		node, before = k.newNode(), Node{}
	}
	if !k.up {
		setNodeCondition(node, corev1.NodeReady, corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status.")
		return node
	}

	node.Labels = applyChanges(node.Labels, before.Labels, k.node.Labels)
	node.Annotations = applyChanges(node.Annotations, before.Annotations, k.node.Annotations)
	node.Spec.Taints = applyTaints(node.Spec.Taints, before.Taints, k.node.Taints)

	node.Status.NodeInfo = k.systemInfo()
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = port
	node.Status.Addresses = nil
	for _, addr := range k.node.Addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addr.String()})
	}
	node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: k.name})
	if live == nil || !equality.Semantic.DeepEqual(before.Capacity, k.node.Capacity) {
		maps.Copy(node.Status.Capacity, k.node.Capacity)
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	if k.node.NotReady {
		setNodeCondition(node, corev1.NodeReady, corev1.ConditionFalse, "KubeletNotReady", "container runtime is down")
	} else {
		setNodeCondition(node, corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status")
	}
	return node
}

// newNode holds what is written once, and so may be changed by a test.
func (k *Kubelet) newNode() *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.name, Labels: map[string]string{
			corev1.LabelHostname: k.name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{PodCIDR: k.podRange.String(), PodCIDRs: []string{k.podRange.String()}},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse("8"),
			corev1.ResourceMemory:           resource.MustParse("32Gi"),
			corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
			corev1.ResourcePods:             resource.MustParse("110"),
		}},
	}
	setNodeCondition(node, corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory", "")
	setNodeCondition(node, corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure", "")
	setNodeCondition(node, corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID", "")
	return node
}

func (k *Kubelet) systemInfo() corev1.NodeSystemInfo {
	return corev1.NodeSystemInfo{
		BootID:                  k.node.BootID,
		KernelVersion:           cmp.Or(k.node.Kernel, "6.12.0-talos"),
		OSImage:                 "Talos (v" + strings.TrimPrefix(k.node.TalosVersion, "v") + ")",
		KubeletVersion:          "v" + strings.TrimPrefix(k.node.KubeletVersion, "v"),
		ContainerRuntimeVersion: "containerd://2.1.4",
		OperatingSystem:         "linux",
		Architecture:            "amd64",
	}
}

// applyChanges carries over what differs between before and after, so that edits by others stay.
func applyChanges(live, before, after map[string]string) map[string]string {
	if live == nil {
		live = map[string]string{}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(live, key)
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			live[key] = value
		}
	}
	return live
}

func applyTaints(live, before, after []corev1.Taint) []corev1.Taint {
	live = slices.DeleteFunc(live, func(taint corev1.Taint) bool {
		return slices.Contains(before, taint) && !slices.Contains(after, taint)
	})
	for _, taint := range after {
		present := slices.ContainsFunc(live, func(other corev1.Taint) bool { return taint.MatchTaint(&other) })
		if !present && !slices.Contains(before, taint) {
			live = append(live, taint)
		}
	}
	return live
}

func setNodeCondition(node *corev1.Node, kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: kind, Status: status, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now,
	}
	switch i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); {
	case i < 0:
		node.Status.Conditions = append(node.Status.Conditions, condition)
	case node.Status.Conditions[i].Status != status:
		node.Status.Conditions[i] = condition
	}
}
