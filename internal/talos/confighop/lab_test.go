package confighop_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/confighop"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/workloads"
	"github.com/hop-cluster/hop/tests/runnertest"
)

const header = "apiVersion: v1alpha1\nkind: "

type site struct {
	*lab.Lab
	session *runner.Runner
}

func patch(nodes string, patches ...string) confighop.Hop {
	return confighop.Hop{NodePatches: map[string][]string{nodes: patches}}
}

func (s site) config(node string) string { return string(s.Node(node).State().Config) }

// canary is the worker that a hop began with. That is the one with the fewest pods, and the scheduler places CoreDNS
// differently from one lab to the next.
func canary(t *testing.T, log *runnertest.Log) string {
	t.Helper()
	order := regexp.MustCompile(`order +(worker-\d+)`).FindStringSubmatch(log.String())
	require.NotNil(t, order, "the plan has no order of workers")
	return order[1]
}

// The cases share one lab, whose configs are Talos 1.14's documents. Each leaves it healthy.
func TestOnTalos114(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.14.2, kubernetes: v1.36.2, workers: 2, cilium: {version: 1.20.3}, timings: {boot: 200ms}}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a component that the change breaks is put back", s.componentFails},
		{"a node that fails its check after the reboot is put back", s.nodeFails},
		{"someone else's change is not overwritten", s.othersChanges},
		{"an interrupted hop is taken back or finished", s.interrupted},
		{"hazards", s.hazards},
	} {
		l.Journal.Clear()
		if !t.Run(c.name, c.run) {
			return
		}
	}
}

func (s site) componentFails(t *testing.T) {
	before := s.config("cp-1")
	s.Node("cp-1").SetFaults(scenario.ComponentFails("kube-scheduler"))
	defer s.Node("cp-1").SetFaults()
	hop := patch("controlplane", header+"KubeSchedulerConfig\nimage: mirror.example/kube-scheduler:v1.30.0")
	hop.Patches = []string{header + "SysctlConfig\nparams: {vm.swappiness: '1'}"}
	request, log := runnertest.Request(t, hop)
	// The crashes end the first wait. The timeout has to cover the rollback on a busy machine.
	request.Policy.Rollout.Timeouts.Node = 20 * time.Second

	_, err := s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "cp-1 is not healthy with its new config")
	assert.ErrorContains(t, err, "hop rolled it back, and it is healthy again")
	assert.Contains(t, log.String(), "~ KubeSchedulerConfig.image: registry.k8s.io/kube-scheduler:v1.36.2 -> mirror.example/kube-scheduler:v1.36.2")
	assert.Equal(t, before, s.config("cp-1"))
	assert.Equal(t, []string{"cp-1", "cp-1"}, s.Journal.Nodes(journal.ApplyConfig), "no other node gets the change")
}

func (s site) nodeFails(t *testing.T) {
	const path = "/var/run/healthy"
	for _, node := range []string{"cp-1", "worker-1", "worker-2"} {
		s.Node(node).SetFile(path, "yes")
	}
	before := s.config("worker-1")
	request, log := runnertest.Request(t, patch("worker-1", "machine: {env: {MODE: broken}}"))
	request.Policy.Checks = []policy.Check{{Name: "marker", Timeout: time.Minute, NodeFile: &policy.NodeFileCheck{Path: path}}}

	first := s.Journal.Hold(journal.On("worker-1", journal.Reboot))
	done := s.applyInBackground(t.Context(), request)
	require.NoError(t, held(t, first, done))
	s.Node("worker-1").RemoveFile(path)
	second := s.Journal.Hold(journal.On("worker-1", journal.ApplyConfig))
	first.Release()
	require.NoError(t, held(t, second, done))
	s.Node("worker-1").SetFile(path, "yes")
	second.Release()

	require.ErrorContains(t, <-done, "hop rolled it back")
	assert.Contains(t, log.String(), "worker-1: needs a reboot", "though a 1.14 node does not say so")
	assert.Equal(t, before, s.config("worker-1"))
	assert.Equal(t, []string{"worker-1", "worker-1"}, s.Journal.Nodes(journal.Reboot))
}

func (s site) applyInBackground(ctx context.Context, request runner.Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.session.Apply(ctx, request)
		done <- err
	}()
	return done
}

// held waits until the run has reached a hold, and says so if the run ended first.
func held(t *testing.T, hold *journal.Hold, done <-chan error) error {
	t.Cleanup(hold.Release)
	reached := make(chan error, 1)
	go func() {
		_, err := hold.Wait(t.Context())
		reached <- err
	}()
	select {
	case err := <-reached:
		return err
	case err := <-done:
		t.Fatalf("the run ended early: %v", err)
		return nil
	}
}

func (s site) othersChanges(t *testing.T) {
	const label = header + "KubeNodeConfig\nlabels: {tier: one}"
	hop := patch("worker", label)
	request, log := runnertest.Request(t, hop)

	node := s.Node("worker-2")
	live := node.State().Config
	staged := string(live) + "---\n" + header + "EnvironmentConfig\nvariables: {A: b}\n"
	require.NoError(t, runnertest.ByHand(t, s.Lab).ApplyConfig(t.Context(), node.Address(), []byte(staged), talos.Staged))
	_, err := s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "[config-dropped]")
	assert.Contains(t, log.String(), "worker-2: Someone staged a config for its next boot")
	assert.Equal(t, staged, string(node.State().StoredConfig))

	drift, err := confighop.Drift(t.Context(), s.session.Session, confighop.Hop{Configs: map[string]string{"worker-2": string(live), "cp-1": s.config("cp-1")}})
	require.NoError(t, err)
	assert.Equal(t, "cp-1: in sync (Talos v1.14.2, Kubernetes v1.36.2, no extensions)", drift[0].String())
	assert.Equal(t, []bool{true, true, false}, []bool{drift[0].InSync(), drift[1].InSync(), drift[2].InSync()})
	require.NoError(t, runnertest.ByHand(t, s.Lab).ApplyConfig(t.Context(), node.Address(), live, talos.NoReboot))

	// The plan has been judged by the time of the backup.
	backup := s.Journal.Hold(journal.On("cp-1", journal.Snapshot))
	request.Hop = patch("worker-2", label)
	done := s.applyInBackground(t.Context(), request)
	require.NoError(t, held(t, backup, done))
	require.NoError(t, node.PatchConfig(header+"KubeNodeConfig\nlabels: {by: hand}"))
	backup.Release()
	require.ErrorContains(t, <-done, "worker-2 was changed by someone else while this hop ran")
	assert.Contains(t, s.config("worker-2"), "by: hand")
}

func (s site) interrupted(t *testing.T) {
	node := s.Node("worker-1")
	file := patch("worker-1", "machine: {files: [{path: /var/a, op: create, permissions: 0o644, content: marker}]}")
	stopOnceStaged := func() {
		request, _ := runnertest.Request(t, file)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		staging := s.Journal.Hold(journal.On("worker-1", journal.ApplyConfig))
		done := s.applyInBackground(ctx, request)
		require.NoError(t, held(t, staging, done))
		interrupt()
		require.ErrorContains(t, <-done, "interrupted")
		staging.Release()
		require.Eventually(t, func() bool { return strings.Contains(string(node.State().StoredConfig), "/var/a") }, time.Minute, 20*time.Millisecond)
	}

	stopOnceStaged()
	request, log := runnertest.Request(t, confighop.Hop{})
	_, err := s.session.Apply(t.Context(), request)
	require.NoError(t, err)
	assert.Contains(t, log.String(), "takes back the config that the last run staged")
	assert.NotContains(t, string(node.State().StoredConfig), "/var/a")
	assert.Empty(t, s.Journal.Nodes(journal.Reboot))

	stopOnceStaged()
	request, _ = runnertest.Request(t, file)
	outcome, err := s.session.Apply(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "in sync", outcome.Nodes["worker-1"])
	assert.Contains(t, s.config("worker-1"), "/var/a")
	assert.Equal(t, []string{"worker-1"}, s.Journal.Nodes(journal.Reboot))
}

const dnsPolicy = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumnetworkpolicies.cilium.io}
spec:
  group: cilium.io
  scope: Namespaced
  names: {kind: CiliumNetworkPolicy, plural: ciliumnetworkpolicies}
  versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: egress, namespace: default}
spec: {endpointSelector: {}, egress: [{toPorts: [{rules: {dns: [{matchPattern: "*"}]}}]}]}
`

func (s site) hazards(t *testing.T) {
	longhorn, err := workloads.Manifest(workloads.Longhorn{})
	require.NoError(t, err)
	require.NoError(t, s.Plane.Apply(t.Context(), append(longhorn, "\n---"+dnsPolicy...)))
	require.NoError(t, s.Node("worker-1").PatchConfig(header+"SecurityProfileConfig\nworkloadIsolation: false"))

	request, log := runnertest.Request(t, patch("worker-1",
		header+"SecurityProfileConfig\nworkloadIsolation: true", header+"SysctlConfig\nparams: {net.ipv4.conf.all.src_valid_mark: '1'}"))
	_, err = s.session.Preview(t.Context(), request)
	require.ErrorContains(t, err, "[config-hazard]")
	assert.Contains(t, log.String(), "block   [config-hazard] SecurityProfileConfig.workloadIsolation")
	assert.Contains(t, log.String(), "block   [config-hazard] net.ipv4.conf.all.src_valid_mark")
	assert.Contains(t, log.String(), "under a Cilium DNS policy: default/egress.")
}
