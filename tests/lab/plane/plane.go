// Package plane runs the real part of the lab's Kubernetes: etcd, the API server, the controller manager and the
// scheduler.
//
// Each control plane has an etcd member of its own, but all share one API server, since three would cost three
// times as much and show nothing more. What a client can tell apart belongs to a front: a proxy on the node's
// address that reports the node's version and goes down with it. The API server dials nothing but etcd and the
// lab's egress socket, so no address in the cluster is ever reached over a network.
package plane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// The cluster's address ranges. Kubernetes refuses loopback addresses as endpoints of a Service, so pods get
// theirs from the reserved block that no network routes.
const (
	ServiceCIDR = "127.96.0.0/16"
	PodCIDR     = "240.0.0.0/12"
	DNSAddr     = "127.96.0.10"
)

// SharedAddr is the address that the control planes share: one running front at a time holds it.
var SharedAddr = netip.MustParseAddr("127.0.0.10")

var localhost = netip.MustParseAddr("127.0.0.1")

// Outages are routine here, and client-go would report each one on the terminal.
func init() { klog.SetLogger(logr.Discard()) }

// ControlPlane is a node with an etcd member and a front.
type ControlPlane struct {
	Name    string
	Addr    netip.Addr
	Version string
}

// Config describes a plane.
type Config struct {
	// Dir takes etcd's data, the keys and the logs.
	Dir           string
	PKI           PKI
	ControlPlanes []ControlPlane
	// OnEvent, if set, hears of each event before the client that caused it gets its answer.
	OnEvent func(Event)
}

// Plane is a running Kubernetes control plane.
type Plane struct {
	config Config
	ctx    context.Context
	log    *slog.Logger

	ca, aggregatorCA *authority

	members []*Member
	fronts  *fronts
	egress  *egress
	apiAddr netip.AddrPort

	admin     *rest.Config
	client    kubernetes.Interface
	dynamic   dynamic.Interface
	informers informers.SharedInformerFactory
	recorder  *recorder
	applier   *applier

	// membership lets one member at a time recover or join.
	membership sync.Mutex
	recoveries int
	ended      atomic.Pointer[error]

	cleanups  []func()
	closeOnce sync.Once
}

// Start brings a plane up, with every member and front running. ctx bounds the start only.
func Start(ctx context.Context, config Config) (*Plane, error) {
	if len(config.ControlPlanes) == 0 {
		return nil, errors.New("a cluster needs at least one control plane")
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Plane{config: config, ctx: life}
	steps := []func(context.Context) error{
		p.openLog, p.loadPKI, p.startEgress, p.startComponents, p.startFronts,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			cancel()
			p.Close()
			return nil, err
		}
	}
	p.onClose(cancel)
	return p, nil
}

// Close stops everything that the plane started.
func (p *Plane) Close() {
	p.closeOnce.Do(func() {
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
	})
}

func (p *Plane) onClose(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

// Path is that of a file in the plane's folder.
func (p *Plane) Path(name string) string { return filepath.Join(p.config.Dir, name) }

func (p *Plane) openLog(context.Context) error {
	if err := os.MkdirAll(p.config.Dir, 0o700); err != nil {
		return err
	}
	file, err := os.Create(p.Path("plane.log"))
	if err != nil {
		return err
	}
	p.onClose(func() { file.Close() })
	p.log = slog.New(slog.NewTextHandler(file, nil))
	return nil
}

// connect makes the lab's own clients.
func (p *Plane) connect() error {
	pair, err := p.ca.issueClient("lab", mastersGroup)
	if err != nil {
		return err
	}
	config := &rest.Config{
		Host:            "https://" + p.apiAddr.String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: p.config.PKI.CA.Cert, CertData: pair.Cert, KeyData: pair.Key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		Dial:            (&net.Dialer{}).DialContext, // Keeps this transport out of client-go's everlasting cache.
	}
	config.DisableCompression = true
	config.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return p.recorder.watch("lab", next) }
	p.admin = config
	p.recorder = &recorder{plane: p, cordoned: map[string]bool{}}

	typed := rest.CopyConfig(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	if p.client, err = kubernetes.NewForConfig(typed); err != nil {
		return err
	}
	if p.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	p.informers = informers.NewSharedInformerFactory(p.client, 0)
	p.applier = newApplier(p)
	return nil
}

// Context ends when the plane is closed.
func (p *Plane) Context() context.Context { return p.ctx }

// Log writes to plane.log in the plane's folder.
func (p *Plane) Log() *slog.Logger { return p.log }

// Admin reaches the API server directly, whichever fronts are up. Its writes cause events, but are not intercepted.
func (p *Plane) Admin() *rest.Config { return rest.CopyConfig(p.admin) }

// Client is a client made from Admin.
func (p *Plane) Client() kubernetes.Interface { return p.client }

// Dynamic is a dynamic client made from Admin.
func (p *Plane) Dynamic() dynamic.Interface { return p.dynamic }

// Informers are shared by all parts of the lab. Call SyncInformers after asking for a new one.
func (p *Plane) Informers() informers.SharedInformerFactory { return p.informers }

// SyncInformers starts the informers that were asked for, and waits until their caches are full.
func (p *Plane) SyncInformers() error {
	p.informers.Start(p.ctx.Done())
	ctx, cancel := context.WithTimeout(p.ctx, startTimeout)
	defer cancel()
	for kind, synced := range p.informers.WaitForCacheSync(ctx.Done()) {
		if !synced {
			return fmt.Errorf("listing every %v: %w", kind, ctx.Err())
		}
	}
	return nil
}

// Member returns a control plane's etcd member, or nil for any other name.
func (p *Plane) Member(name string) *Member {
	if i := p.index(name); i >= 0 {
		return p.members[i]
	}
	return nil
}

// Front returns a control plane's front, or nil for any other name.
func (p *Plane) Front(name string) *Front {
	if i := p.index(name); i >= 0 {
		return p.fronts.all[i]
	}
	return nil
}

func (p *Plane) index(name string) int {
	return slices.IndexFunc(p.config.ControlPlanes, func(cp ControlPlane) bool { return cp.Name == name })
}

// Port is the port of every front.
func (p *Plane) Port() int { return int(p.fronts.port) }

// URL is the address of a control plane's front.
func (p *Plane) URL(name string) string { return "https://" + p.Front(name).addr.String() }

// SharedURL is the address that moves between the fronts.
func (p *Plane) SharedURL() string {
	return "https://" + netip.AddrPortFrom(SharedAddr, p.fronts.port).String()
}
