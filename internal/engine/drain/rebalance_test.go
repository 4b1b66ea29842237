package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
)

func TestWhichPodARebalanceMayMove(t *testing.T) {
	budget := func(name string, allowed int32) (b cluster.Budget) {
		b.Namespace, b.Name, b.Spec.Selector, b.Status.DisruptionsAllowed = "shop", name, &metav1.LabelSelector{}, allowed
		return b
	}
	onHost := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
	}
	first, second := ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b")
	for name, test := range map[string]struct {
		pods            []corev1.Pod
		budgets         []cluster.Budget
		kept            map[string]string
		unmarked, moves bool
	}{
		"one of two":                 {pods: []corev1.Pod{first, second}, moves: true},
		"one that its budget frees":  {pods: []corev1.Pod{first, second}, budgets: []cluster.Budget{budget("web", 1)}, moves: true},
		"one that was not displaced": {pods: []corev1.Pod{first, second}, unmarked: true},
		"a sole replica":             {pods: []corev1.Pod{first}},
		"the only ready one":         {pods: []corev1.Pod{first, ct.Pod("shop/web-2", "b", ct.Unready)}},
		"one with a local volume":    {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Claiming), second}},
		"one with a hostPath":        {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", onHost), second}},
		"one that an add-on keeps":   {pods: []corev1.Pod{first, second}, kept: map[string]string{"shop/web-1": "Cluster shop/web"}},
		"one that its budget holds":  {pods: []corev1.Pod{first, second}, budgets: []cluster.Budget{budget("web", 0)}},
		"one behind two budgets":     {pods: []corev1.Pod{first, second}, budgets: []cluster.Budget{budget("web", 1), budget("all", 1)}},
	} {
		t.Run(name, func(t *testing.T) {
			w, nodes := ct.Workloads(test.pods...), ct.Nodes("a", "b")
			placement := cluster.NewPlacement(nodes, w.Pods, []corev1.PersistentVolume{ct.LocalVolume("shop/web-1", "a")})
			b := balancing{movable: map[string]bool{markOf(&w.Pods[0]): !test.unmarked}}
			assert.Equal(t, test.moves, b.mayMove(&view{placement: placement, wanted: w.Replicas(), budgets: test.budgets, kept: test.kept}, &w.Pods[0]))
		})
	}
}
