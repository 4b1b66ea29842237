package kubelet

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// stopTimeout bounds Stop when there is no API server to tell.
const stopTimeout = 2 * time.Second

// Node is what a kubelet reports of its machine.
type Node struct {
	Labels, Annotations map[string]string
	Taints              []corev1.Taint
	Addresses           []netip.Addr
	// Capacity is laid over that of a large machine.
	Capacity corev1.ResourceList

	KubeletVersion, TalosVersion, BootID, Kernel string
	// NotReady makes a running kubelet report that its node is not ready.
	NotReady bool
}

// Kubelet is one node's kubelet.
type Kubelet struct {
	fleet    *Fleet
	name     string
	podRange netip.Prefix

	up   bool
	node Node
	// registered is the Node whose labels, annotations and taints were last written.
	registered Node
	renewed    time.Time

	runs   map[string]*run
	lastIP netip.Addr

	// statics are the static pods to run, and announced those last reported ready, both by their mirror's key.
	statics, announced map[string]*staticPod
	onStaticPod        func(*corev1.Pod, bool)
}

// Start starts the kubelet, or changes what it reports. After Stop, or with a new boot ID, its pods start again.
func (k *Kubelet) Start(node Node) {
	k.change(func() {
		if !k.up || k.node.BootID != node.BootID {
			now := time.Now()
			for _, r := range k.runs {
				r.restart(now)
			}
			k.restartStatics()
			k.renewed = time.Time{}
		}
		k.up, k.node = true, node
	})
}

// Resync reports all anew, as a kubelet does whose process has been restarted.
func (k *Kubelet) Resync() { k.change(func() { k.renewed = time.Time{} }) }

// Stop takes the node down, and waits briefly for the API server to show the node and its pods as not ready.
func (k *Kubelet) Stop() {
	k.change(func() { k.up = false })
	ctx, cancel := context.WithTimeout(k.fleet.plane.Context(), stopTimeout)
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		return k.shownDown(), nil
	})
}

func (k *Kubelet) shownDown() bool {
	node, err := k.fleet.nodes.Get(k.name)
	return err != nil || !NodeReady(node) && !slices.ContainsFunc(k.fleet.podsOn(k.name), PodReady)
}

// WaitReady waits until the API server shows the node as it was started, and its static pods as they run.
func (k *Kubelet) WaitReady(ctx context.Context) error {
	var awaited string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		awaited = k.awaited()
		return awaited == "", nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s on %s: %w", awaited, k.name, err)
	}
	return nil
}

func (k *Kubelet) awaited() string {
	k.fleet.mu.Lock()
	defer k.fleet.mu.Unlock()
	node, err := k.fleet.nodes.Get(k.name)
	if err != nil || !k.up || node.Status.NodeInfo != k.systemInfo() || NodeReady(node) == k.node.NotReady {
		return "the Node"
	}
	if NodeReady(node) && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}) {
		return "the Node to take pods"
	}
	for key, s := range k.statics {
		mirror, state := k.fleet.pod(key), k.assess(s.pod, &s.run).state
		if mirror == nil || !s.mirroredBy(mirror) || state == starting || PodReady(mirror) != (state == ready) {
			return key
		}
	}
	return ""
}

// change edits the kubelet's state, and has everything on its node looked at again.
func (k *Kubelet) change(edit func()) {
	k.fleet.mu.Lock()
	defer k.fleet.mu.Unlock()
	edit()
	k.resync()
}

func (k *Kubelet) resync() {
	f := k.fleet
	f.nodeQueue.Add(k.name)
	f.staticQueue.Add(k.name)
	for _, pod := range f.podsOn(k.name) {
		f.podQueue.Add(podKey(pod))
	}
}

// NodeReady reports whether a Node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// PodReady reports whether a pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
