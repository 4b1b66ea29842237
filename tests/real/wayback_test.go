package real_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	t.Run("--wipe restores its etcd on an empty partition", func(t *testing.T) {
		folder, isBack := s.backUpAndLose(t)
		s.Run(t, "hop", "restore", folder, "--yes", "--force", "--wipe", "cp-1").Succeeds("cp-1: wiping EPHEMERAL")
		s.Up(t).Succeeds("unchanged")
		isBack()
	})
}
