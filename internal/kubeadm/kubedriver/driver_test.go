package kubedriver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/catalog"
)

// kubernetes-sigs/kubespray#7083
func TestOnlyKubeadmsOwnCoreDNSIsUpgraded(t *testing.T) {
	by := func(manager, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	kept := func(disabled bool, entries ...metav1.ManagedFieldsEntry) string {
		return whyKept(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{ManagedFields: entries}}, disabled)
	}
	const pods = `{"f:spec": {"f:template": {"f:spec": {"f:affinity": {}}}}}`
	own := by("kubeadm", pods)

	assert.Empty(t, kept(false, own, by("autoscaler", `{"f:spec": {"f:replicas": {}}}`), by("kubectl-rollout", `{"f:spec": {"f:template": {"f:metadata": {}}}}`)))
	assert.Equal(t, "it is not kubeadm's", kept(false, by("kubectl-client-side-apply", pods)))
	assert.Equal(t, "it is not kubeadm's", kept(true, own))
	assert.Contains(t, kept(false, own, by("kubectl-edit", pods)), "kubectl-edit has edited its pods")
}

func TestKubeadmStripsAFlagOnlyFromItsOwnFile(t *testing.T) {
	const flag = "--pod-infra-container-image=pause"
	rules := catalog.Kubeadm{StrippedFlags: []string{"pod-infra-container-image"}}
	kubelet := kubeadm.Kubelet{Args: []string{flag, "--v=2"}, KubeadmFlags: flag, ConfigFile: kubeadm.KubeletConfigFile}
	assert.Equal(t, []string{"--v=2"}, kubeletArgs(kubelet, rules))

	kubelet.ConfigFile = "/etc/kubernetes/kubelet-config.yaml"
	assert.Equal(t, kubelet.Args, kubeletArgs(kubelet, rules))
}
