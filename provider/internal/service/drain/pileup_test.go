package drain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	ct "github.com/hop-cluster/hop/provider/internal/model/cluster/clustertest"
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
	nodes := ct.Nodes("a", "b")

	assert.Equal(t, `Pods have piled up on a (5 pods, using 90% of its CPU and 12% of its memory), while b has room (1 pod, using 5% of its CPU and 12% of its memory).
This hop put these stateless pods there. To move them, delete one at a time until the load is even:
  kubectl cordon a
  kubectl -n shop delete pod web-new
  kubectl uncordon a
A preferred affinity would send these back: shop/homing-new.`, pileUp(nodes, pods, usage("3600m", "200m"), moved))
	assert.Empty(t, pileUp(nodes, pods, usage("2", "1500m"), moved), "the load is even")
	assert.Empty(t, pileUp(nodes, pods, usage("3600m", "200m"), moved[1:2]), "none of it can be moved")
	assert.Empty(t, pileUp(nodes, pods, nil, moved), "a few pods more are no pile")

	for i := range 10 {
		pods = append(pods, ct.Pod(fmt.Sprint("shop/unmoved-x", i), "a"))
	}
	assert.Contains(t, pileUp(nodes, pods, nil, moved), "Pods have piled up on a (15 pods), while b has room (1 pod).")
	assert.Empty(t, pileUp(nodes, pods, usage("2", "1500m"), moved), "real usage counts before numbers")
}
