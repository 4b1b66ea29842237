package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// Issuer gives a fresh kubeconfig.
type Issuer func(context.Context) ([]byte, error)

// renewal keeps a client certificate valid through a hop that outlasts cluster.adminKubeconfig.certLifetime.
//
// The API server checks a connection's certificate again with each request, so each certificate gets connections of its
// own. The earlier ones are left to go idle: closing them would fail the requests that are on them.
type renewal struct {
	issue Issuer
	// base says how to connect, and wraps nothing.
	base *rest.Config

	mu        sync.Mutex
	current   credential
	cert, key []byte
}

type credential struct {
	tls.Certificate
	// connections is nil for the first certificate, which uses those that client-go made for it.
	connections http.RoundTripper
}

// renewEarly allows for a node's clock that is ahead.
const renewEarly = time.Minute

func (r *renewal) take(config *rest.Config, connections http.RoundTripper) error {
	fresh, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if err != nil {
		return err
	}
	if r.current.Leaf == nil || fresh.Leaf.NotAfter.After(r.current.Leaf.NotAfter) {
		r.current, r.cert, r.key = credential{fresh, connections}, config.CertData, config.KeyData
	}
	return nil
}

// pem is for a client of its own. The shared one keeps it fresh, as a hop renews its lock every few seconds.
func (r *renewal) pem() (cert, key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cert, r.key
}

func (r *renewal) valid(ctx context.Context) (credential, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if leaf := r.current.Leaf; time.Until(leaf.NotAfter) < min(renewEarly, leaf.NotAfter.Sub(leaf.NotBefore)/4) {
		if err := r.renew(ctx); err != nil && time.Now().After(leaf.NotAfter) {
			return credential{}, fmt.Errorf("the kubeconfig has expired, and Talos gave no new one: %w", err)
		}
	}
	return r.current, nil
}

func (r *renewal) renew(ctx context.Context) error {
	issued, err := r.issue(ctx)
	if err != nil {
		return err
	}
	fresh, err := ParseConfig(issued)
	if err != nil {
		return err
	}
	config := rest.CopyConfig(r.base)
	config.CertData, config.KeyData = fresh.CertData, fresh.KeyData
	connections, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	return r.take(config, connections)
}

// wrap must be the innermost wrapper of a transport.
func (r *renewal) wrap(next http.RoundTripper) http.RoundTripper {
	// A stream, such as an exec, dials a connection of its own.
	if _, stream := next.(utilnet.Dialer); stream {
		if config, _ := utilnet.TLSClientConfig(next); config != nil {
			config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
				current, err := r.valid(request.Context())
				return &current.Certificate, err
			}
		}
		return next
	}
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		current, err := r.valid(request.Context())
		if err != nil {
			return nil, err
		}
		if current.connections == nil {
			return next.RoundTrip(request)
		}
		return current.connections.RoundTrip(request)
	})
}
