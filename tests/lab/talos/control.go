package talos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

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
	// ran has the commands of machine.pods that have run in this boot.
	ran map[string]bool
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
	b.workload.rules, b.workload.ran = map[string]func(){}, map[string]bool{}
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
	// A real kubelet restarts at once, and only then replaces the static pods.
	components := slices.DeleteFunc(want.config.Components(), func(component string) bool { return component == nodeconfig.Kubelet })
	for _, component := range slices.Insert(components, 0, nodeconfig.Kubelet) {
		image := want.config.Image(component)
		emulated := strings.Join(want.config.ExtraArgs(component)["emulated-version"], "")
		b.cluster.Referee.Runs(b.node.Name(), component, release.Minor(cmp.Or(emulated, release.ImageVersion(image))))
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
	b.runOwnPods(want)
	b.locked(func() { b.converged = want.config })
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
	want.failing[nodeconfig.Kubelet] = want.failing[nodeconfig.Kubelet] || want.kubeletVersion == ""
	return want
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
		b.locked(func() {
			b.removeService("kubelet")
			b.resources.replace(k8s.StaticPodStatusType, nil)
		})
		defer b.afterKubeletRestart(want, release.Minor(node.KubeletVersion) != release.Minor(w.node.KubeletVersion))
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
