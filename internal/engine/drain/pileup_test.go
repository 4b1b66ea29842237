package drain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
)

func TestPileUp(t *testing.T) {
	homing := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
				Weight: 1, Preference: ct.LocalVolume("", "a").Spec.NodeAffinity.Required.NodeSelectorTerms[0],
			}},
		}}
	}
	pods := []corev1.Pod{
		ct.Pod("shop/web-old", "a"), ct.Pod("shop/web-new", "a"), ct.Pod("shop/files-new", "a", ct.Claiming),
		ct.Pod("shop/homing-new", "a", homing), ct.Pod("shop/unmoved-1", "a"), ct.Pod("shop/web-far", "b"),
	}
	moved := []Moved{
		{Owner: cluster.OwnerOf(&pods[0]), Known: []types.UID{pods[0].UID}}, {Owner: cluster.OwnerOf(&pods[2])}, {Owner: cluster.OwnerOf(&pods[3])},
	}
	usage := func(a, b string) map[string]corev1.ResourceList {
		memory := resource.MustParse("1Gi")
		return map[string]corev1.ResourceList{"a": {"cpu": resource.MustParse(a), "memory": memory}, "b": {"cpu": resource.MustParse(b), "memory": memory}}
	}
	nodes, limits := ct.Nodes("a", "b"), restartLimits{deployments: rolling(1, "25%", "25%")}

	assert.Equal(t, `Pods have piled up on a (5 pods, using 90% of its CPU and 12% of its memory), while b has room (1 pod, using 5% of its CPU and 12% of its memory).
This hop put these stateless pods there. To move them without an outage, restart one Deployment at a time until the load is even:
  kubectl cordon a
  kubectl -n shop rollout restart deployment/web && kubectl -n shop rollout status deployment/web
  kubectl uncordon a
A preferred affinity would send these back: shop/homing-new.`, pileUp(nodes, pods, usage("3600m", "200m"), moved, limits))
	assert.Empty(t, pileUp(nodes, pods, usage("2", "1500m"), moved, limits), "the load is even")
	assert.Empty(t, pileUp(nodes, pods, usage("3600m", "200m"), moved[1:2], limits), "none of it can be moved")
	assert.Empty(t, pileUp(nodes, pods, nil, moved, limits), "a few pods more are no pile")

	for i := range 10 {
		pods = append(pods, ct.Pod(fmt.Sprint("shop/unmoved-x", i), "a"))
	}
	assert.Contains(t, pileUp(nodes, pods, nil, moved, limits), "Pods have piled up on a (15 pods), while b has room (1 pod).")
	assert.Empty(t, pileUp(nodes, pods, usage("2", "1500m"), moved, limits), "real usage counts before numbers")
}

func rolling(replicas int32, unavailable, surge string) []appsv1.Deployment {
	strategy := &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}
	return []appsv1.Deployment{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Strategy: appsv1.DeploymentStrategy{RollingUpdate: strategy}},
	}}
}

func TestNoRestartIsAdvisedThatWouldCauseAnOutage(t *testing.T) {
	pod := ct.Pod("shop/web-new", "a")
	tight := []policyv1.PodDisruptionBudget{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
	}}
	recreated := rolling(2, "0", "1")
	recreated[0].Spec.Strategy.RollingUpdate = nil

	assert.True(t, restartLimits{rolling(1, "25%", "25%"), tight}.allowRestart(&pod), "the new pod comes first")
	assert.True(t, restartLimits{rolling(4, "25%", "25%"), nil}.allowRestart(&pod))
	assert.False(t, restartLimits{rolling(4, "25%", "25%"), tight}.allowRestart(&pod))
	assert.False(t, restartLimits{rolling(1, "1", "25%"), nil}.allowRestart(&pod))
	assert.False(t, restartLimits{rolling(1, "25%", "0"), nil}.allowRestart(&pod))
	assert.False(t, restartLimits{recreated, nil}.allowRestart(&pod))
}
