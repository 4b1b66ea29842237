package talos

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// firstBackOff is a kubelet's ten seconds between a crash and the restart, scaled down.
const firstBackOff = 100 * time.Millisecond

// workload is what the control loop has started. Only the loop touches it.
type workload struct {
	etcd bool
	pods []*corev1.Pod
	// kubeletVersion is that of the resource that the kubelet service was started from.
	kubeletVersion string
	kubeletFails   bool
	node           kubelet.Node
	stopWaiting    context.CancelFunc
	// rules end the crash loops of failing static pods, by image.
	rules map[string]func()
}

// desire is what the config and the faults ask for.
type desire struct {
	config         *nodeconfig.Config
	etcd           bool
	pods           []*corev1.Pod
	kubeletVersion string
	notReady       bool
	failing        map[string]bool
}

func (b *boot) control() {
	b.workload.rules = map[string]func(){}
	for {
		select {
		case <-b.woken:
			b.converge()
		case <-b.loop.Done():
			return
		}
	}
}

func (b *boot) converge() {
	want := b.desire()
	for _, component := range want.config.Components() {
		image := want.config.Image(component)
		b.cluster.Referee.Runs(b.node.Name(), component, release.Minor(release.ImageVersion(image)))
		if b.pull(b.loop, criStore(namespaceOf(component)), image) != nil {
			want.failing[component] = true
		}
	}
	if b.loop.Err() != nil {
		return
	}
	if want.etcd && !b.workload.etcd {
		b.workload.etcd = b.startEtcd(want.config)
	}
	if !want.notReady && !want.failing[nodeconfig.Kubelet] && b.workload.etcd == b.node.ControlPlane() {
		b.cluster.Referee.Back(b.node.Name())
	}
	b.convergePods(want)
	b.convergeKubelet(want)
}

func (b *boot) desire() desire {
	n := b.node
	n.mu.Lock()
	defer n.mu.Unlock()
	want := desire{
		config:   b.config,
		etcd:     n.ControlPlane() && !n.strikes(scenario.EtcdNotRejoining, b.image),
		notReady: n.strikes(scenario.NotReadyAfterUpgrade, b.image),
		failing:  map[string]bool{},
	}
	want.kubeletVersion = b.publishKubelet()
	if n.ControlPlane() {
		want.pods = b.publishControlPlane()
		b.publishManifests()
	}
	for _, component := range b.config.Components() {
		before, set := n.faults[scenario.ComponentFails(component)]
		want.failing[component] = set && before.images[component] != b.config.Image(component)
	}
	return want
}

func (b *boot) convergePods(want desire) {
	w := &b.workload
	if !w.etcd {
		// Talos writes no static pod before etcd is up.
		want.pods = nil
	}
	failing := map[string]bool{}
	for _, pod := range want.pods {
		image := pod.Spec.Containers[0].Image
		failing[image] = want.failing[pod.Name]
		if failing[image] && w.rules[image] == nil {
			w.rules[image] = b.crashLoop(pod)
		}
	}
	if w.kubeletVersion == "" || !reflect.DeepEqual(want.pods, w.pods) {
		b.locked(func() {
			for _, pod := range want.pods {
				if !slices.ContainsFunc(w.pods, func(old *corev1.Pod) bool { return reflect.DeepEqual(old, pod) }) {
					b.setPod(pod, false)
				}
			}
		})
		w.pods = want.pods
		b.kubelet.SetStaticPods(want.pods...)
	}
	for image, remove := range w.rules {
		if !failing[image] {
			remove()
			delete(w.rules, image)
		}
	}
}

// crashLoop makes a static pod exit at each start, until the returned function is called.
func (b *boot) crashLoop(pod *corev1.Pod) (stop func()) {
	container := pod.Spec.Containers[0]
	removeRule := b.cluster.Fleet.AddRule(kubelet.Rule{Namespace: pod.Namespace, Image: container.Image, Node: b.hostname, Fail: true})
	ctx, cancel := context.WithCancel(b.loop)
	b.cluster.tasks.Go(func() {
		status := corev1.ContainerStatus{
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}},
		}
		for backOff := firstBackOff; sleep(ctx, b.cluster.Scenario.Timings.PodStart+backOff); backOff *= 2 {
			status.RestartCount++
			b.locked(func() {
				// The config changes before the loop is stopped.
				if ctx.Err() == nil && b.config.Image(container.Name) == container.Image {
					b.setContainer(pod, status)
				}
			})
		}
	})
	return func() {
		cancel()
		removeRule()
	}
}

func (w *workload) removeRules() {
	for _, remove := range w.rules {
		remove()
	}
	clear(w.rules)
}

// staticPodChanged is the kubelet's report. The front stands for this node's API server.
func (b *boot) staticPodChanged(pod *corev1.Pod, ready bool) {
	if b.loop.Err() != nil {
		return
	}
	if strings.HasPrefix(pod.Name, nodeconfig.APIServer) {
		front := b.cluster.Plane.Front(b.node.Name())
		if ready {
			front.SetVersion(release.ImageVersion(pod.Spec.Containers[0].Image))
			front.Start()
		} else {
			front.Stop()
		}
	}
	b.locked(func() { b.setPod(pod, ready) })
}

func (b *boot) convergeKubelet(want desire) {
	w := &b.workload
	fails := want.failing[nodeconfig.Kubelet]
	restart := want.kubeletVersion != w.kubeletVersion || fails != w.kubeletFails
	node := b.registration(want.config)
	node.NotReady = want.notReady || fails
	if fails && w.node.KubeletVersion != "" {
		node.KubeletVersion = w.node.KubeletVersion
	}
	if !restart && reflect.DeepEqual(node, w.node) {
		return
	}
	if w.stopWaiting != nil {
		w.stopWaiting()
	}
	if restart && w.kubeletVersion != "" {
		b.locked(func() { b.removeService("kubelet") })
		if !sleep(b.loop, b.cluster.Scenario.Timings.PodStart) {
			return
		}
	}
	w.kubeletVersion, w.kubeletFails, w.node = want.kubeletVersion, fails, node
	b.locked(func() {
		b.nodeReady = b.nodeReady && !node.NotReady
		b.setService("kubelet", !fails)
	})
	b.kubelet.Start(node)
	if node.NotReady {
		return
	}
	var waiting context.Context
	waiting, w.stopWaiting = context.WithCancel(b.loop)
	b.cluster.tasks.Go(func() {
		if b.kubelet.WaitReady(waiting) != nil {
			return
		}
		b.uncordon(waiting)
		b.locked(func() {
			b.nodeReady = b.nodeReady || waiting.Err() == nil
			b.publishStatus()
		})
	})
}

func (b *boot) registration(config *nodeconfig.Config) kubelet.Node {
	labels, annotations, taints := config.Registration()
	for _, extension := range b.extensions() {
		labels["extensions.talos.dev/"+extension.Name] = extension.Version
	}
	if id := b.image.Schematic; id != "" {
		// The ID is too long for a label.
		delete(labels, "extensions.talos.dev/schematic")
		annotations["extensions.talos.dev/schematic"] = id
	}
	node := kubelet.Node{
		Labels:         labels,
		Annotations:    annotations,
		Addresses:      b.node.addresses(),
		KubeletVersion: release.ImageVersion(config.Image(nodeconfig.Kubelet)),
		TalosVersion:   b.image.Release.Tag,
		BootID:         b.id,
		Kernel:         b.image.Release.Kernel,
	}
	for _, key := range slices.Sorted(maps.Keys(taints)) {
		value, effect, hasValue := strings.Cut(taints[key], ":")
		if !hasValue {
			value, effect = "", value
		}
		node.Taints = append(node.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return node
}

// setService and removeService need the node's lock.
func (b *boot) setService(name string, healthy bool) {
	b.services[name] = healthy
	service := v1alpha1.NewService(name)
	*service.TypedSpec() = v1alpha1.ServiceSpec{Running: true, Healthy: healthy}
	b.resources.put(service)
	b.publishStatus()
}

func (b *boot) removeService(name string) {
	delete(b.services, name)
	b.resources.remove(v1alpha1.NewService(name))
	b.publishStatus()
}

// command merges a component's own flags into the defaults.
func command(defaults map[string]string, extra map[string][]string) []string {
	flags := maps.Clone(extra)
	for flag, value := range defaults {
		if flags[flag] == nil {
			flags[flag] = []string{value}
		}
	}
	var args []string
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		for _, value := range flags[flag] {
			args = append(args, fmt.Sprintf("--%s=%s", flag, value))
		}
	}
	return args
}
