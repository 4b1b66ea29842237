package confighop_test

import (
	"fmt"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/talos/confighop"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func (s site) cordoned(t *testing.T, name string) bool {
	node, err := s.Kube().CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return node.Spec.Unschedulable
}

func (s site) blocks(t *testing.T, hop confighop.Hop, want ...string) {
	t.Helper()
	request, log := runnertest.Request(t, hop)
	_, err := s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "[config-hazard]")
	for _, text := range want {
		assert.Contains(t, log.String(), text)
	}
}

func TestWhatTheClusterStandsOn(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.13.11, kubernetes: v1.36.2, workers: 1, cilium: {version: 1.19.6, values: {k8sServiceHost: localhost, k8sServicePort: 7445}}}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}

	t.Run("the endpoint and KubePrism", func(t *testing.T) {
		s.blocks(t, patch("cp-1", "cluster: {controlPlane: {endpoint: 'https://127.0.0.1:1'}}"),
			"[config-hazard] service account tokens: The API server on cp-1", "[config-hazard] endpoint: The new control plane endpoint of cp-1 is unreachable")
		s.blocks(t, patch("worker", "machine: {features: {kubePrism: {enabled: false}}}"), "KubePrism on worker-1 would leave port 7445", "DaemonSet kube-system/cilium")
		assert.Empty(t, s.Journal.Entries(journal.Try, journal.ApplyConfig))
	})

	t.Run("a variable that was never filled in", func(t *testing.T) {
		hop := patch("worker", "machine: {registries: {config: {registry.example: {auth: {username: me, password: '${PULL_PASSWORD}'}}}}}")
		s.blocks(t, hop, "machine.registries.config.registry.example.auth.password: For worker-1, it holds a placeholder")
		_, err := confighop.Drift(t.Context(), s.session.Session, hop)
		assert.ErrorContains(t, err, "the config for worker-1 has a placeholder")
	})

	t.Run("a sound network is tried, and then booted with the rest", func(t *testing.T) {
		request, log := runnertest.Request(t, patch("worker", header+"BlackholeRouteConfig\nname: 192.0.2.0/24", "machine: {env: {MODE: on}}"))
		_, err := s.session.Apply(t.Context(), request)
		require.NoError(t, err)
		assert.Contains(t, log.String(), "needs a reboot; the change to its network is tried first")
		assert.Len(t, s.Journal.Entries(journal.Try), 1)
		assert.Len(t, s.Journal.Entries(journal.Reboot), 1)
		assert.Contains(t, s.config("worker-1"), "192.0.2.0/24")
		assert.Contains(t, s.config("worker-1"), "MODE")
	})

	t.Run("an endpoint that answered must go on answering", func(t *testing.T) {
		balancer, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		old := regexp.MustCompile(`endpoint: (https://([\d.]+):\d+)`).FindStringSubmatch(s.config("cp-1"))
		require.NotNil(t, old)
		request, _ := runnertest.Request(t, patch("cp-1", fmt.Sprintf(`cluster: {controlPlane: {endpoint: "https://%s"},
  apiServer: {certSANs: [%q], extraArgs: {service-account-issuer: %[3]q, api-audiences: %[3]q}}}`, balancer.Addr(), old[2], old[1])))
		_, err = s.session.Apply(t.Context(), request)
		require.NoError(t, err, "the endpoint may move while the old tokens and names stay valid")

		request, _ = runnertest.Request(t, patch("cp-1", header+"BlackholeRouteConfig\nname: 192.0.2.0/24"))
		request.Policy.Rollout.Timeouts.Node = 10 * time.Second
		tried := s.Journal.Hold(journal.On("cp-1", journal.Try))
		done := s.applyInBackground(t.Context(), request)
		require.NoError(t, held(t, tried, done))
		require.NoError(t, balancer.Close())
		tried.Release()
		require.ErrorContains(t, <-done, "the cluster's endpoint is unreachable")
		assert.NotContains(t, s.config("cp-1"), "192.0.2.0/24")
	})
}
