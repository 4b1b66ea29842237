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
type renewal struct {
	issue Issuer
	// hangUp ends the connections that were made with an earlier certificate.
	hangUp func()

	mu        sync.Mutex
	current   tls.Certificate
	cert, key []byte
	// lapses is when the first certificate that an open connection may have runs out.
	lapses time.Time
}

// renewEarly allows for a node's clock that is ahead.
const renewEarly = time.Minute

func (r *renewal) take(config *rest.Config) error {
	fresh, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if err != nil {
		return err
	}
	r.current, r.cert, r.key = fresh, config.CertData, config.KeyData
	if r.lapses.IsZero() {
		r.lapses = fresh.Leaf.NotAfter
	}
	return nil
}

// pem is for a client of its own. The shared one keeps it fresh, as a hop renews its lock every few seconds.
func (r *renewal) pem() (cert, key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cert, r.key
}

func (r *renewal) certificate(ctx context.Context) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Until(r.current.Leaf.NotAfter) < renewEarly {
		if err := r.renew(ctx); err != nil && time.Now().After(r.current.Leaf.NotAfter) {
			return nil, fmt.Errorf("the kubeconfig has expired, and Talos gave no new one: %w", err)
		}
	}
	return new(r.current), nil
}

func (r *renewal) renew(ctx context.Context) error {
	issued, err := r.issue(ctx)
	if err != nil {
		return err
	}
	config, err := ParseConfig(issued)
	if err != nil {
		return err
	}
	return r.take(config)
}

// dropLapsed matters because the API server checks a connection's certificate again with each request.
func (r *renewal) dropLapsed(ctx context.Context) error {
	r.mu.Lock()
	due := time.Until(r.lapses) < min(renewEarly, r.current.Leaf.NotAfter.Sub(r.current.Leaf.NotBefore)/4)
	r.mu.Unlock()
	if !due {
		return nil
	}
	fresh, err := r.certificate(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if fresh.Leaf.NotAfter.After(r.lapses) {
		r.lapses = fresh.Leaf.NotAfter
		r.hangUp()
	}
	return nil
}

// wrap must be the innermost wrapper of a transport.
func (r *renewal) wrap(next http.RoundTripper) http.RoundTripper {
	if config, _ := utilnet.TLSClientConfig(next); config != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return r.certificate(request.Context())
		}
	}
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if err := r.dropLapsed(request.Context()); err != nil {
			return nil, err
		}
		return next.RoundTrip(request)
	})
}
