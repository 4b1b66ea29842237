// Package kubelet simulates kubelets. They run no containers, but report nodes, mirror pods and pods to the real
// API server, finish deletions, and answer exec and logs.
//
// A bound pod turns ready after the scenario's podStart. One that is never restarted, or only on failure, completes
// instead, unless it has a port or a readiness probe. When a node stops, it and its pods turn unready at once, where a
// real cluster takes most of a minute. A pod on the host's network cannot back a Service, as its address is loopback.
//
// A kubelet's methods only change what it knows in memory. Workers that all kubelets share then bring the API
// server in line, and try again until it answers. So a node can come and go while the API is down, and a hundred
// nodes cost two watches.
package kubelet

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/hop-cluster/hop/tests/lab/plane"
)

const (
	byNode       = "node"
	workers      = 8
	syncTimeout  = 10 * time.Second
	pollInterval = 20 * time.Millisecond
)

// Fleet is all the kubelets of one cluster.
type Fleet struct {
	plane    *plane.Plane
	client   kubernetes.Interface
	podStart time.Duration
	cancel   context.CancelFunc
	unroute  func()

	nodes listers.NodeLister
	pods  cache.Indexer

	nodeQueue, podQueue, staticQueue workqueue.TypedRateLimitingInterface[string]

	rules   plane.Registry[activeRule]
	scripts plane.Registry[Script]

	mu       sync.Mutex // Guards the kubelets' state too. Never held during a call to the API.
	kubelets map[string]*Kubelet
	// missed is nil unless mirrors are retried late. It holds the resource version of each that awaits its retry.
	missed map[string]string
}

// NewFleet starts a fleet without kubelets. Each of its pods will take podStart to turn ready.
func NewFleet(p *plane.Plane, podStart time.Duration) (*Fleet, error) {
	ctx, cancel := context.WithCancel(p.Context())
	core := p.Informers().Core().V1()
	pods := core.Pods().Informer()
	f := &Fleet{
		plane: p, client: p.Client(), podStart: podStart, cancel: cancel,
		nodes: core.Nodes().Lister(), pods: pods.GetIndexer(),
		kubelets: map[string]*Kubelet{},
	}
	f.nodeQueue = f.work(ctx, f.syncNode)
	f.podQueue = f.work(ctx, f.syncPod)
	f.staticQueue = f.work(ctx, f.syncStatics)
	f.unroute = p.Route(f.route)

	errIndex := pods.AddIndexers(cache.Indexers{byNode: func(object any) ([]string, error) {
		return []string{object.(*corev1.Pod).Spec.NodeName}, nil
	}})
	_, errPods := pods.AddEventHandler(enqueue(f.podQueue))
	_, errNodes := core.Nodes().Informer().AddEventHandler(enqueue(f.nodeQueue))
	if err := errors.Join(errIndex, errPods, errNodes, p.SyncInformers()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close stops the fleet, and leaves the cluster as it is.
func (f *Fleet) Close() {
	f.cancel()
	f.unroute()
}

// Add adds a kubelet that is switched off.
func (f *Fleet) Add(name string) *Kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	k := &Kubelet{
		fleet: f, name: name, podRange: podRange(len(f.kubelets)),
		runs: map[string]*run{}, statics: map[string]*staticPod{}, announced: map[string]*staticPod{},
	}
	f.kubelets[name] = k
	return k
}

// Kubelet returns the kubelet of a node, or nil.
func (f *Fleet) Kubelet(name string) *Kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kubelets[name]
}

func (f *Fleet) pod(key string) *corev1.Pod {
	object, _, _ := f.pods.GetByKey(key)
	pod, _ := object.(*corev1.Pod)
	return pod
}

func (f *Fleet) podsOn(node string) []*corev1.Pod {
	objects, _ := f.pods.ByIndex(byNode, node)
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

func podKey(pod *corev1.Pod) string { return cache.MetaObjectToName(pod).String() }

// work returns a queue whose keys go to sync until it succeeds.
func (f *Fleet) work(ctx context.Context, sync func(context.Context, string) error) workqueue.TypedRateLimitingInterface[string] {
	queue := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 500*time.Millisecond))
	context.AfterFunc(ctx, queue.ShutDown)
	handle := func(key string) {
		defer queue.Done(key)
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		err := sync(ctx, key)
		if err == nil {
			queue.Forget(key)
			return
		}
		if !apierrors.IsConflict(err) && queue.NumRequeues(key) == 0 {
			f.plane.Log().Warn("a kubelet will try again", "object", key, "error", err)
		}
		queue.AddRateLimited(key)
	}
	for range workers {
		go func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				handle(key)
			}
		}()
	}
	return queue
}

func enqueue(queue workqueue.TypedInterface[string]) cache.ResourceEventHandler {
	add := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: add, DeleteFunc: add, UpdateFunc: func(_, object any) { add(object) }}
}
