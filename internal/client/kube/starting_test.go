package kube_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/client/kube"
)

func TestAnAPIServerThatHasJustRestartedIsNotTakenForARefusal(t *testing.T) {
	var forbids atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); forbids.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	client, err := kube.NewRenewing(&rest.Config{Host: server.URL}, nil)
	require.NoError(t, err)
	defer client.Close()
	_, err = client.ID(t.Context())
	require.NoError(t, err)

	forbids.Store(true)
	_, err = client.ID(t.Context())
	assert.True(t, kube.Denied(err), "on the same connection: %v", err)

	server.CloseClientConnections()
	_, err = client.ID(t.Context())
	assert.True(t, kube.Transient(err) && !kube.Denied(err), "after a restart: %v", err)
}
