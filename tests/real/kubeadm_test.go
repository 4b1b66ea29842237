package real_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

const onKubeadm = "engine: kubeadm\nkubernetes: v1.32.3\n"

func startKubeadm(t *testing.T, scenario string) site {
	s := site{Harness: harness.Start(t, scenario)}
	s.NeedTools(t, "kubectl")
	// A route goes through each minor's newest patch, and the lab has one patch of each.
	overlay := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(overlay, []byte("components: {kubernetes: {releases: {1.32: {newest: 1.32.3}, 1.33: {newest: 1.33.4}, 1.34: {newest: 1.34.3}}}}"), 0o600))
	s.Set(t, "hop:catalogFile", overlay)
	s.Up(t).Succeeds()
	return s
}

func (s site) on(t *testing.T, node, script string) string {
	t.Helper()
	output, err := s.Kubeadm.Node(node).Run(t.Context(), script)
	require.NoError(t, err)
	return strings.TrimSpace(output)
}

// written lists all that kubeadm or hop could have changed on a host.
func (s site) written(t *testing.T, node string) string {
	return s.on(t, node, "find /etc/kubernetes /etc/apt /var/lib/kubelet/*.* /usr/bin/kube* /usr/local/bin /var/lib/hop -printf '%p %T@\\n' 2>/dev/null | sort")
}

func (s site) editConfigMap(t *testing.T, name, key, old, edited string) (undo func()) {
	configMaps := s.Kube().CoreV1().ConfigMaps("kube-system")
	replace := func(old, edited string) {
		found, err := configMaps.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		require.Contains(t, found.Data[key], old)
		found.Data[key] = strings.Replace(found.Data[key], old, edited, 1)
		_, err = configMaps.Update(t.Context(), found, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	replace(old, edited)
	return func() { replace(edited, old) }
}

func (s site) runsEverywhere(t *testing.T, version string) {
	for _, node := range s.Kubeadm.Nodes() {
		assert.Equal(t, version+"\nKubernetes "+version, s.on(t, node.Name, "kubeadm version -o short; kubelet --version"))
	}
	images := s.kubectl(t, "get", "pods", "--namespace=kube-system", "--output=jsonpath={..spec.containers[*].image}")
	for image := range strings.FieldsSeq(images) {
		if strings.Contains(image, "/kube-") {
			assert.True(t, strings.HasSuffix(image, ":"+version), image)
		}
	}
	s.Preview(t, "--expect-no-changes").Succeeds()
}

func TestKubeadmOnOneNode(t *testing.T) {
	s := startKubeadm(t, onKubeadm)
	const scheduler = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	inTurn(t,
		step{"a kubeconfig alone is enough to look", func(t *testing.T) {
			p := s.ProjectIn(t, t.TempDir())
			p.Run(t, "hop", "check").Succeeds("Not read: etcd, the hosts", "v1.32.3")
			p.Run(t, "hop", "check", "--kubernetes", "1.34.3").Fails("[minor-skip]")
			p.Run(t, "hop", "route", "--kubernetes", "1.33.4").Succeeds("v1.33.4")
			p.Run(t, "hop", "status").Succeeds("idle", "cp-1")
			p.Run(t, "hop", "backup").Fails("[credentials]")
		}},
		step{"hop init recognises kubeadm", func(t *testing.T) {
			p := s.ProjectIn(t, t.TempDir())
			p.Run(t, "hop", "init", "--no-pulumi", "--ssh-config", s.Kubeadm.SSHConfig, "--ssh-user", "ops").Succeeds("kubeVersion: v1.32.3", "kubeadm has set up")
			p.Preview(t).Succeeds("nothing to change")
			p.Set(t, "kubeTrial", true)
			p.Preview(t).Fails("kubeTrial is only for Talos")
			p.Set(t, "talosVersion", "v1.13.5")
			p.Preview(t).Fails("talosVersion is only for Talos")
		}},
		step{"the preview writes nothing", func(t *testing.T) {
			s.Set(t, "kubeVersion", "v1.33.4")
			before := s.written(t, "cp-1")
			s.Preview(t).Succeeds("Manifests on cp-1", `"registry.k8s.io/kube-apiserver:v1.32.3" -> "registry.k8s.io/kube-apiserver:v1.33.4"`)
			assert.Equal(t, before, s.written(t, "cp-1"))
		}},
		step{"a hand edit stops the hop", func(t *testing.T) {
			s.on(t, "cp-1", "cp /var/lib/kubelet/config.yaml /root; echo 'maxPods: 200' >>/var/lib/kubelet/config.yaml; cp "+scheduler+" /root/kube-scheduler.yaml; "+
				"sed -i 's/--leader-elect=true/&\\n    - --kube-api-burst=77/' "+scheduler)
			before := s.written(t, "cp-1")
			s.Up(t).Fails("[hand-edit] kube-scheduler", "--kube-api-burst", "[hand-edit] kubelet", "maxPods: 200")
			assert.Equal(t, before, s.written(t, "cp-1"))
			s.on(t, "cp-1", "mv /root/config.yaml /var/lib/kubelet; mv /root/kube-scheduler.yaml "+scheduler)
		}},
		step{"a flag that the new binary lacks stops the hop", func(t *testing.T) {
			undo := s.editConfigMap(t, "kubeadm-config", "ClusterConfiguration", "apiServer: {}", "apiServer: {extraArgs: [{name: no-such-flag, value: x}]}")
			defer undo()
			s.SetYAML(t, "waivers: [{guard: hand-edit, component: kubernetes, target: v1.33.4, reason: the flag is meant}]")
			before := s.on(t, "cp-1", "cat /etc/kubernetes/manifests/*; pidof kube-apiserver")
			s.Up(t).Fails("unknown flag: --no-such-flag", "Nothing that runs was changed")
			assert.Equal(t, before, s.on(t, "cp-1", "cat /etc/kubernetes/manifests/*; pidof kube-apiserver"))
			s.SetYAML(t, "waivers: []")
		}},
		step{"the hop", func(t *testing.T) {
			s.Up(t).Succeeds("the control plane on cp-1 runs v1.33.4", "kubelet on cp-1 runs v1.33.4")
			s.runsEverywhere(t, "v1.33.4")
			assert.Equal(t, "kubeadm\nkubectl\nkubelet", s.on(t, "cp-1", "apt-mark showhold"))
			assert.Contains(t, s.on(t, "cp-1", "cat /etc/apt/sources.list.d/kubernetes.list"), "/v1.33/deb/")
			assert.Equal(t, "job", s.on(t, "cp-1", "ls /var/lib/hop"))
		}},
	)
}

// awaitJob returns once hop's job on a node has said something.
func (s site) awaitJob(t *testing.T, run *harness.Process, node, said string) {
	for {
		if log, _ := os.ReadFile(s.Kubeadm.Node(node).Path("/var/lib/hop/job/log")); strings.Contains(string(log), said) {
			return
		}
		select {
		case <-run.Done():
			require.FailNow(t, "the run ended first", run.Output())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func TestThreeControlPlanesOnKubeadm(t *testing.T) {
	s := startKubeadm(t, onKubeadm+"controlPlanes: 3\nworkers: 1")
	var folder string
	var isBack func()
	inTurn(t,
		step{"a route of two minors", func(t *testing.T) {
			s.probe(t)
			s.Run(t, "hop", "route", "--kubernetes", "1.33.4", "--run", "--yes").Succeeds()
			folder, isBack = s.backUpAndLose(t)
			s.Run(t, "hop", "route", "--kubernetes", "1.34.3", "--run", "--yes").Succeeds()
			s.runsEverywhere(t, "v1.34.3")
		}},
		step{"a restore leads back across a minor, and across etcd's", func(t *testing.T) {
			s.Run(t, "hop", "restore", folder, "--yes").Fails("etcd has a quorum")
			s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("worker-1 has the kubelet v1.33.4 again", "etcd is healthy, with 3 members")
			s.Set(t, "kubeVersion", "v1.33.4")
			s.Up(t).Succeeds()
			isBack()
			s.runsEverywhere(t, "v1.33.4")
		}},
	)
}

func TestWaysBackOnKubespray(t *testing.T) {
	s := startKubeadm(t, onKubeadm+"layout: kubespray\nworkers: 1\noldEtcd: true")
	dns := func() string {
		return s.kubectl(t, "get", "deployments,services", "--namespace=kube-system", "--output=jsonpath={range .items[*]}{.metadata.name} {.metadata.generation} {end}")
	}
	before, cp := dns(), s.Kubeadm.Node("cp-1")
	inTurn(t,
		step{"the route names etcd", func(t *testing.T) {
			s.Run(t, "hop", "route", "--kubernetes", "1.34.3").Succeeds("etcd 3.5.16 is external, so hop does not upgrade it")
		}},
		step{"a host that is another node stops the hop", func(t *testing.T) {
			p := s.ProjectIn(t, t.TempDir())
			p.Run(t, "hop", "init", "--no-pulumi", "--ssh-config", s.Kubeadm.SSHConfig).Succeeds()
			p.SetYAML(t, fmt.Sprintf("{kubeVersion: v1.33.4, ssh: {config: %q, hosts: {worker-1: cp-1}}}", s.Kubeadm.SSHConfig))
			p.Preview(t).Fails(`the host cp-1 is not this Node: its kubelet is that of "cp-1"`)
		}},
		step{"a hop is killed inside kubeadm, and cut off from SSH when it resumes", func(t *testing.T) {
			s.Set(t, "kubeVersion", "v1.33.4")
			// kubernetes-sigs/kubespray#12009: kubeadm's first check times out while the controllers are away.
			controllers := s.on(t, "cp-1", "pidof kube-controller-manager")
			s.on(t, "cp-1", "kill -STOP "+controllers)
			run := s.StartUp(t)
			s.awaitJob(t, run, "cp-1", "ERROR CreateJob")
			s.on(t, "cp-1", "kill -CONT "+controllers+" || true")
			s.awaitJob(t, run, "cp-1", "kube-apiserver.yaml")
			run.Kill()
			s.Pulumi(t, "cancel", "--yes")

			run = s.Background(t, "hop", "route", "--kubernetes", "1.34.3", "--run", "--yes")
			s.awaitJob(t, run, "cp-1", `version "v1.34.3"`)
			require.NoError(t, cp.CutSSH(t.Context()))
			run.WaitFor(t, "does not answer over SSH")
			s.awaitJob(t, run, "cp-1", `Component "kube-apiserver" upgraded`)
			require.NoError(t, cp.RestoreSSH(t.Context()))
			run.Wait(t).Succeeds("set kube_version to 1.34.3")
			s.runsEverywhere(t, "v1.34.3")
			assert.Equal(t, before, dns(), "kubespray's CoreDNS is left alone")
		}},
		// kubernetes-sigs/kubespray#9773
		step{"the patches were passed on", func(t *testing.T) {
			assert.Contains(t, s.on(t, "cp-1", "cat /etc/kubernetes/manifests/kube-controller-manager.yaml"), "prometheus.io/scrape")
		}},
		step{"a lost etcd is restored", func(t *testing.T) {
			folder, isBack := s.backUpAndLose(t)
			revision := s.kubectl(t, "create", "configmap", "written-later", "--output=jsonpath={.metadata.resourceVersion}")
			s.on(t, "cp-1", "systemctl stop etcd; rm -r /var/lib/etcd/member")
			s.Run(t, "hop", "status").Fails("etcd has lost its quorum", "hop restore "+folder)
			s.Run(t, "hop", "restore", folder, "--yes").Succeeds("etcd is healthy, with 1 member")
			isBack()
			assert.Greater(t, number(t, s.kubectl(t, "create", "configmap", "written-later", "--output=jsonpath={.metadata.resourceVersion}")), number(t, revision))
		}},
	)
}

func number(t *testing.T, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	require.NoError(t, err)
	return n
}
