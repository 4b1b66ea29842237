package talos

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/apid"
	"github.com/hop-cluster/hop/tests/lab/talos/factory"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

// boot is a node from one start to the next stop.
type boot struct {
	machine.UnimplementedMachineServiceServer

	node     *Node
	cluster  *Cluster
	id       string
	began    time.Time
	image    factory.Installer
	hostname string
	kubelet  *kubelet.Kubelet
	// supply ends when the power is cut, and ctx when this boot ends.
	supply, ctx context.Context
	end         context.CancelFunc

	resources *resources
	events    *eventLog
	// installing and applying make a second call of their kind fail.
	installing, applying sync.Mutex
	recovering           sync.Mutex

	// The control loop runs from startServices to stopServices.
	loop     context.Context
	stopLoop context.CancelFunc
	loops    sync.WaitGroup
	woken    chan struct{}
	// manifestsChanged wakes the creation of bootstrap manifests.
	manifestsChanged chan struct{}
	workload         workload
	// stopWaitingForStorage is for the kubelet's reports alone, which come one at a time.
	stopWaitingForStorage context.CancelFunc

	// The node's lock guards the rest.
	config *nodeconfig.Config
	// converged is the config that the control loop has last acted on in full.
	converged *nodeconfig.Config
	// rendered are the static pods, in the order in which Talos renders them.
	rendered [3]*corev1.Pod
	// revert is the pending end of a config that was applied in try mode.
	revert *time.Timer
	// systemImages is the system containerd, which keeps its images in memory.
	systemImages imageStore
	sequence     *sequence
	stage        runtime.MachineStage
	// services has the health of the running services, and pods the readiness of the static pods.
	services, pods map[string]bool
	// upgradeLog has the lines with which machined has begun each installer.
	upgradeLog string
	// podLogs has the path of each static pod's newest log.
	podLogs                  map[string]string
	etcdVersion, etcdFailure string
	nodeReady                bool
	manifestsApplied         bool
	manifests                []*unstructured.Unstructured
	manifestsErr             error
}

// newBoot needs the node's lock.
func newBoot(supply context.Context, n *Node, image factory.Installer, config *nodeconfig.Config) *boot {
	b := &boot{
		node: n, cluster: n.cluster, id: uuid.NewString(), began: time.Now(), image: image,
		hostname: n.hostname, kubelet: n.kubelet, supply: supply,
		resources: newResources(image.Release), events: newEventLog(),
		woken: make(chan struct{}, 1), manifestsChanged: make(chan struct{}, 1),
		config: config, systemImages: imageStore{}, stage: runtime.MachineStageBooting,
		services: map[string]bool{}, pods: map[string]bool{}, podLogs: map[string]string{}, stopWaitingForStorage: func() {},
	}
	b.ctx, b.end = context.WithCancel(supply)
	b.loop, b.stopLoop = context.WithCancel(b.ctx)
	b.publishMachine()
	b.publishMeta()
	b.store(config.Raw)
	b.activate(config)
	for _, name := range []string{"apid", "containerd", "cri", "machined", "udevd"} {
		b.setService(name, true)
	}
	if n.ControlPlane() {
		b.setService("trustd", true)
	}
	return b
}

func (b *boot) startServices() {
	services := &apid.Services{}
	machine.RegisterMachineServiceServer(services, b)
	cosi.RegisterStateServer(services, b.resources.server())
	if b.image.Release.HasLifecycle() {
		machine.RegisterImageServiceServer(services, imageService{boot: b})
		machine.RegisterLifecycleServiceServer(services, lifecycleService{boot: b})
	}
	b.discover()
	b.locked(b.node.faultConnections)
	b.node.apid.Up(services)

	b.kubelet.OnStaticPod(b.staticPodChanged)
	for _, loop := range []func(){b.control, b.applyManifests} {
		b.loops.Add(1)
		b.cluster.tasks.Go(func() {
			defer b.loops.Done()
			loop()
		})
	}
}

// stopServices stops the kubelet and etcd. The caller holds the power's switching lock.
func (b *boot) stopServices(abruptly bool) {
	b.stopLoop()
	b.loops.Wait()
	b.kubelet.Stop()
	b.workload.removeRules()
	if b.node.ControlPlane() {
		name := b.node.Name()
		b.cluster.Referee.Member(name, false)
		b.cluster.Plane.Front(name).Stop()
		if member := b.cluster.Plane.Member(name); abruptly {
			member.Kill()
		} else {
			member.Stop()
		}
	}
	b.locked(func() {
		b.nodeReady = false
		b.removeService("kubelet")
		b.removeService("etcd")
	})
}

func (b *boot) locked(change func()) {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	change()
}

// wake makes the control loop look again.
func (b *boot) wake() { signal(b.woken) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// The methods below need the node's lock.

func (b *boot) isReady() bool { return b.stage == runtime.MachineStageRunning && len(b.unmet()) == 0 }

func (b *boot) unmet() []runtime.UnmetCondition {
	var unmet []runtime.UnmetCondition
	require := func(met bool, name, reason string) {
		if !met {
			unmet = append(unmet, runtime.UnmetCondition{Name: name, Reason: reason})
		}
	}
	require(b.services["kubelet"], "services", "kubelet not healthy")
	require(b.services["etcd"] || !b.node.ControlPlane(), "services", "etcd not healthy")
	for _, name := range slices.Sorted(maps.Keys(b.pods)) {
		require(b.pods[name], "staticPods", "kube-system/"+name+"-"+b.hostname+" not ready")
	}
	require(b.nodeReady, "nodeReady", "node "+b.hostname+" is not ready")
	return unmet
}

func (b *boot) setStage(stage runtime.MachineStage) {
	b.stage = stage
	b.publishStatus()
}

func (b *boot) publishStatus() {
	if b.stage == runtime.MachineStageBooting && b.services["kubelet"] && (b.services["etcd"] || !b.node.ControlPlane()) {
		b.stage = runtime.MachineStageRunning
	}
	unmet := b.unmet()
	status := runtime.NewMachineStatus()
	*status.TypedSpec() = runtime.MachineStatusSpec{
		Stage:  b.stage,
		Status: runtime.MachineStatusStatus{Ready: len(unmet) == 0, UnmetConditions: unmet},
	}
	// Only a tag that this boot has read is dropped: one that an installer wrote since is on disk alone.
	drops := b.isReady() && !b.node.strikes(scenario.MarkerStays, b.image)
	if drops && b.resources.remove(runtime.NewMetaKey(runtime.NamespaceName, runtime.MetaKeyTagToID(meta.Upgrade))) && !b.node.disk.untried {
		delete(b.node.disk.meta, meta.Upgrade)
	}
	if !b.resources.put(status) {
		return
	}
	event := &machine.MachineStatusEvent{
		Stage:  machine.MachineStatusEvent_MachineStage(b.stage),
		Status: &machine.MachineStatusEvent_MachineStatus{Ready: len(unmet) == 0},
	}
	for _, c := range unmet {
		event.Status.UnmetConditions = append(event.Status.UnmetConditions,
			&machine.MachineStatusEvent_MachineStatus_UnmetCondition{Name: c.Name, Reason: c.Reason})
	}
	b.events.publish("", event)
}
