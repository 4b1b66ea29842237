package plane

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// The kinds of Event.
const (
	Cordon   = "cordon"
	Uncordon = "uncordon"
	Evict    = "evict"
)

// Event is a cordon, an uncordon or an eviction that took effect.
type Event struct {
	Kind, Node string
	// Pod is the evicted pod, as namespace/name.
	Pod  string
	User string
}

// Write is a request through a front that may change the cluster. A dry run is none.
type Write struct{ Front, User, UserAgent, Method, Path string }

// Interceptor runs around a write. next makes the write and returns its HTTP status, or 0 if there was no answer.
// The client hears nothing until the interceptor returns. If next is never called, the write is lost and the
// request is cut off.
type Interceptor = func(w Write, next func() (status int))

// Intercept puts an interceptor around every write through a front.
func (p *Plane) Intercept(interceptor Interceptor) (remove func()) {
	return p.fronts.interceptors.Add(interceptor)
}

var (
	nodePath     = regexp.MustCompile(`^/api/v1/nodes/([^/]+)$`)
	evictionPath = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/pods/([^/]+)/eviction$`)
	questionPath = regexp.MustCompile(`^/apis/(authentication|authorization)\.k8s\.io/|/pods/[^/]+/(exec|attach|portforward)$`)
)

func (f *Front) forward(r *http.Request) (*http.Response, error) {
	if !isWrite(r) {
		return f.fronts.upstream.RoundTrip(r)
	}
	write := Write{Front: f.name, User: r.Header.Get(userHeader), UserAgent: r.UserAgent(), Method: r.Method, Path: r.URL.Path}
	// A write that has arrived is carried out, even if its client dies meanwhile.
	r = r.WithContext(f.fronts.plane.ctx)
	if _, err := bufferBody(r); err != nil {
		return nil, err
	}

	pending := &pendingWrite{
		request: r, transport: f.fronts.plane.recorder.watch(write.User, f.fronts.upstream), err: errors.New("the write was intercepted"),
	}
	next := pending.send
	for _, intercept := range f.fronts.interceptors.All() {
		inner := next
		next = func() int {
			intercept(write, inner)
			return pending.status()
		}
	}
	next()
	return pending.response, pending.err
}

type pendingWrite struct {
	request   *http.Request
	transport http.RoundTripper
	response  *http.Response
	err       error
}

func (w *pendingWrite) send() int {
	w.response, w.err = w.transport.RoundTrip(w.request) //nolint:bodyclose // The proxy reads and closes it.
	return w.status()
}

func (w *pendingWrite) status() int {
	if w.err != nil {
		return 0
	}
	return w.response.StatusCode
}

func isWrite(r *http.Request) bool {
	methods := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	return slices.Contains(methods, r.Method) && !questionPath.MatchString(r.URL.Path) && !isDryRun(r)
}

// isDryRun looks in the body too, since that is where deletions and evictions carry their options.
func isDryRun(r *http.Request) bool {
	if r.URL.Query().Has("dryRun") {
		return true
	}
	if r.Method != http.MethodDelete && !evictionPath.MatchString(r.URL.Path) {
		return false
	}
	body, err := bufferBody(r)
	if err != nil {
		return false
	}
	options := &metav1.DeleteOptions{}
	object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, options)
	switch object := object.(type) {
	case *policyv1.Eviction:
		options = object.DeleteOptions
	case *policyv1beta1.Eviction:
		options = object.DeleteOptions
	}
	return options != nil && len(options.DryRun) > 0
}

func bufferBody(r *http.Request) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	r.Body.Close()
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// recorder turns writes into events. It works inside the request, not from a watch, so that the journal has
// cordons, evictions and Talos calls in the order in which they happened.
type recorder struct {
	plane    *Plane
	mu       sync.Mutex
	cordoned map[string]bool
}

func (rec *recorder) watch(user string, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		record := rec.prepare(r, user)
		response, err := next.RoundTrip(r)
		if record != nil && err == nil && response.StatusCode < http.StatusMultipleChoices {
			record()
		}
		return response, err
	})
}

// prepare returns what to do if the request succeeds, or nil.
func (rec *recorder) prepare(r *http.Request, user string) func() {
	if rec.plane.config.OnEvent == nil || !isWrite(r) {
		return nil
	}
	if m := nodePath.FindStringSubmatch(r.URL.Path); m != nil {
		return func() {
			if kind := rec.cordonChange(r.Context(), m[1]); kind != "" {
				rec.plane.config.OnEvent(Event{Kind: kind, Node: m[1], User: user})
			}
		}
	}
	if m := evictionPath.FindStringSubmatch(r.URL.Path); m != nil {
		event := Event{Kind: Evict, Pod: m[1] + "/" + m[2], User: user}
		if pod, err := rec.plane.client.CoreV1().Pods(m[1]).Get(r.Context(), m[2], metav1.GetOptions{}); err == nil {
			event.Node = pod.Spec.NodeName
		}
		return func() { rec.plane.config.OnEvent(event) }
	}
	return nil
}

// cordonChange returns Cordon or Uncordon if a node has changed since the last look.
func (rec *recorder) cordonChange(ctx context.Context, name string) string {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	node, err := rec.plane.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil || node.Spec.Unschedulable == rec.cordoned[name] {
		return ""
	}
	if rec.cordoned[name] = node.Spec.Unschedulable; node.Spec.Unschedulable {
		return Cordon
	}
	return Uncordon
}
