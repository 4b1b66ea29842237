// Package workloads holds small stand-ins for the operators and servers that make an upgrade hard.
//
// The stand-ins act on ordinary objects, so a scenario's manifests can use them as well as Install can:
//
//   - Longhorn: pods labelled app=longhorn-manager mark the storage nodes. Setting node-drain-policy brings the
//     definitions, and a claim whose class has the provisioner driver.longhorn.io gets a Volume. Each node has
//     an instance manager with a budget, which a cordoned node loses as the policy says. A volume attaches where its pod
//     runs, degrades when a replica's instance manager goes, and is rebuilt a second after that returns, never elsewhere.
//   - Local volumes: a claim whose class has the provisioner rancher.io/local-path is tied to its first node.
//   - CloudNativePG: a Cluster gets its instances and budgets, switches over from a cordoned node, and fails over.
//     During either, the primary's budget covers no pod. A single instance never leaves.
//   - Vault: once a StatefulSet labelled app.kubernetes.io/name=vault has been ready, a restarted pod is sealed,
//     until `vault operator unseal` is run in one of them.
//   - Rook, Argo CD and Flux: their objects get a healthy status unless they bring one. Ceph warns while a pod labelled
//     app=rook-ceph-osd is unready, and Flux answers requests to reconcile.
//   - Every Service with a ready endpoint answers the API server: as an admission webhook, as the metrics API, or
//     with 200. A webhook that lacks a caBundle is given one. Each pod uses 10m of CPU and 32Mi.
//
// They work whether or not their operator's pod runs, and no pod waits for a volume to attach.
//
// One loop runs them all, from shared caches, whenever something changes. Definitions that a test installs by
// itself are left alone, and so are their objects.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
)

const (
	// pause lets a burst of changes share one pass.
	pause       = 25 * time.Millisecond
	retryAfter  = 250 * time.Millisecond
	passTimeout = 30 * time.Second
)

// Workloads runs the stand-ins of one cluster.
type Workloads struct {
	// Rebuild is how Longhorn rebuilds a replica, and Switchover how CloudNativePG promotes one.
	Rebuild, Switchover Pace

	plane   *plane.Plane
	fleet   *kubelet.Fleet
	ctx     context.Context
	wake    chan struct{}
	closers plane.Registry[func()]
	caches  sync.Map // Of kind to cache.SharedIndexInformer.
	usage   sync.Map // Of a node's name, or a pod's namespace/name, to corev1.ResourceList.
	answers http.ServeMux
	seal    seal

	mu sync.Mutex // Held during a pass, and guards what follows.
	// written is what was last sent to each object, so that a pass at rest writes nothing.
	written   map[string]string
	volumes   map[types.UID]*volume
	databases map[types.UID]*database
}

// Start starts the stand-ins. They do nothing until their objects exist.
func Start(p *plane.Plane, fleet *kubelet.Fleet) (*Workloads, error) {
	ctx, cancel := context.WithCancel(p.Context())
	w := &Workloads{
		plane: p, fleet: fleet, ctx: ctx, wake: make(chan struct{}, 1),
		written: map[string]string{}, volumes: map[types.UID]*volume{}, databases: map[types.UID]*database{},
	}
	w.Rebuild.init(time.Second, w.poke)
	w.Switchover.init(500*time.Millisecond, w.poke)
	w.closers.Add(cancel)
	w.closers.Add(p.Define(definitions))
	if err := w.watchBuiltIn(); err != nil {
		w.Close()
		return nil, err
	}
	w.closers.Add(p.Route(w.route))
	w.closers.Add(fleet.OnExec(w.unsealCommand))
	go w.loop()
	return w, nil
}

// Close stops the stand-ins and the sites.
func (w *Workloads) Close() {
	for _, closer := range w.closers.All() {
		closer()
	}
}

func (w *Workloads) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Workloads) pokeOnChange() cache.ResourceEventHandler {
	poke := func(any) { w.poke() }
	return cache.ResourceEventHandlerFuncs{AddFunc: poke, DeleteFunc: poke, UpdateFunc: func(any, any) { w.poke() }}
}

func (w *Workloads) loop() {
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-w.wake:
		}
		time.Sleep(pause)
		if p := w.run(); p.err != nil {
			w.plane.Log().Warn("the stand-ins will try again", "error", p.err)
			time.AfterFunc(retryAfter, w.poke)
		}
	}
}

// pass is one look at the cluster by every stand-in. A write that fails is noted, and the pass goes on.
type pass struct {
	*Workloads
	ctx  context.Context
	pods []*corev1.Pod
	err  error
	// awaited is something that is still on its way.
	awaited string
}

func (w *Workloads) run() *pass {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(w.ctx, passTimeout)
	defer cancel()
	p := &pass{Workloads: w, ctx: ctx, pods: all[corev1.Pod](w, pods)}
	p.watchDefined()
	p.provision()
	p.longhorn()
	p.postgres()
	p.vault()
	p.injectCA()
	p.rook()
	p.argo()
	p.flux()
	return p
}

func (p *pass) fail(err error) { p.err = errors.Join(p.err, err) }

func (p *pass) await(format string, args ...any) { p.awaited = fmt.Sprintf(format, args...) }

// Pace is how long a stand-in takes over something. It is safe for concurrent use.
type Pace struct {
	mu    sync.Mutex
	takes time.Duration
	holds int
	poke  func()
}

func (p *Pace) init(takes time.Duration, poke func()) { p.takes, p.poke = takes, poke }

// Set sets the time that it takes.
func (p *Pace) Set(takes time.Duration) { p.edit(func() { p.takes = takes }) }

// Hold lets it begin but not finish, until release is called.
func (p *Pace) Hold() (release func()) {
	p.edit(func() { p.holds++ })
	return sync.OnceFunc(func() { p.edit(func() { p.holds-- }) })
}

func (p *Pace) edit(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.poke()
}

// done reports whether what began then has finished. If not, a pass will follow when it may have.
func (p *Pace) done(began time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := p.takes - time.Since(began)
	if left > 0 {
		time.AfterFunc(left, p.poke)
	}
	return left <= 0 && p.holds == 0
}
