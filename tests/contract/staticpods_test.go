package contract_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const (
	apiServer, controllerManager, scheduler = "kube-apiserver", "kube-controller-manager", "kube-scheduler"

	configVersion     = constants.AnnotationStaticPodConfigVersion
	configFileVersion = constants.AnnotationStaticPodConfigFileVersion
)

func retype[T any](t *testing.T, from any) (to T) {
	text, err := json.Marshal(from)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &to))
	return to
}

func (n node) object(t *testing.T) *corev1.Node {
	object, err := n.Kube().CoreV1().Nodes().Get(t.Context(), n.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return object
}

func (n node) rendered(t *testing.T, component string) corev1.Pod {
	return retype[corev1.Pod](t, get[*k8s.StaticPod](t, n, component).TypedSpec().Pod)
}

// mirror is nil while it cannot be read.
func (n node) mirror(t *testing.T, component string) *corev1.Pod {
	pod, err := n.Kube().CoreV1().Pods(metav1.NamespaceSystem).Get(t.Context(), component+"-"+n.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return pod
}

// container is Talos's word on a pod, and zero while it has none.
func (n node) container(t *testing.T, component string) (status corev1.ContainerStatus) {
	found, err := safe.StateGetByID[*k8s.StaticPodStatus](n.to(t), n.api.COSI, "kube-system/"+component+"-"+n.Name)
	if err == nil {
		for _, status = range retype[corev1.PodStatus](t, found.TypedSpec().PodStatus).ContainerStatuses {
			break
		}
	}
	return status
}

func (n node) serves(t *testing.T) bool { return n.AskAPIServer(t.Context(), n.Member) == nil }

func (n node) awaitWell(t *testing.T) {
	t.Helper()
	eventually(t, "the rendered pods run", func() bool {
		for _, component := range []string{apiServer, controllerManager, scheduler} {
			mirror := n.mirror(t, component)
			if mirror == nil || !kubelet.PodReady(mirror) || !n.container(t, component).Ready {
				return false
			}
			current := maps.Clone(mirror.Annotations)
			if maps.Copy(current, n.rendered(t, component).Annotations); !maps.Equal(current, mirror.Annotations) {
				return false
			}
		}
		return n.serves(t) && get[*runtime.MachineStatus](t, n, runtime.MachineStatusID).TypedSpec().Status.Ready
	})
}

func (n node) deniedFlags(t *testing.T) {
	const patch = `{cluster: {apiServer: {extraArgs: {etcd-servers: "https://127.0.0.1:2479"}}}, machine: {kubelet: {extraArgs: {cert-dir: /var/other}}}}`
	pod, kubeletSpec := n.rendered(t, apiServer), get[*k8s.KubeletSpec](t, n, k8s.KubeletID)
	require.NoError(t, n.send(t, n.patched(t, patch), machine.ApplyConfigurationRequest_TRY, true), "a dry run does not tell")

	undo := n.apply(t, patch)
	eventually(t, "the pod's source moves on", func() bool {
		return get[*k8s.APIServerConfig](t, n, apiServer).Metadata().Version().String() != pod.Annotations[configVersion]
	})
	time.Sleep(time.Second)
	assert.Equal(t, pod, n.rendered(t, apiServer))
	assert.Equal(t, kubeletSpec.TypedSpec().Args, get[*k8s.KubeletSpec](t, n, k8s.KubeletID).TypedSpec().Args)
	assert.True(t, get[*runtime.MachineStatus](t, n, runtime.MachineStatusID).TypedSpec().Status.Ready)

	undo()
	eventually(t, "the pod is rendered anew", func() bool {
		return n.rendered(t, apiServer).Annotations[configVersion] != pod.Annotations[configVersion]
	})
	n.awaitWell(t)
}

func (n node) schedulerRestart(t *testing.T) {
	before, manager := n.rendered(t, apiServer), n.rendered(t, controllerManager)
	n.apply(t, "cluster: {scheduler: {image: 'registry.k8s.io/kube-scheduler:v1.33.4', extraArgs: {v: '1'}}}")
	eventually(t, "the API server's pod changes", func() bool {
		return n.rendered(t, apiServer).Annotations[configFileVersion] != before.Annotations[configFileVersion]
	})
	assert.Equal(t, before.Annotations[configVersion], n.rendered(t, apiServer).Annotations[configVersion])
	assert.Equal(t, manager, n.rendered(t, controllerManager))
	assert.True(t, n.container(t, apiServer).Ready, "Talos's status is that of the old pod for a while")

	eventually(t, "the API server goes away", func() bool { return !n.serves(t) })
	eventually(t, "the scheduler exits while it is away", func() bool { return n.container(t, scheduler).RestartCount > 0 })
	n.awaitWell(t)
}

// neverServing does not go by Talos's status. That needs an API server, once the kubelet has forgotten who Talos is.
func (n node) neverServing(t *testing.T) {
	const restarted = `[1-9]\d*`
	before := n.apiServerLogs(t, restarted)
	undo := n.apply(t, `cluster: {apiServer: {extraArgs: {etcd-servers-overrides: "/events#https://127.0.0.1:2479"}}}`)
	defer n.awaitWell(t)
	defer undo()
	eventually(t, "the API server goes away", func() bool { return !n.serves(t) })
	eventually(t, "it exits, and starts again", func() bool {
		return slices.ContainsFunc(n.apiServerLogs(t, restarted), func(path string) bool { return !slices.Contains(before, path) })
	})
	assert.False(t, n.serves(t))
}

func (n node) started(t *testing.T) (containers []string) {
	for _, component := range []string{apiServer, controllerManager, scheduler} {
		if mirror := n.mirror(t, component); mirror != nil && kubelet.PodReady(mirror) {
			containers = append(containers, mirror.Status.ContainerStatuses[0].ContainerID)
		}
	}
	return containers
}

func (n node) kubeletRestart(t *testing.T) {
	before := n.started(t)
	n.apply(t, "machine: {kubelet: {extraArgs: {v: '1'}}}")
	eventually(t, "Talos forgets the pods' statuses", func() bool { return n.container(t, apiServer).Name == "" })
	n.awaitWell(t)
	assert.Equal(t, before, n.started(t))
}

func (n node) kubeletUpgrade(t *testing.T) {
	n.apply(t, "cluster: {apiServer: {image: 'registry.k8s.io/kube-apiserver:v1.34.3'}}")
	eventually(t, "the API server goes first", func() bool {
		return n.rendered(t, apiServer).Spec.Containers[0].Image == "registry.k8s.io/kube-apiserver:v1.34.3"
	})
	n.awaitWell(t)

	before, pod := n.started(t), n.rendered(t, apiServer)
	n.apply(t, "machine: {kubelet: {image: 'ghcr.io/siderolabs/kubelet:v1.34.3'}}")
	eventually(t, "all three pods are new", func() bool {
		now := n.started(t)
		return len(now) == 3 && now[0] != before[0] && now[1] != before[1] && now[2] != before[2]
	})
	assert.Equal(t, pod, n.rendered(t, apiServer), "though Talos has changed none")
	assert.Equal(t, "v1.34.3", n.object(t).Status.NodeInfo.KubeletVersion)
}
