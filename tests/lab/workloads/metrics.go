package workloads

import (
	"net/http"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const metricsVersion = "metrics.k8s.io/v1beta1"

var (
	metricsWindow = metav1.Duration{Duration: 15 * time.Second}
	idlePod       = usage("10m", "32Mi")
)

func usage(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// SetNodeUsage sets what the metrics API reports of a node. Until then, that is the sum of its pods.
func (w *Workloads) SetNodeUsage(node, cpu, memory string) { w.usage.Store(node, usage(cpu, memory)) }

// SetPodUsage sets what the metrics API reports of a pod, or of each pod whose label "app" has that name.
func (w *Workloads) SetPodUsage(namespace, name, cpu, memory string) {
	w.usage.Store(namespace+"/"+name, usage(cpu, memory))
}

func (w *Workloads) podUsage(pod *corev1.Pod) corev1.ResourceList {
	for _, name := range []string{pod.Name, pod.Labels["app"]} {
		if set, ok := w.usage.Load(pod.Namespace + "/" + name); ok {
			return set.(corev1.ResourceList)
		}
	}
	return idlePod
}

func (w *Workloads) nodeUsage(node string, running []*corev1.Pod) corev1.ResourceList {
	if set, ok := w.usage.Load(node); ok {
		return set.(corev1.ResourceList)
	}
	total := usage("0", "0")
	for _, pod := range running {
		if pod.Spec.NodeName != node {
			continue
		}
		for name, quantity := range w.podUsage(pod) {
			sum := total[name]
			sum.Add(quantity)
			total[name] = sum
		}
	}
	return total
}

func (w *Workloads) serveMetrics(rw http.ResponseWriter, r *http.Request) {
	const root = "/apis/" + metricsVersion
	mux := http.NewServeMux()
	mux.HandleFunc(root, func(rw http.ResponseWriter, _ *http.Request) {
		verbs := []string{"get", "list"}
		reply(rw, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: metricsVersion,
			APIResources: []metav1.APIResource{
				{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
				{Name: "pods", Kind: "PodMetrics", Verbs: verbs, Namespaced: true},
			},
		})
	})
	for _, pattern := range []string{"nodes", "nodes/{name}"} {
		mux.HandleFunc(path.Join(root, pattern), w.serveNodeMetrics)
	}
	for _, pattern := range []string{"pods", "namespaces/{namespace}/pods", "namespaces/{namespace}/pods/{name}"} {
		mux.HandleFunc(path.Join(root, pattern), w.servePodMetrics)
	}
	mux.ServeHTTP(rw, r)
}

func (w *Workloads) runningPods() []*corev1.Pod {
	return slices.DeleteFunc(all[corev1.Pod](w, pods), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
}

func (w *Workloads) serveNodeMetrics(rw http.ResponseWriter, r *http.Request) {
	running := w.runningPods()
	items := []metrics.NodeMetrics{}
	for _, node := range all[corev1.Node](w, nodes) {
		if asked(r, node) && kubelet.NodeReady(node) {
			items = append(items, metrics.NodeMetrics{
				TypeMeta:   metav1.TypeMeta{APIVersion: metricsVersion, Kind: "NodeMetrics"},
				ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
				Timestamp:  metav1.Now(), Window: metricsWindow, Usage: w.nodeUsage(node.Name, running),
			})
		}
	}
	replyItems(rw, r, "NodeMetricsList", items)
}

func (w *Workloads) servePodMetrics(rw http.ResponseWriter, r *http.Request) {
	items := []metrics.PodMetrics{}
	for _, pod := range w.runningPods() {
		if asked(r, pod) {
			items = append(items, metrics.PodMetrics{
				TypeMeta:   metav1.TypeMeta{APIVersion: metricsVersion, Kind: "PodMetrics"},
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels},
				Timestamp:  metav1.Now(), Window: metricsWindow,
				Containers: []metrics.ContainerMetrics{{Name: pod.Spec.Containers[0].Name, Usage: w.podUsage(pod)}},
			})
		}
	}
	replyItems(rw, r, "PodMetricsList", items)
}

func asked(r *http.Request, object metav1.Object) bool {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	return err == nil && selector.Matches(labels.Set(object.GetLabels())) &&
		slices.Contains([]string{"", object.GetName()}, r.PathValue("name")) &&
		slices.Contains([]string{"", object.GetNamespace()}, r.PathValue("namespace"))
}

func replyItems[T any](rw http.ResponseWriter, r *http.Request, listKind string, items []T) {
	switch {
	case r.PathValue("name") == "":
		reply(rw, fields{"apiVersion": metricsVersion, "kind": listKind, "metadata": fields{}, "items": items})
	case len(items) == 0:
		http.NotFound(rw, r)
	default:
		reply(rw, items[0])
	}
}
