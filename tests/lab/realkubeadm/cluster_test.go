package realkubeadm_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

func TestMain(m *testing.M) { labtest.Main(m) }

const patience = 3 * time.Minute

type site struct{ *lab.Lab }

func start(t *testing.T, keys string) site {
	began := time.Now()
	s := site{labtest.Start(t, "{engine: kubeadm, kubernetes: 1.32.3, "+keys+"}")}
	t.Logf("started in %s", time.Since(began).Round(time.Second))
	return s
}

func (s site) ssh(ctx context.Context, node, command string) *exec.Cmd {
	return exec.CommandContext(ctx, "ssh", "-F", s.Kubeadm.SSHConfig, "-o", "BatchMode=yes", node, command)
}

func (s site) run(t *testing.T, node, script string) string {
	t.Helper()
	out, err := s.Kubeadm.Node(node).Run(t.Context(), script)
	require.NoError(t, err)
	return strings.TrimSpace(out)
}

func TestThePackagesLayout(t *testing.T) {
	s := start(t, "workers: 1")
	assert.Equal(t, "kubeadm\nkubectl\nkubelet", s.run(t, "worker-1", "apt-mark showhold"))
	assert.Equal(t, "1.32.3-1.1", s.run(t, "worker-1", "apt-cache madison kubeadm | cut -d'|' -f2"), "the source has one minor")

	t.Run("pods reach a Service on another node", s.podsReachEachOther)
	t.Run("a binary matches its checksum", func(t *testing.T) {
		url := realkubeadm.Base + "/release/v1.34.3/bin/linux/amd64/kubeadm"
		assert.Equal(t, "v1.34.3", s.run(t, "worker-1", fmt.Sprintf(`cd /root; curl -fsSO %s
echo "$(curl -fsS %[1]s.sha256) kubeadm" | sha256sum --check --quiet; chmod +x kubeadm; ./kubeadm version -o short`, url)))
	})
	t.Run("a published package is an upgrade", func(t *testing.T) {
		for _, version := range []string{"1", "2"} {
			require.NoError(t, s.Kubeadm.PublishPackage(t.Context(), supply.Package{
				Name: "greeter", Version: version,
				Conffiles: map[string]string{"/etc/greeter": "hello " + version},
				Scripts:   map[string]string{"postinst": "cp /etc/greeter /run/greeted"},
			}))
			s.run(t, "worker-1", "apt-get update --error-on=any; apt-get install --yes greeter")
			assert.Equal(t, "hello "+version, s.run(t, "worker-1", "cat /run/greeted"))
		}
	})
	t.Run("SSH is cut and restored", s.sshIsCutAndRestored)
	t.Run("a control plane reboots", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		const bootID = "cat /proc/sys/kernel/random/boot_id"
		before := s.run(t, "cp-1", bootID)
		require.NoError(t, s.Kubeadm.Node("cp-1").Reboot(ctx))
		after, err := s.ssh(ctx, "cp-1", bootID).Output()
		require.NoError(t, err)
		assert.NotContains(t, string(after), before)
	})
	t.Run("they still do after the reboot", s.podsReachEachOther)
}

func TestTheKubesprayLayout(t *testing.T) {
	s := start(t, "layout: kubespray, workers: 1")
	assert.Contains(t, s.run(t, "worker-1", "ps -o args= -C kubelet"), "--config=/etc/kubernetes/kubelet-config.yaml")
	assert.Contains(t, s.run(t, "cp-1", "set -a; . /etc/etcd.env; etcdctl endpoint status"), " 3.6.")
	pods := s.Kube().CoreV1().Pods(metav1.NamespaceSystem)
	patched, err := pods.Get(t.Context(), "kube-controller-manager-cp-1", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "true", patched.Annotations["prometheus.io/scrape"])
	t.Run("pods reach a Service on another node", s.podsReachEachOther)
}

func TestThreeControlPlanesOutliveTheFirst(t *testing.T) {
	for name, keys := range map[string]string{"packages": "workers: 1", "kubespray": "layout: kubespray, oldEtcd: true"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "controlPlanes: 3, "+keys)
			require.NoError(t, s.StopNode("cp-1"))
			assert.EventuallyWithT(t, func(c *assert.CollectT) {
				written := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "written-"}}
				_, err := s.Kube().CoreV1().ConfigMaps("default").Create(t.Context(), written, metav1.CreateOptions{})
				assert.NoError(c, err)
			}, patience, time.Second)

			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			require.NoError(t, s.StartNode("cp-1"))
			assert.NoError(t, s.WaitReady(ctx, "cp-1"))
		})
	}
}

// podsReachEachOther has a pod on the worker ask for one on the control plane, by the name of its Service.
func (s site) podsReachEachOther(t *testing.T) {
	ctx, core := t.Context(), s.Kube().CoreV1()
	require.NoError(t, s.Kubeadm.PublishApp(ctx, "app:v1"))
	name := fmt.Sprintf("web-%d", time.Now().Unix())
	create := func(name, node, script string) {
		_, err := core.Pods("default").Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
			Spec: corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyOnFailure, Containers: []corev1.Container{
				{Name: "app", Image: "example.com/app:v1", Command: []string{"sh", "-c", script}},
			}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	_, err := core.Services("default").Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	create(name, "cp-1", "hostname >/index.html; httpd -f -h /")
	create(name+"-client", "worker-1", "until timeout 3 wget -qO- http://"+name+".default.svc.cluster.local; do sleep 1; done")
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		printed, err := core.Pods("default").GetLogs(name+"-client", &corev1.PodLogOptions{}).DoRaw(ctx)
		require.NoError(c, err)
		assert.Contains(c, strings.Split(string(printed), "\n"), name)
	}, patience, time.Second)
}

func (s site) sshIsCutAndRestored(t *testing.T) {
	ctx, node := t.Context(), s.Kubeadm.Node("worker-1")
	session, err := tools.StartChild(s.ssh(ctx, node.Name, "sleep 1000 & echo $! >/tmp/sleeper; wait"))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := node.Run(ctx, "test -s /tmp/sleeper")
		return err == nil
	}, patience, 100*time.Millisecond)

	require.NoError(t, node.CutSSH(ctx))
	select {
	case <-session.Done():
	case <-time.After(10 * time.Second):
		t.Error("the connection has outlived the cut")
	}
	assert.Equal(t, "sleep", s.run(t, node.Name, "ps -o comm= $(cat /tmp/sleeper)"), "its command runs on")
	assert.ErrorContains(t, tools.Run(s.ssh(ctx, node.Name, "true")), "Connection refused")

	require.NoError(t, node.RestoreSSH(ctx))
	users, err := s.ssh(ctx, node.Name, "whoami; sudo -n whoami").CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, realkubeadm.User+"\nroot\n", string(users))
}
