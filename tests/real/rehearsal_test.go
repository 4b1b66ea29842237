package real_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubernetes 1.33.4 runs with each of these, and 1.34.3 does not.
const (
	kubeletFlag   = "register-schedulable"
	gate, gateAPI = "MutatingAdmissionPolicy=true", "admissionregistration.k8s.io/v1alpha1=true"
	profiles      = "profiles: [{schedulerName: default-scheduler, pluginConfig: [{name: DynamicResources, args: {unknown: 1}}]}]"
)

// configuring turns each of those on or off, and returns when the node runs with that.
type configuring struct{ flag, scheduler, gate func(t *testing.T, on bool) }

func (s site) rehearsals(t *testing.T, set configuring) {
	overlay := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(overlay, []byte("removals: null"), 0o600))
	s.Set(t, "hop:catalogFile", overlay)
	s.Set(t, "kubeVersion", "v1.34.3")
	inTurn(t,
		step{"a sound cluster passes, and only the rehearsal's pods are written", func(t *testing.T) {
			before := s.objects(t)
			result := s.Run(t, "hop", "rehearse", "--kubernetes", "1.34.3").Succeeds("The rehearsal of v1.34.3 passed")
			t.Log(regexp.MustCompile(`passed, after \S+`).FindString(result.Output))
			assert.Equal(t, before, s.objects(t))
		}},
		step{"an unknown flag", func(t *testing.T) {
			set.flag(t, true)
			s.rehearsalStops(t, "unknown flag: --"+kubeletFlag)
			set.flag(t, false)
		}},
		step{"a scheduler config", func(t *testing.T) {
			set.scheduler(t, true)
			s.rehearsalStops(t, "[rehearsal] kube-scheduler", "decoding args for plugin DynamicResources")
			set.scheduler(t, false)
		}},
		step{"a gate without its API", func(t *testing.T) {
			set.gate(t, true)
			s.rehearsalStops(t, "[rehearsal] kube-apiserver")
		}},
	)
}

func (s site) rehearsalStops(t *testing.T, words ...string) {
	server := func() string {
		return s.kubectl(t, "get", "pod", "kube-apiserver-cp-1", "--namespace=kube-system", "--output=jsonpath={.status.containerStatuses[0].containerID}")
	}
	s.Preview(t).Succeeds("a rehearsal")
	before := server()
	s.Up(t).Fails(append(words, "Nothing that runs was changed")...)
	assert.Equal(t, before, server(), "the API server has not restarted")
}

// objects gives the resource version of every object, but for what a cluster at rest writes by itself.
func (s site) objects(t *testing.T) []string {
	kinds := slices.DeleteFunc(strings.Fields(s.kubectl(t, "api-resources", "--verbs=list", "--output=name")), func(kind string) bool {
		return strings.HasPrefix(kind, "events") || kind == "componentstatuses"
	})
	listed := s.kubectl(t, "get", strings.Join(kinds, ","), "--all-namespaces", `--output=jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`)
	objects := strings.Split(listed, "\n")
	for i, object := range objects {
		// Heartbeats move these on, and a Node lists its images.
		if fields := strings.Fields(object); len(fields) > 0 && (fields[0] == "Lease" || fields[0] == "Node") {
			objects[i] = fields[0] + " " + fields[1]
		}
	}
	require.Greater(t, len(objects), 100)
	return objects
}

// awaitRest returns once the control plane's pods are ready, and one has a word in its command line or lacks it.
func (s site) awaitRest(t *testing.T, component, word string, has bool) {
	var since time.Time
	require.Eventually(t, func() bool {
		pods, err := s.Kube().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{})
		rests := err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Name == component+"-cp-1" && strings.Contains(pod.Spec.String(), word) == has
		}) && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
		})
		if !rests || since.IsZero() {
			since = time.Now()
		}
		return time.Since(since) > 25*time.Second
	}, 5*time.Minute, time.Second)
}

func TestRehearsalOnTalos(t *testing.T) {
	s := start(t, containers, "{}")
	original := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(original, []byte(s.talosctl(t, s.nodes[0], "get", "machineconfig", "v1alpha1", "--output=jsonpath={.spec}")), 0o600))
	with := func(patch string) func(*testing.T, bool) {
		return func(t *testing.T, on bool) {
			// Each replaces the one before.
			if on {
				s.talosctl(t, s.nodes[0], "apply-config", "--mode=no-reboot", "--file", original, "--config-patch", patch)
				s.awaitRest(t, "kube-apiserver", gate, strings.Contains(patch, gate))
			}
		}
	}
	s.awaitRest(t, "kube-apiserver", gate, false)
	t.Run("a config hop's flags", func(t *testing.T) {
		s.Set(t, "machineConfigPatches", []string{"{cluster: {apiServer: {extraArgs: {event-ttl: soon}}}, machine: {kubelet: {extraArgs: {no-such-flag: x}}}}"})
		s.rehearsalStops(t, "[rehearsal] kube-apiserver", "--event-ttl", "[rehearsal] kubelet", "unknown flag: --no-such-flag")
		s.Up(t).Fails("the rehearsal failed")
		s.Set(t, "machineConfigPatches", []string{"cluster: {controllerManager: {extraArgs: {node-monitor-period: 4s}}}"})
		s.Up(t).Succeeds("The rehearsal of the new flags passed")
		s.Set(t, "machineConfigPatches", nil)
	})
	s.rehearsals(t, configuring{
		flag:      with("machine: {kubelet: {extraArgs: {" + kubeletFlag + ": 'true'}}}"),
		scheduler: with("cluster: {scheduler: {config: {" + profiles + "}}}"),
		gate:      with("cluster: {apiServer: {extraArgs: {feature-gates: " + gate + ", runtime-config: " + gateAPI + "}}}"),
	})
}

func TestRehearsalOnKubeadm(t *testing.T) {
	s := startKubeadm(t, "{engine: kubeadm, kubernetes: v1.33.4}")
	// An operator edits kubeadm's config, and has it write the manifest anew.
	reconfigure := func(key, component, settings, word string) func(*testing.T, bool) {
		return func(t *testing.T, on bool) {
			old, edited := key+": {}", key+": "+settings
			if !on {
				old, edited = edited, old
			}
			s.editConfigMap(t, "kubeadm-config", "ClusterConfiguration", old, edited)
			s.on(t, "cp-1", "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get cm kubeadm-config -o jsonpath={.data.ClusterConfiguration} >/root/config; "+
				"kubeadm init phase control-plane "+strings.TrimPrefix(component, "kube-")+" --config /root/config")
			s.awaitRest(t, component, word, on)
		}
	}
	const file = "/etc/kubernetes/scheduler.yaml"
	s.on(t, "cp-1", "echo '{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}, "+
		profiles+"}' | sed 's/^/# A scheduler config.\\n/' >"+file)
	s.rehearsals(t, configuring{
		flag: func(t *testing.T, on bool) {
			s.on(t, "cp-1", "echo KUBELET_EXTRA_ARGS="+map[bool]string{true: "--" + kubeletFlag}[on]+" >/etc/default/kubelet; systemctl restart kubelet")
			s.awaitRest(t, "kube-apiserver", gate, false)
		},
		scheduler: reconfigure("scheduler", "kube-scheduler",
			"{extraArgs: [{name: config, value: "+file+"}], extraVolumes: [{name: config, hostPath: "+file+", mountPath: "+file+", readOnly: true}]}", file),
		gate: reconfigure("apiServer", "kube-apiserver", "{extraArgs: [{name: feature-gates, value: "+gate+"}, {name: runtime-config, value: "+gateAPI+"}]}", gate),
	})
}
