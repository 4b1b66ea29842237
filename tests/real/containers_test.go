package real_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/charts"
)

const containers = "talos: v1.13.9\nkubernetes: v1.33.4\n"

func TestOneControlPlane(t *testing.T) {
	s := start(t, containers, "{}")
	inTurn(t,
		step{"a container is refused what it cannot do", s.containerRefusals},
		step{"the commands", s.commands},
		step{"from an empty folder to a hop", s.firstHop},
		step{"a hop without Pulumi, and a look without the keys", s.withoutPulumi},
		step{"patches as people write them", s.loosePatches},
		step{"a Kubernetes minor hop, which outlasts its kubeconfig", s.kubernetesHop},
	)
}

func TestThreeControlPlanes(t *testing.T) {
	s := start(t, containers+"controlPlanes: 3\nworkers: 1", "{}")
	t.Run("a chart hop", s.chartHop)
	t.Run("a config hop", s.configHop)
	t.Run("a denied flag is refused", s.deniedFlag)
	t.Run("a config that cannot be rendered is undone", s.unrenderedConfig)
	t.Run("a config that kills the API server is undone", s.fatalConfig)
	t.Run("a Kubernetes minor hop", func(t *testing.T) {
		fewest := s.probe(t)
		s.kubernetesHop(t)
		assert.Less(t, fewest(), 3, "the prober must have seen the restarts")
	})
}

func (s site) containerRefusals(t *testing.T) {
	s.Set(t, "talosVersion", "v1.13.11")
	s.Preview(t).Fails("[installer-mismatch]", "It runs in a container")
	s.SetYAML(t, `{talosVersion: v1.13.9, machineConfigPatches: ["machine: {env: {A: b}}"]}`)
	s.Preview(t).Fails("[config-rejected]", "cannot reboot in a container")
	s.Set(t, "machineConfigPatches", nil)
}

func (s site) commands(t *testing.T) {
	s.Run(t, "hop", "init", "--force").Succeeds("v1.13.9", "v1.33.4")
	s.Run(t, "hop", "route", "--kubernetes", "v1.34.3").Succeeds("v1.34.3")
	s.Run(t, "hop", "drift", "--versions").Succeeds(s.nodes[0].Name)
	backup := strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	s.Run(t, "hop", "backup", "--verify", backup).Succeeds("It is whole")
	s.Refresh(t).Succeeds().HasNoWarning()
}

func (s site) firstHop(t *testing.T) {
	own, _ := s.Newcomer(t, filepath.Join(s.Workspace.Root, "bin", "hop"))
	own.LogIn(t)
	own.Run(t, "hop", "init").Succeeds("v1.13.9", "v1.33.4")
	own.Preview(t).Succeeds("nothing to change in the cluster")
	own.SetYAML(t, "machineConfigPatches: ['machine: {nodeLabels: {first: hop}}']")
	own.Up(t).Succeeds("is done")
	assert.Eventually(t, func() bool { return s.kubectl(t, "get", "nodes", "--selector=first=hop", "--output=name") != "" }, time.Minute, time.Second)
	s.Run(t, "hop", "status").Succeeds("idle")
	assert.Contains(t, s.kubectl(t, "get", "events", "--all-namespaces"), "Machine config")
}

func (s site) withoutPulumi(t *testing.T) {
	p := s.NewProject(t)
	p.SetYAML(t, "machineConfigPatches: [{machine: {nodeLabels: {second: hop}}}]")
	p.Up(t).Succeeds("Cluster lab", "is done")
	assert.Eventually(t, func() bool { return s.kubectl(t, "get", "nodes", "--selector=second=hop", "--output=name") != "" }, time.Minute, time.Second)

	reader := s.Reader(t)
	p.Run(t, "hop", append([]string{"check"}, reader...)...).Succeeds("Healthy: etcd, nodes, workloads", "Not read: machine configs", "Not read: Secrets", "v1.13.9")
	p.Run(t, "hop", append([]string{"status"}, reader...)...).Succeeds("Cluster lab\nidle", "unread  machine configs")
	assert.Equal(t, 2, strings.Count(p.Run(t, "hop", append([]string{"history"}, reader...)...).Succeeds().Stdout, "completed"))
}

// loosePatches leaves the node issuing kubeconfigs that last a minute.
func (s site) loosePatches(t *testing.T) {
	const loose = `{cluster: {adminKubeconfig: {certLifetime: 60s}}, machine: {network: {extraHostEntries: [{ip: 10.9.9.9, aliases: [nas]}]}}}`
	s.talosctl(t, s.nodes[0], "patch", "machineconfig", "--mode=no-reboot", "--patch", loose)
	s.Set(t, "machineConfigPatches", []string{loose})
	s.Run(t, "hop", "drift").Succeeds("in sync")

	s.Set(t, "machineConfigPatches", []string{"machine: {nodeLabels: {a: 1.30, b: 010}}"})
	s.Up(t).Succeeds("is done")
	assert.Eventually(t, func() bool {
		return s.kubectl(t, "get", "node", "cp-1", "--output=jsonpath={.metadata.labels.a} {.metadata.labels.b}") == "1.30 010"
	}, time.Minute, time.Second, "Talos keeps the spelling of a number in a field for text")

	s.Set(t, "machineConfigPatches", []string{"machine: {files: [{op: append, path: /var/missing}, {op: overwrite, path: /etc/os-release}]}"})
	assert.NotContains(t, s.Preview(t).Fails("machine.files[/var/missing]: On cp-1").Output, "machine.files[/etc/os-release]: On")
	s.Set(t, "machineConfigPatches", nil)
}

func (s site) kubernetesHop(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.34.3")
	s.Preview(t).Succeeds("Kubernetes v1.33.4 -> v1.34.3")
	if len(s.nodes) == 1 {
		// A hop.yaml makes the hop, and the stack then only catches up.
		p := s.NewProject(t)
		p.Set(t, "kubeVersion", "v1.34.3")
		// `hop init` keeps a trial that is open.
		p.Set(t, "kubeTrial", false)
		p.Up(t).Succeeds("Kubernetes v1.33.4 -> v1.34.3 is done")
		s.Run(t, "hop", "up", "--yes").Succeeds("nothing to change in the cluster")
	} else {
		s.Up(t).Succeeds("Kubernetes v1.33.4 -> v1.34.3 is done")
	}

	s.requireServing(t)
	running := s.kubectl(t, "get", "pods", "--namespace=kube-system", "--output=jsonpath={.items[*].status.containerStatuses[*].image}")
	assert.Equal(t, 3*len(s.controlPlanes)+len(s.nodes), strings.Count(running, ":v1.34.3"), running)
	assert.Equal(t, len(s.nodes), strings.Count(s.kubectl(t, "get", "nodes"), "v1.34.3"))
	s.Preview(t, "--expect-no-changes").Succeeds()
}

func (s site) requireServing(t *testing.T) {
	t.Helper()
	for _, node := range s.controlPlanes {
		require.NoError(t, s.AskAPIServer(t.Context(), node), node.Name)
	}
}

// chartHop runs one check of each kind, too.
func (s site) chartHop(t *testing.T) {
	if s.Real == nil {
		t.Skip("needs the lab's images")
	}
	require.NoError(t, s.Real.PublishApp(t.Context(), "addon:v1.1.0", "addon:v1.2.0"))
	require.NoError(t, charts.Addon(s.Charts, "addon", "1.1.0", "1.2.0"))
	config, err := s.RESTConfig()
	require.NoError(t, err)
	require.NoError(t, charts.InstallAddon(t.Context(), config, s.Charts, "addon", "default", "1.1.0", nil))
	s.kubectl(t, "rollout", "status", "deployment/addon", "--timeout=3m")

	s.SetYAML(t, fmt.Sprintf(`
addons: [{chart: addon, version: 1.2.0, repository: %q, values: {settings: {colour: green}}}]
checks:
  - {name: object, object: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: addon, expression: "object.status.readyReplicas == 1"}}
  - {name: file, nodeFile: {path: /proc/sys/net/ipv4/ip_forward, equals: "1"}}
  - {name: exec, podExec: {namespace: default, selector: app=addon, command: [sh, -c, "echo alive"], contains: alive}}
  - {name: command, command: ["true"]}
`, s.Charts))
	s.Preview(t).Succeeds("1.1.0 -> 1.2.0", "registry.example/addon:v1.1.0 -> v1.2.0")
	s.Up(t).Succeeds("1.1.0 -> 1.2.0 is done")

	assert.Contains(t, s.kubectl(t, "exec", "deployment/addon", "--", "busybox", "cat", "/etc/addon/settings.yaml"), "colour: green")
	assert.Contains(t, s.kubectl(t, "get", "pods", "--field-selector=status.phase=Running", "--output=jsonpath={.items[*].spec.containers[*].image}"), "addon:v1.2.0")
	s.Set(t, "checks", nil)
}

func (s site) patchControlPlanes(t *testing.T, patches ...string) {
	s.Set(t, "machineConfigNodePatches", map[string][]string{"controlplane": append([]string{"cluster: {apiServer: {extraArgs: {event-ttl: 2h}}}"}, patches...)})
}

func (s site) configHop(t *testing.T) {
	s.probe(t)
	s.patchControlPlanes(t)
	s.Set(t, "machineConfigPatches", []string{"machine: {nodeLabels: {hop.example/tier: gold}}"})
	s.Preview(t).Succeeds("+ cluster.apiServer.extraArgs.event-ttl", "control plane pods may restart")
	s.Up(t).Succeeds("is done")

	s.requireServing(t)
	for _, node := range s.controlPlanes {
		assert.Contains(t, s.talosctl(t, node, "processes"), "--event-ttl=2h", node.Name)
	}
	assert.Equal(t, len(s.nodes), strings.Count(s.kubectl(t, "get", "nodes", "--show-labels"), "hop.example/tier=gold"))
	s.Run(t, "hop", "drift").Succeeds("in sync")
}

func (s site) deniedFlag(t *testing.T) {
	s.patchControlPlanes(t, `cluster: {apiServer: {extraArgs: {etcd-servers: "https://127.0.0.1:2479"}}}`)
	s.Preview(t).Fails("[config-rejected]", "kube-apiserver --etcd-servers")
	s.Up(t).Fails("Nothing was changed")
	s.requireNowhere(t, "2479")
}

// unrenderedConfig is the same patch, as it goes when the catalog does not know that Talos denies the flag.
func (s site) unrenderedConfig(t *testing.T) {
	overlay := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(overlay, []byte("deniedFlags: {kube-apiserver: {etcd-servers: null}}"), 0o600))
	s.Set(t, "hop:catalogFile", overlay)
	defer s.Set(t, "hop:catalogFile", nil)
	s.stoppedAndUndone(t, "Talos has not rendered its --etcd-servers for kube-apiserver")
}

func (s site) fatalConfig(t *testing.T) {
	s.patchControlPlanes(t, `cluster: {apiServer: {extraArgs: {etcd-servers-overrides: "/events#https://127.0.0.1:2479"}}}`)
	defer s.patchControlPlanes(t)
	s.stoppedAndUndone(t, "is not healthy with its new config", "its kube-apiserver")
	s.patchControlPlanes(t)
	s.Up(t).Succeeds()
	s.Preview(t, "--expect-no-changes").Succeeds()
}

func (s site) stoppedAndUndone(t *testing.T, causes ...string) {
	fewest := s.probe(t)
	said := s.Up(t).Fails(append(causes, "hop rolled it back, and it is healthy again", "No node has the change.")...).Output
	s.requireServing(t)
	logs, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "logs", "*"))
	require.NoError(t, err)
	assert.Regexp(t, `_controller-runtime\.log.*_kube-apiserver-\S+_\d+\.log`, logs)
	assert.NotContains(t, said, "node 2 of")
	assert.GreaterOrEqual(t, fewest(), len(s.controlPlanes)-1)
	s.requireNowhere(t, "2479")
}

func (s site) requireNowhere(t *testing.T, text string) {
	t.Helper()
	for _, node := range s.nodes {
		require.NotContains(t, s.talosctl(t, node, "get", "machineconfig", "--output=yaml"), ":"+text, node.Name)
	}
}
