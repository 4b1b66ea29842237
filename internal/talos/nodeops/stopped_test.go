package nodeops

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestAnAPIServerThatHangsHasNotStopped(t *testing.T) {
	var hangs atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	client, err := kube.New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	client.Core = fake.NewClientset()

	var node cluster.Node
	address, port, err := net.SplitHostPort(server.Listener.Addr().String())
	require.NoError(t, err)
	node.Address, node.ControlPlane = address, true
	node.Runs = map[cluster.Process]cluster.Running{cluster.APIServer: {Args: []string{"--secure-port=" + port}}}
	watch := &ControlPlane{env: plan.Env{Observation: &session.Observation{Session: &session.Session{Kube: client}}}, node: node}

	require.Error(t, watch.Stopped(t.Context(), "new"))
	hangs.Store(true)
	require.Error(t, watch.Stopped(t.Context(), "new"))
	server.Close()
	require.NoError(t, watch.Stopped(t.Context(), "new"))
}
