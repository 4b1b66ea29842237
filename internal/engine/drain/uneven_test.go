package drain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
)

func TestAnUnevenLoadIsDescribed(t *testing.T) {
	const counted = "The load is uneven: d has 11 pods; a has 11 pods; b has 10 pods; c has 0 pods. rollout.rebalance: true has the next hop even it out."
	for name, test := range map[string]struct {
		pods [4]int
		// In thousandths of a core, of which each node has four: what a pod uses, and what each node uses besides.
		each    int64
		besides [4]int64
		want    string
	}{
		"without metrics":           {pods: [4]int{11, 10, 0, 11}, want: counted},
		"pods too idle to show":     {pods: [4]int{11, 10, 0, 11}, each: 1, besides: [4]int64{500, 500, 500, 500}, want: counted},
		"busy pods":                 {pods: [4]int{11, 10, 0, 11}, each: 200, want: "a has 11 pods, using 55% of its CPU"},
		"even only by usage":        {pods: [4]int{11, 10, 0, 11}, each: 200, besides: [4]int64{0, 0, 2000, 0}, want: "moves no more pods."},
		"even only by count":        {pods: [4]int{8, 8, 8, 8}, each: 1, besides: [4]int64{3000, 0, 0, 0}, want: "a has 8 pods, using 75% of its CPU"},
		"a worker without pods":     {pods: [4]int{3, 3, 0, 3}, each: 200, besides: [4]int64{0, 0, 600, 0}, want: "c has 0 pods"},
		"exactly 1.25 times":        {pods: [4]int{10, 10, 6, 6}},
		"one pod has to be":         {pods: [4]int{1, 0, 0, 0}},
		"a few more, and even used": {pods: [4]int{11, 7, 7, 7}, each: 200, besides: [4]int64{0, 800, 800, 800}},
	} {
		t.Run(name, func(t *testing.T) {
			nodes, m := ct.Nodes("a", "b", "c", "d"), metrics{map[string]corev1.ResourceList{}, map[string]corev1.ResourceList{}}
			cpu := func(milli int64) corev1.ResourceList {
				return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}
			}
			var pods []corev1.Pod
			for i, node := range nodes {
				for range test.pods[i] {
					name := fmt.Sprint("shop/web-", len(pods))
					pods, m.pods[name] = append(pods, ct.Pod(name, node.Name)), cpu(test.each)
				}
				if test.each > 0 {
					m.nodes[node.Name] = cpu(test.besides[i] + test.each*int64(test.pods[i]))
				}
			}
			said := new(Drainer).describe(m.workers(nodes, cluster.NewPlacement(nodes, pods, nil)))
			assert.Contains(t, said, test.want)
			assert.Equal(t, test.want == "", said == "", said)
		})
	}
}
