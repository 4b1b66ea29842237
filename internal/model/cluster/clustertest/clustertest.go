// Package clustertest builds the Kubernetes objects of table tests.
package clustertest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Nodes are Ready, with 4 CPUs and 8 GiB each.
func Nodes(names ...string) (nodes []corev1.Node) {
	for _, name := range names {
		nodes = append(nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status: corev1.NodeStatus{
				Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")},
			},
		})
	}
	return nodes
}

// Option changes a pod.
type Option func(*corev1.Pod)

// Pod is ready on a node. The pod "shop/web-1" belongs to Deployment shop/web and has the label app=web.
func Pod(ref, node string, options ...Option) corev1.Pod {
	namespace, name, _ := strings.Cut(ref, "/")
	app := name[:strings.LastIndex(name, "-")]
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(ref + "@" + node),
			Labels:          map[string]string{"app": app, appsv1.DefaultDeploymentUniqueLabelKey: "abc"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app + "-abc", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: app}}},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, option := range options {
		option(&pod)
	}
	return pod
}

// Unready runs, and does not serve.
func Unready(pod *corev1.Pod) { pod.Status.Conditions = nil }

// Unschedulable has found no node.
func Unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}}
}

// Stopping has been deleted.
func Stopping(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }

// Finished has run to its end.
func Finished(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded} }

// Bare has no owner.
func Bare(pod *corev1.Pod) { pod.OwnerReferences = nil }

// Static mirrors a pod that the kubelet runs from a file.
func Static(pod *corev1.Pod) {
	pod.OwnerReferences, pod.Annotations = nil, map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
}

// Pinned selects the node that it is on.
func Pinned(pod *corev1.Pod) {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: pod.Spec.NodeName}
}

// Claiming mounts a claim with its own name.
func Claiming(pod *corev1.Pod) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name},
	}})
}

// OwnedBy belongs to another kind than Deployment.
func OwnedBy(kind string) Option {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: pod.Labels["app"], Controller: new(true)}}
	}
}

// Instance belongs to a CloudNativePG cluster.
func Instance(pod *corev1.Pod) {
	OwnedBy("Cluster")(pod)
	pod.Labels["cnpg.io/cluster"], pod.Labels["cnpg.io/podRole"] = pod.Labels["app"], "instance"
}

// Requesting asks for room.
func Requesting(cpu, memory string) Option {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
	}
}

// LocalVolume serves the claim namespace/name on one node only.
func LocalVolume(claim, node string) corev1.PersistentVolume {
	namespace, name, _ := strings.Cut(claim, "/")
	return corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: name},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}},
	}}
}

// Workloads holds the pods, and the Deployments and StatefulSets that want as many as are listed and not stopping.
func Workloads(pods ...corev1.Pod) *cluster.Workloads {
	wanted := map[cluster.Owner]int32{}
	for i := range pods {
		if pods[i].DeletionTimestamp == nil {
			wanted[cluster.OwnerOf(&pods[i])]++
		}
	}
	w := &cluster.Workloads{Pods: pods}
	for owner, replicas := range wanted {
		meta := metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}
		switch owner.Kind {
		case cluster.Deployment:
			w.Deployments = append(w.Deployments, appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &replicas}})
		case cluster.StatefulSet:
			w.StatefulSets = append(w.StatefulSets, appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}})
		case cluster.DaemonSet:
			w.DaemonSets = append(w.DaemonSets, appsv1.DaemonSet{ObjectMeta: meta, Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: replicas}})
		}
	}
	return w
}

// Object reads YAML as the dynamic client would, with whole numbers as integers.
func Object(t testing.TB, text string) (object unstructured.Unstructured) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
	return object
}
