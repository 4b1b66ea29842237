package talos

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// What real nodes take, scaled down.
const (
	// firstBackOff is a kubelet's ten seconds between a crash and the restart.
	firstBackOff = 100 * time.Millisecond
	// kubeletLag is the 20 seconds in which a kubelet may not have seen a new static pod. All looks well meanwhile.
	kubeletLag = 150 * time.Millisecond
	// apiServerStart is long enough for a scheduler that starts beside it to give up a few times.
	apiServerStart = 5 * firstBackOff
	// storagePatience is the 20 seconds after which an API server exits if it cannot reach its storage.
	storagePatience = 500 * time.Millisecond
)

func (b *boot) convergePods(want desire) {
	w := &b.workload
	if !w.etcd {
		// Talos writes no static pod before etcd is up.
		want.pods = nil
	}
	changed := slices.DeleteFunc(slices.Clone(want.pods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(w.pods, func(old *corev1.Pod) bool { return reflect.DeepEqual(old, pod) })
	})
	if len(changed) > 0 && len(w.pods) > 0 && !sleep(b.loop, kubeletLag) {
		return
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
		b.starting(changed, len(w.pods) > 0 && !want.failing[nodeconfig.Scheduler])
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

// starting must come just before the kubelet starts some pods.
func (b *boot) starting(pods []*corev1.Pod, mayRace bool) {
	byName := map[string]*corev1.Pod{}
	for _, pod := range pods {
		byName[pod.Name] = pod
		b.locked(func() { b.setPod(pod, false) })
	}
	if mayRace && byName[nodeconfig.APIServer] != nil && byName[nodeconfig.Scheduler] != nil {
		b.crashUntilAPIServes(byName[nodeconfig.Scheduler])
	}
}

// crashUntilAPIServes is a scheduler that starts while its node's API server does. It exits each time that it finds none.
func (b *boot) crashUntilAPIServes(scheduler *corev1.Pod) {
	fleet, front := b.cluster.Fleet, b.cluster.Plane.Front(b.node.Name())
	slow := fleet.AddRule(kubelet.Rule{Node: b.hostname, Selector: "k8s-app=" + nodeconfig.APIServer, Delay: apiServerStart})
	crash := fleet.AddRule(kubelet.Rule{Node: b.hostname, Selector: "k8s-app=" + nodeconfig.Scheduler, Fail: true})
	b.cluster.tasks.Go(func() {
		defer crash()
		defer slow()
		for restarts := int32(1); sleep(b.loop, firstBackOff) && (restarts < 4 || !front.Running()); restarts++ {
			b.locked(func() { b.setContainer(scheduler, crashed(restarts)) })
		}
	})
}

func crashed(restarts int32) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		RestartCount:         restarts,
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}},
	}
}

// crashLoop makes a static pod exit at each start, until the returned function is called.
func (b *boot) crashLoop(pod *corev1.Pod) (stop func()) {
	container := pod.Spec.Containers[0]
	removeRule := b.cluster.Fleet.AddRule(kubelet.Rule{Namespace: pod.Namespace, Image: container.Image, Node: b.hostname, Fail: true})
	ctx, cancel := context.WithCancel(b.loop)
	b.cluster.tasks.Go(func() {
		for restarts := int32(1); sleep(ctx, b.cluster.Scenario.Timings.PodStart+firstBackOff<<(restarts-1)); restarts++ {
			b.locked(func() {
				// The config changes before the loop is stopped.
				if ctx.Err() == nil && b.config.Image(container.Name) == container.Image {
					b.setContainer(pod, crashed(restarts))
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
	if pod.Name == nodeconfig.APIServer {
		b.stopWaitingForStorage()
		switch front := b.cluster.Plane.Front(b.node.Name()); {
		case !ready:
			front.Stop()
		case hasOtherStorage(pod):
			b.waitForStorage(pod)
		default:
			front.SetVersion(release.ImageVersion(pod.Spec.Containers[0].Image))
			front.Emulate(emulatedBy(pod))
			front.Start()
		}
	}
	b.locked(func() { b.setPod(pod, ready) })
}

func emulatedBy(pod *corev1.Pod) uint64 {
	for _, arg := range pod.Spec.Containers[0].Command {
		if version, found := strings.CutPrefix(arg, "--emulated-version="); found {
			return release.Minor(version)
		}
	}
	return 0
}

// hasOtherStorage reports whether an API server needs a second etcd, of which the lab has none.
func hasOtherStorage(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers[0].Command, func(arg string) bool { return strings.HasPrefix(arg, "--etcd-servers-overrides=") })
}

// waitForStorage is an API server that never serves, and exits after a while. Having no probe, it is Ready meanwhile.
func (b *boot) waitForStorage(pod *corev1.Pod) {
	var ctx context.Context
	ctx, b.stopWaitingForStorage = context.WithCancel(b.loop)
	b.cluster.tasks.Go(func() {
		for restarts := int32(1); sleep(ctx, storagePatience); restarts++ {
			status := crashed(restarts)
			status.Ready, status.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
			b.locked(func() {
				if ctx.Err() == nil {
					b.setContainer(pod, status)
				}
			})
		}
	})
}

// afterKubeletRestart brings back the statuses that Talos forgot with the old kubelet. One of another minor sees new
// pods in the same files, and so restarts them all.
func (b *boot) afterKubeletRestart(want desire, newMinor bool) {
	pods := b.workload.pods
	if len(pods) == 0 || !sleep(b.loop, kubeletLag) {
		return
	}
	if newMinor {
		b.starting(pods, !want.failing[nodeconfig.Scheduler])
		b.kubelet.RestartStaticPods()
		return
	}
	b.locked(func() {
		for _, pod := range pods {
			b.setPod(pod, b.pods[pod.Name])
		}
	})
}

// setPod and setContainer need the node's lock.
func (b *boot) setPod(pod *corev1.Pod, ready bool) {
	b.setContainer(pod, corev1.ContainerStatus{Ready: ready})
}

func (b *boot) setContainer(pod *corev1.Pod, container corev1.ContainerStatus) {
	container.Name, container.Image = pod.Spec.Containers[0].Name, pod.Spec.Containers[0].Image
	uid := sha256.Sum256(must(json.Marshal(pod)))
	b.podLogs[container.Name] = fmt.Sprintf("/var/log/pods/%s_%s-%s_%.16x/%[2]s/%[5]d.log", pod.Namespace, container.Name, b.hostname, uid, container.RestartCount)
	if container.Name == nodeconfig.APIServer && container.RestartCount > 0 && b.cluster.Scenario.ControlPlanes == 1 {
		// The kubelet asks an API server whether Talos may read its pods. With none, the status stays as it was.
		return
	}
	b.pods[container.Name] = container.Ready
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	if container.Ready {
		condition.Status = corev1.ConditionTrue
	}
	status := k8s.NewStaticPodStatus(k8s.NamespaceName, pod.Namespace+"/"+container.Name+"-"+b.hostname)
	status.TypedSpec().PodStatus = must(runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodStatus{
		Phase:             corev1.PodRunning,
		HostIP:            b.node.Address(),
		PodIP:             b.node.Address(),
		Conditions:        []corev1.PodCondition{condition},
		ContainerStatuses: []corev1.ContainerStatus{container},
	}))
	b.resources.put(status)
	b.publishStatus()
}
