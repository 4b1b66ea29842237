package kube_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/cert"

	"github.com/hop-cluster/hop/internal/client/kube"
)

// kubeconfig has a certificate that is an hour old, and whose name starts with user.
func kubeconfig(t *testing.T, server, user string, left time.Duration) []byte {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: user, MaxAge: time.Hour + left})
	require.NoError(t, err)
	text, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{"lab": {Server: server, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*api.AuthInfo{user: {ClientCertificateData: certificate, ClientKeyData: key}},
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: user}},
		CurrentContext: "lab",
	})
	require.NoError(t, err)
	return text
}

func TestANewCertificateFailsNoRequest(t *testing.T) {
	arrived, released := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-released
		}
		_, _ = fmt.Fprintf(w, "%q %q", r.TLS.PeerCertificates[0].DNSNames[0], r.Header.Get("Upgrade"))
	}))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	defer release()

	second := kubeconfig(t, server.URL, "second", time.Hour)
	config, err := kube.ParseConfig(kubeconfig(t, server.URL, "first", 55*time.Second))
	require.NoError(t, err)
	var talosAnswers atomic.Bool
	client, err := kube.NewRenewing(config, func(context.Context) ([]byte, error) {
		if !talosAnswers.Load() {
			return nil, errors.New("the node is rebooting")
		}
		return second, nil
	})
	require.NoError(t, err)
	defer client.Close()

	var write sync.WaitGroup
	write.Go(func() {
		seen, err := client.Discovery.RESTClient().Post().AbsPath("/slow").DoRaw(t.Context())
		assert.NoError(t, err, "a write that was under way")
		assert.Equal(t, `"first" ""`, string(seen))
	})
	<-arrived
	talosAnswers.Store(true)
	seen, err := client.Discovery.RESTClient().Get().AbsPath("/").DoRaw(t.Context())
	release()
	write.Wait()
	require.NoError(t, err)
	assert.Equal(t, `"second" ""`, string(seen))

	exec, _, err := spdy.RoundTripperFor(client.Config)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
	require.NoError(t, err)
	response, err := exec.RoundTrip(request)
	require.NoError(t, err)
	seen, err = io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	assert.Equal(t, `"second" "SPDY/3.1"`, string(seen))
}
