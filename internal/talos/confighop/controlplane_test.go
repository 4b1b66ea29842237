package confighop_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/confighop"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/runnertest"
)

const (
	// fatalFlag makes an API server wait for an etcd that is not there, and exit. Its pod is Ready meanwhile.
	fatalFlag  = `cluster: {apiServer: {extraArgs: {etcd-servers-overrides: "/events#https://127.0.0.1:2479"}}}`
	deniedFlag = `cluster: {apiServer: {extraArgs: {etcd-servers: "https://127.0.0.1:2479"}}}`
)

func without(flag string) string {
	return "cluster: {apiServer: {extraArgs: {" + flag + ": {$patch: delete}}}}"
}

func TestConfigsThatBreakAControlPlane(t *testing.T) {
	queue.Jump(t)
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.13.9, kubernetes: v1.35.9, controlPlanes: 3, defaults: {platform: container}}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a container is not rebooted", s.containerReboot},
		{"a denied flag is refused", s.denied},
		{"what is not rendered is put back", s.notRendered},
		{"an API server that never serves is put back", s.neverServes},
		{"undoing a failed hop needs no waiver", s.undoWithoutWaiver},
		{"the last API server is not touched", s.lastAPIServer},
		{"an earlier node that fails later is put back", s.failsLater},
		{"a config that is not in effect is not in sync", s.notInEffect},
	} {
		l.Journal.Clear()
		if !t.Run(c.name, c.run) {
			return
		}
	}
}

func (s site) apply(t *testing.T, hop plan.Hop, rollout func(*policy.Rollout)) (string, error) {
	request, log := runnertest.Request(t, hop)
	if rollout != nil {
		rollout(&request.Policy.Rollout)
	}
	_, err := s.session.Apply(t.Context(), request)
	return log.String(), err
}

func (s site) serving() (names []string) {
	for _, node := range s.Nodes() {
		if s.Plane.Front(node.Name()).Running() {
			names = append(names, node.Name())
		}
	}
	return names
}

func (s site) containerReboot(t *testing.T) {
	said, err := s.apply(t, patch("cp-1", "machine: {env: {A: b}}"), nil)
	require.ErrorContains(t, err, "[config-rejected]")
	assert.Contains(t, said, "Talos cannot reboot in a container")
	assert.Empty(t, s.Journal.Entries())
}

func (s site) denied(t *testing.T) {
	for subject, text := range map[string]string{
		"kube-apiserver --etcd-servers": deniedFlag,
		"kube-scheduler --config":       "cluster: {scheduler: {extraArgs: {config: /etc/own.yaml}}}",
		"kubelet --cert-dir":            "machine: {kubelet: {extraArgs: {cert-dir: /var/own}}}",
		"etcd --listen-client-urls":     "cluster: {etcd: {extraArgs: {listen-client-urls: 'https://0.0.0.0:2379'}}}",
	} {
		said, err := s.apply(t, patch("controlplane", text), nil)
		require.ErrorContains(t, err, "[config-rejected]")
		assert.Contains(t, said, "refuse  [config-rejected] "+subject+": Talos sets this flag itself.")
	}
	assert.Empty(t, s.Journal.Entries())
}

// notRendered has a catalog that lacks the flag, as it would lack one that a later Talos denies.
func (s site) notRendered(t *testing.T) {
	settings := runnertest.Settings(t, s.Lab)
	settings.CatalogFile = filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(settings.CatalogFile, []byte("deniedFlags: {kube-apiserver: {etcd-servers: null}}"), 0o600))
	s.session = runnertest.Connect(t, settings)

	_, err := s.apply(t, patch("controlplane", deniedFlag), nil)
	require.ErrorContains(t, err, "Talos has not rendered its --etcd-servers for kube-apiserver\nhop rolled it back, and it is healthy again")
	s.requireOneNodePutBack(t)
}

func (s site) requireOneNodePutBack(t *testing.T) {
	t.Helper()
	applied := s.Journal.Nodes(journal.ApplyConfig)
	require.Len(t, applied, 2)
	require.Equal(t, applied[0], applied[1])
	require.NotContains(t, s.config(applied[0]), ":2479")
	require.Len(t, s.serving(), 3)
}

func (s site) neverServes(t *testing.T) {
	_, err := s.apply(t, patch("controlplane", fatalFlag), nil)
	// The message gives the kubelet's count, which may have risen again between two polls.
	require.Regexp(t, `its kube-apiserver has exited [3-9] times`, err)
	assert.Regexp(t, "it is healthy again .*\nThe logs .*\nNo node has the change.", err)
	s.requireOneNodePutBack(t)
}

func (s site) undoWithoutWaiver(t *testing.T) {
	_, err := s.apply(t, patch("cp-2", fatalFlag), func(r *policy.Rollout) { r.OnFailure = policy.Stop })
	require.ErrorContains(t, err, "The change is on cp-2.")
	require.Equal(t, []string{"cp-1", "cp-3"}, s.serving())

	_, err = s.apply(t, patch("cp-2", without("etcd-servers-overrides")), nil)
	require.NoError(t, err)
	assert.Len(t, s.serving(), 3)
}

func (s site) lastAPIServer(t *testing.T) {
	request, _ := runnertest.Request(t, patch("cp-1", "cluster: {apiServer: {extraArgs: {event-ttl: 2h}}}"))
	for _, node := range []string{"cp-2", "cp-3"} {
		s.Plane.Front(node).Stop()
		defer s.Plane.Front(node).Start()
	}
	_, err := s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "[node-unhealthy]")

	request.Policy.Waivers = []policy.Waiver{{Guard: "node-unhealthy", Component: "machine-config", Target: s.target(t, request), Reason: "known"}}
	request.Policy.Rollout.Timeouts.Gate = 2 * time.Second
	_, err = s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "no API server but that of cp-1 is serving")
	assert.Empty(t, s.Journal.Entries(journal.ApplyConfig))
}

func (s site) target(t *testing.T, request runner.Request) string {
	request, log := runnertest.Request(t, request.Hop)
	_, _ = s.session.Preview(t.Context(), request)
	return headline.FindStringSubmatch(log.String())[1]
}

var headline = regexp.MustCompile(`Machine config mc-\w+ -> (mc-\w+)`)

func (s site) failsLater(t *testing.T) {
	request, _ := runnertest.Request(t, confighop.Hop{Patches: []string{"cluster: {apiServer: {extraArgs: {event-ttl: 3h}}}"}})
	request.Policy.Rollout.Timeouts.Gate = 2 * time.Second
	applies := 0
	second := s.Journal.Hold(func(e journal.Entry) bool {
		if e.Event == journal.ApplyConfig {
			applies++
		}
		return e.Event == journal.ApplyConfig && applies == 2
	})
	done := s.applyInBackground(t.Context(), request)
	require.NoError(t, held(t, second, done))
	order := s.Journal.Nodes(journal.ApplyConfig)
	s.Plane.Front(order[0]).Stop()
	second.Release()

	err := <-done
	require.ErrorContains(t, err, order[0]+" is not healthy with its new config: its kube-apiserver does not answer\nhop rolled it back")
	assert.ErrorContains(t, err, "The change is on "+order[1]+".")
	assert.Equal(t, []string{order[0], order[1], order[0]}, s.Journal.Nodes(journal.ApplyConfig))
	assert.Len(t, s.serving(), 3)
}

// notInEffect is a cluster that was given a denied flag by other means.
func (s site) notInEffect(t *testing.T) {
	require.NoError(t, s.Node("cp-3").PatchConfig(deniedFlag))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		drift, err := confighop.Drift(t.Context(), s.session.Session, patch("cp-3", deniedFlag))
		require.NoError(c, err)
		assert.False(c, drift[2].InSync())
		assert.Contains(c, drift[2].String(), "has a config that is not in effect")
	}, 5*time.Second, 50*time.Millisecond)

	said, err := s.apply(t, kubehop.Hop{Target: version.MustParse("v1.36.5")}, nil)
	require.ErrorContains(t, err, "[node-unhealthy]")
	assert.Contains(t, said, "cp-3: Its machine config is not in effect")
}
