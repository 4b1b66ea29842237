package real_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

func TestWaysBackOnThreeControlPlanes(t *testing.T) {
	s := start(t, containers+"controlPlanes: 3\nworkers: 1", "{}")
	t.Run("a firewall that shuts hop out is undone", func(t *testing.T) {
		s.cutOff(t, "{apiVersion: v1alpha1, kind: NetworkDefaultActionConfig, ingress: block}",
			"{apiVersion: v1alpha1, kind: NetworkRuleConfig, name: api, portSelector: {ports: [50000], protocol: tcp}, ingress: [{subnet: 192.0.2.0/24}]}")
	})
	t.Run("a route that cuts every connection is undone", func(t *testing.T) {
		s.cutOff(t, "{apiVersion: v1alpha1, kind: BlackholeRouteConfig, name: 10.5.0.0/24}")
	})
	t.Run("a restore brings back a deleted Secret", s.restoreContainers)
}

func (s site) cutOff(t *testing.T, patches ...string) {
	worker := s.nodes[len(s.nodes)-1]
	s.Set(t, "machineConfigNodePatches", map[string][]string{worker.Name: patches})
	s.Up(t).Fails("it takes no new connection", "Talos took it back, and it is healthy again")
	assert.NotRegexp(t, `(?m)^\s+kind: (NetworkRule|BlackholeRoute)Config`, s.talosctl(t, worker, "--endpoints", worker.Address, "get", "machineconfig", "--output=yaml"))
	s.Set(t, "machineConfigNodePatches", map[string][]string{worker.Name: {"machine: {nodeLabels: {tried: kept}}"}})
	s.Up(t).Succeeds()
	s.Run(t, "hop", "drift").Succeeds("in sync")
}

// backUpAndLose takes a backup, and then deletes a Secret that is in it. The result asserts that the Secret is back.
func (s site) backUpAndLose(t *testing.T) (folder string, isBack func()) {
	s.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=word=open")
	folder = strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	s.kubectl(t, "delete", "secret", "kept")
	return folder, func() {
		assert.Equal(t, "open", s.kubectl(t, "get", "secret", "kept", "--output=go-template={{.data.word | base64decode}}"))
		s.Preview(t, "--expect-no-changes").Succeeds()
	}
}

func (s site) restoreContainers(t *testing.T) {
	folder, isBack := s.backUpAndLose(t)
	for _, node := range []lab.Member{s.nodes[1], s.nodes[3]} {
		s.talosctl(t, node, "patch", "machineconfig", "--mode=no-reboot", "--patch", "machine: {nodeLabels: {since: then}}")
	}
	s.Run(t, "hop", "restore", folder, "--yes").Fails("etcd has a quorum")

	for _, node := range s.controlPlanes[1:] {
		require.NoError(t, s.StopNode(node.Name))
		require.NoError(t, s.EraseEtcd(node.Name))
	}
	s.Run(t, "hop", "drift").Fails("etcd has lost its quorum", "hop restore "+folder)
	for _, node := range s.controlPlanes[1:] {
		require.NoError(t, s.StartNode(node.Name))
	}
	for _, node := range s.controlPlanes[1:] {
		require.Eventually(t, func() bool {
			return strings.Contains(s.Run(t, "talosctl", "--nodes", node.Address, "service", "etcd").Stdout, "Preparing")
		}, 5*time.Minute, 5*time.Second)
	}

	run := s.Background(t, "hop", "restore", folder, "--yes")
	run.WaitFor(t, "empty the folder lib/etcd")
	for _, node := range s.controlPlanes {
		require.NoError(t, s.StopNode(node.Name))
		require.NoError(t, s.EraseEtcd(node.Name))
	}
	for _, node := range s.controlPlanes {
		require.NoError(t, s.StartNode(node.Name))
	}
	run.Wait(t).Succeeds("Saved the present data, from cp-1", "etcd is healthy on cp-1, cp-2, cp-3")
	isBack()
}

func TestWaysBackFromATrial(t *testing.T) {
	t.Run("one control plane", func(t *testing.T) { start(t, containers, "{}").trials(t) })
	t.Run("three control planes", func(t *testing.T) {
		s := start(t, containers+"controlPlanes: 3", "{}")
		s.probe(t)
		s.trials(t)
	})
}

func (s site) trials(t *testing.T) {
	open := func(t *testing.T) {
		s.SetYAML(t, "{kubeVersion: v1.34.3, kubeTrial: true}")
		s.Up(t).Succeeds("kube-scheduler on cp-1 runs v1.34.3 as 1.33", "is on trial")
		assert.Regexp(t, `(?s)"emulationMinor": "33".*"gitVersion": "v1.34.3"`, s.kubectl(t, "get", "--raw=/version"))
		s.Preview(t, "--expect-no-changes").Succeeds("is on trial")
	}
	inTurn(t,
		step{"a trial is taken back", func(t *testing.T) {
			open(t)
			s.kubectl(t, "create", "configmap", "on-trial")
			s.Set(t, "kubeVersion", "v1.33.4")
			s.Up(t).Succeeds("Kubernetes v1.34.3 -> v1.33.4 is done")
			assert.Contains(t, s.kubectl(t, "get", "--raw=/version"), `"gitVersion": "v1.33.4"`)
			s.kubectl(t, "get", "configmap", "on-trial")
		}},
		step{"another is made final", func(t *testing.T) {
			open(t)
			s.Set(t, "kubeTrial", false)
			s.kubernetesHop(t)
			assert.Contains(t, s.kubectl(t, "get", "--raw=/version"), `"emulationMinor": "34"`)
		}})
}

func pinEtcd(version string) string {
	return "cluster: {etcd: {image: 'registry.k8s.io/etcd:" + version + "'}}"
}

// lean is a control plane that an emulated machine can carry. A whole one takes all of its time, and keeps losing its leases.
const lean = `
machine: {install: {extraKernelArgs: [tsc=reliable]}}
cluster:
  proxy: {disabled: true}
  apiServer:
    auditPolicy: {rules: [{level: None}]}
    extraArgs: {enable-priority-and-fairness: "false", watch-cache: "false", etcd-count-metric-poll-period: "0"}
  scheduler: {extraArgs: {leader-elect: "false"}}
  controllerManager:
    extraArgs:
      leader-elect: "false"
      controllers: -garbagecollector,-resourcequota,-horizontalpodautoscaling,-cronjob,-job,-statefulset,-replicationcontroller,-disruption,-attachdetach,-persistentvolume-binder,-persistentvolume-expander,-endpointslicemirroring,-namespace,-deployment,-replicaset,-daemonset
`

func TestWaysBackOnAMachine(t *testing.T) {
	s := start(t, fmt.Sprintf("talos: v1.13.9\nkubernetes: v1.34.3\nnodes: {cp-1: {vm: true, configPatches: [%q, %q]}}", lean, pinEtcd(image.OlderEtcd)), "{}")
	t.Run("an etcd minor is crossed and taken back", func(t *testing.T) {
		s.Set(t, "machineConfigPatches", []string{pinEtcd(image.Etcd)})
		s.Up(t).Succeeds("etcd 3.5 -> 3.6", "is done")
		require.Contains(t, s.talosctl(t, s.nodes[0], "etcd", "status"), "3.6.0")
		s.kubectl(t, "create", "configmap", "written-later")

		s.Set(t, "machineConfigPatches", []string{pinEtcd(image.OlderEtcd)})
		s.Up(t).Succeeds("downgraded from 3.6 to 3.5", "is done")
		assert.Contains(t, s.talosctl(t, s.nodes[0], "etcd", "status"), image.OlderEtcd[1:])
		s.kubectl(t, "get", "configmap", "written-later")
	})
	t.Run("hop wipes and restores its etcd", func(t *testing.T) {
		folder, isBack := s.backUpAndLose(t)
		s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("cp-1: wiping EPHEMERAL", "it has no local volume")
		s.Up(t).Succeeds("unchanged")
		isBack()
	})
}
