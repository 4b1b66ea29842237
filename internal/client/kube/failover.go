package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	dialTimeout = 3 * time.Second
	readTimeout = 15 * time.Second
	// writeTimeout leaves room for an admission webhook, which may take 30 seconds to fail.
	writeTimeout = 40 * time.Second
)

// failover dials whichever API server answers. TLS still checks the configured name, so only this cluster's can.
type failover struct {
	configured, port string
	connections      *connrotation.Dialer

	mu sync.Mutex
	// addresses are tried in order; one that fails goes to the back.
	addresses []string
	// answered is the address that last took a connection.
	answered string
	// moved is when that last happened.
	moved time.Time
	// allowed is true once a request has succeeded, and redialled is when a connection was last made after that.
	allowed   bool
	redialled time.Time
}

func newFailover(config *rest.Config) (*failover, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	f := &failover{port: cmp.Or(server.Port(), "443")}
	f.configured = net.JoinHostPort(server.Hostname(), f.port)
	f.addresses, f.answered = []string{f.configured}, f.configured
	f.connections = connrotation.NewDialer(f.dial)
	return f, nil
}

func (f *failover) add(address string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.addresses, address) {
		f.addresses = append(f.addresses, address)
	}
}

func (f *failover) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: readTimeout}
	if address != f.configured {
		// An HTTP proxy.
		return dialer.DialContext(ctx, network, address)
	}
	f.mu.Lock()
	addresses := slices.Clone(f.addresses)
	f.mu.Unlock()

	var firstErr error
	for _, address := range addresses {
		conn, err := dialer.DialContext(ctx, network, address)
		if err == nil {
			f.prefer(address)
			return conn, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

func (f *failover) prefer(address string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.allowed {
		f.redialled = time.Now()
	}
	i := slices.Index(f.addresses, address)
	f.addresses, f.answered = slices.Concat(f.addresses[i:], f.addresses[:i]), address
}

func (f *failover) inUse() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.answered
}

// moveOn gives up the server in use, unless that was done since the failed request began: all the requests on one
// dead connection fail together, and must move on only once.
func (f *failover) moveOn(began time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.moved.After(began) {
		return false
	}
	f.moved = time.Now()
	f.addresses = append(f.addresses[1:], f.addresses[0])
	return true
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

var errStalled = errors.New("the API server did not answer")

var errStarting = errors.New("the API server has just started, and does not know its RBAC rules yet")

// starting tells the refusal of an API server that has just restarted. For a moment that forbids all but system:masters.
func (f *failover) starting(response *http.Response) bool {
	const readsItsRules = 10 * time.Second
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allowed = f.allowed || response.StatusCode == http.StatusOK
	return response.StatusCode == http.StatusForbidden && time.Since(f.redialled) < readsItsRules
}

// watch puts a deadline on each request. rest.Config's own Timeout would also cut off watches and exec streams.
func (f *failover) watch(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Header.Get("Upgrade") != "" {
			return next.RoundTrip(request)
		}
		timeout := writeTimeout
		if request.Method == http.MethodGet {
			timeout = readTimeout
		}
		began := time.Now()
		ctx, cancel := context.WithCancel(request.Context())
		stalled := time.AfterFunc(timeout, cancel)
		response, err := next.RoundTrip(request.WithContext(ctx))
		inTime := stalled.Stop()
		if err == nil && f.starting(response) {
			cancel()
			return nil, errors.Join(errStarting, response.Body.Close())
		} else if err == nil {
			response.Body = cancelOnClose{response.Body, cancel}
			return response, nil
		}
		cancel()

		// A caller's own deadline that cut a long silence short counts as a stall too.
		silent := !inTime || time.Since(began) > dialTimeout
		if (silent || request.Context().Err() == nil) && f.moveOn(began) && silent {
			f.connections.CloseAll()
		}
		if !inTime {
			return nil, fmt.Errorf("%w within %s", errStalled, timeout)
		}
		if errors.Is(err, net.ErrClosed) {
			// Another request found this connection silent, and closed it.
			return nil, errStalled
		}
		return nil, err
	})
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
