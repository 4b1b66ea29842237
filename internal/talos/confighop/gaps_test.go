package confighop_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestWhatTalosTakesWithoutAWord(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.14.2, kubernetes: v1.36.2, workers: 2, defaults: {extensions: [iscsi-tools]}, timings: {boot: 200ms}}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}

	t.Run("files that fail every boot", func(t *testing.T) {
		request, log := runnertest.Request(t, patch("worker", `machine: {files: [{op: create, path: /etc/shop.conf},
			{op: append, path: /var/missing}, {op: overwrite, path: /etc/os-release}]}`))
		_, err := s.session.Apply(t.Context(), request)
		require.ErrorContains(t, err, "[config-hazard]")
		onBoth := map[string]string{"worker-1": ": On worker-1, worker-2", "worker-2": ": On worker-2, worker-1"}[canary(t, log)]
		require.NotEmpty(t, onBoth)
		assert.Contains(t, log.String(), "machine.files[/etc/shop.conf]"+onBoth)
		assert.Contains(t, log.String(), "machine.files[/var/missing]"+onBoth)
		assert.NotContains(t, log.String(), "machine.files[/etc/os-release]: On")
	})

	t.Run("a broken container runtime stops at the first node", func(t *testing.T) {
		request, log := runnertest.Request(t, patch("worker", header+`CRICustomizationConfig
name: gpu
content: |
  [plugins."io.containerd.cri.v1.runtime".containerd]
  default_runtime_name = "nvidia"`))
		request.Policy.Rollout.Timeouts.Node = 6 * time.Second
		_, err := s.session.Apply(t.Context(), request)
		require.ErrorContains(t, err, "its container runtime does not work")
		first := canary(t, log)
		assert.Equal(t, []string{first, first}, s.Journal.Nodes(journal.ApplyConfig))
	})

	t.Run("etcd gets its settings through a reboot", func(t *testing.T) {
		hop := patch("controlplane", "cluster: {etcd: {extraArgs: {quota-backend-bytes: '4294967296'}}}")
		request, _ := runnertest.Request(t, hop)
		_, err := s.session.Apply(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []string{"cp-1"}, s.Journal.Nodes(journal.Reboot))
	})
}

func TestASessionOutlastsItsKubeconfig(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, `{talos: v1.13.5, kubernetes: v1.35.2, configPatches: ["cluster: {adminKubeconfig: {certLifetime: 6s}}"]}`)
	session := runnertest.Connect(t, runnertest.Settings(t, l))
	for range 2 {
		time.Sleep(7 * time.Second)
		_, err := session.Kube.Core.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
	}
}

func TestARebootThatCannotBeSentNamesItsNode(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.13.11, kubernetes: v1.36.2, workers: 1}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}
	defer s.Plane.Intercept(func(w plane.Write, next func() int) {
		if next(); strings.HasSuffix(w.Path, "/hop-status") && len(s.Journal.Entries(journal.ApplyConfig)) > 0 {
			s.Node("worker-1").SetFaults(scenario.ConnectionsDrop)
		}
	})()
	request, _ := runnertest.Request(t, patch("worker-1", "machine: {env: {A: b}}"))
	_, err := s.session.Apply(t.Context(), request)
	assert.ErrorContains(t, err, "stopped: rebooting worker-1, which has a config staged for its next boot")
}
