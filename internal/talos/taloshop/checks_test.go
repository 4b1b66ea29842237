package taloshop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/workloads"
	"github.com/hop-cluster/hop/tests/runnertest"
)

const leftProbe = `
apiVersion: v1
kind: Namespace
metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: v1
kind: Pod
metadata: {name: left-by-a-killed-run, namespace: default, labels: {app.kubernetes.io/name: hop-network-check}}
spec: {containers: [{name: server, image: busybox}]}
`

func TestChecks(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 2")
	hop := to("v1.13.11")
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 2}))
	site, err := b.Workloads.Site("default", "web")
	require.NoError(t, err)
	var execs atomic.Int32
	b.Fleet.OnExec(func(exec kubelet.Exec) *kubelet.Answer {
		if execs.Add(1); exec.Command[0] == "rules" {
			return &kubelet.Answer{Stdout: "TPROXY marker-secret"}
		}
		return &kubelet.Answer{Stderr: "marker-secret", ExitCode: 2}
	})
	probes := func(t *testing.T) (names []string) {
		pods, err := b.Kube().CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=hop-network-check"})
		require.NoError(t, err)
		for _, pod := range pods.Items {
			names = append(names, pod.Name)
		}
		return names
	}
	checks := func(list ...policy.Check) option { return withPolicy(func(p *policy.Policy) { p.Checks = list }) }
	web := func(kind, expression string) *policy.ObjectCheck {
		return &policy.ObjectCheck{APIVersion: "apps/v1", Kind: kind, Namespace: "default", Name: "web", Expression: expression}
	}
	inWeb := func(contains string, command ...string) *policy.PodExecCheck {
		return &policy.PodExecCheck{Namespace: "default", Selector: "app=web", Command: command, Contains: contains}
	}
	const mark = "/proc/sys/net/ipv4/conf/all/src_valid_mark"
	ran := filepath.Join(t.TempDir(), "ran")
	network := policy.Check{Name: "network", Network: &policy.NetworkCheck{Namespace: "strict"}}
	passing := checks(
		policy.Check{Name: "object", Object: web("Deployment", "object.status.readyReplicas == object.spec.replicas")},
		policy.Check{Name: "file", NodeFile: &policy.NodeFileCheck{Path: mark, Equals: new("0")}},
		policy.Check{Name: "site", HTTP: &policy.HTTPCheck{URL: site.URL, Contains: "ok"}},
		policy.Check{Name: "exec", PodExec: inWeb("TPROXY", "rules")},
		network,
		policy.Check{Name: "command", Command: &policy.CommandCheck{Args: []string{"touch", ran}}},
	)
	require.NoError(t, b.Plane.Apply(t.Context(), []byte(leftProbe)))

	t.Run("podExec fails over, also from a kubeconfig that has its CA in a file", func(t *testing.T) {
		file, err := clientcmd.LoadFromFile(b.Kubeconfig)
		require.NoError(t, err)
		settings := b.settings
		settings.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
		for _, server := range file.Clusters {
			authority := strings.ReplaceAll(string(server.CertificateAuthorityData), "\n", "\r\n")
			require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(settings.Kubeconfig), "ca.crt"), []byte(authority), 0o600))
			// Nothing listens there.
			server.Server, server.TLSServerName = fmt.Sprint("https://127.0.0.99:", b.Plane.Port()), "kubernetes"
			server.CertificateAuthority, server.CertificateAuthorityData = "ca.crt", nil
		}
		require.NoError(t, clientcmd.WriteToFile(*file, settings.Kubeconfig))
		conn := runnertest.Connect(t, settings)
		gates := health.Gates{Machines: conn.Machines, Kube: conn.Kube, Policy: policy.Default()}
		gates.Policy.Checks, gates.Policy.Rollout.Timeouts.Gate = []policy.Check{{Name: "exec", PodExec: inWeb("TPROXY", "rules")}}, 15*time.Second
		require.NoError(t, gates.WaitChecks(t.Context(), nil))
		assert.Positive(t, execs.Swap(0))
	})

	t.Run("a preview lists those with effects, and writes nothing", func(t *testing.T) {
		defer b.Plane.Intercept(func(w plane.Write, next func() int) {
			t.Errorf("the preview made a write: %v", w)
			next()
		})()
		said, err := b.preview(t, hop, passing)
		require.NoError(t, err)
		assert.Contains(t, strings.Join(strings.Fields(said), " "),
			`check "object", check "file", check "site", check "exec" (not run in preview), check "network" (not run in preview), check "command" (not run in preview)`)
		assert.NoFileExists(t, ran)
		assert.Zero(t, execs.Load())
	})

	t.Run("each kind blocks the hop when it fails", func(t *testing.T) {
		b.Node("worker-2").SetFile(mark, "1\n")
		defer b.Node("worker-2").SetFile(mark, "0\n")
		defer b.Fleet.AddRule(kubelet.Rule{Namespace: "strict", Selector: "app.kubernetes.io/component=client", Fail: true, Logs: "wget: timed out\nno way through\n"})()
		said, err := b.up(t, hop, checks(
			policy.Check{Name: "false", Object: web("Deployment", "object.spec.replicas == 3")},
			policy.Check{Name: "typo", Object: web("Deployment", "object.spec.replica == 2")},
			policy.Check{Name: "none", Object: web("StatefulSet", "true")},
			policy.Check{Name: "kind", Object: web("Deploy", "true")},
			policy.Check{Name: "file", NodeFile: &policy.NodeFileCheck{Path: mark, Equals: new("0")}},
			policy.Check{Name: "absent", NodeFile: &policy.NodeFileCheck{Path: "/nowhere"}},
			policy.Check{Name: "site", HTTP: &policy.HTTPCheck{URL: site.URL + "?marker-secret", Status: 204}},
			policy.Check{Name: "exit", PodExec: inWeb("", "login", "marker-secret")},
			policy.Check{Name: "text", PodExec: inWeb("MASQUERADE", "rules")},
			network,
			policy.Check{Name: "command", Command: &policy.CommandCheck{Args: []string{"false"}}},
		))
		require.ErrorContains(t, err, "[check-failed]")
		for _, finding := range []string{
			"false: It fails: the expression is false of Deployment default/web.",
			"typo: It fails: the expression cannot be evaluated on Deployment default/web (no such key: replica).",
			"none: It fails: no StatefulSet matches.",
			"kind: It fails: the cluster serves no Deploy in apps/v1.",
			"file: It fails: " + mark + ` on worker-2 is "1", and should be "0".`,
			"absent: It fails: cp-1 has no /nowhere.",
			"site: It fails: the status is 200, and should be 204.",
			"exit: It fails: login exits with 2 in default/web-",
			"text: It fails: the output of rules in default/web-",
			"network: It fails: no way through.",
			"command: It fails: false: exit status 1.",
		} {
			assert.Contains(t, said, "[check-failed] "+finding)
		}
		assert.NotContains(t, said, "marker-secret")
		assert.Empty(t, b.Journal.Entries())
		assert.Empty(t, probes(t))
	})

	t.Run("Ctrl-C removes the pods of a network check", func(t *testing.T) {
		defer b.Fleet.AddRule(kubelet.Rule{Namespace: "strict", NeverReady: true})()
		run := b.launch(t, hop, checks(network))
		require.Eventually(t, func() bool { return len(probes(t)) > 0 }, time.Minute, 20*time.Millisecond)
		run.ctrlC()
		require.Error(t, run.end())
		assert.Empty(t, probes(t))
	})

	t.Run("all six pass around a node", func(t *testing.T) {
		_, err := b.up(t, hop, only("worker-1"), passing)
		require.NoError(t, err)
		assert.FileExists(t, ran)
		assert.Empty(t, probes(t))
	})

	t.Run("a check that a waiver names may fail before the hop, and not after it", func(t *testing.T) {
		run := b.launch(t, hop, only("worker-2"),
			checks(policy.Check{Name: "btf", NodeFile: &policy.NodeFileCheck{Path: "/late"}}),
			withPolicy(func(p *policy.Policy) {
				p.Waivers = []policy.Waiver{{Guard: "check-failed", Component: "talos", Target: "v1.13.11", Check: "btf", Reason: "the hop brings it"}}
			}))
		run.says(t, `check "btf" fails: cp-1 has no /late`)
		assert.Equal(t, []string{"worker-2"}, b.Journal.Nodes(journal.Reboot))
		for _, node := range b.Nodes() {
			node.SetFile("/late", "")
		}
		require.NoError(t, run.end())
	})
}
