package cluster

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds of owner that hop tells apart.
const (
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
)

// Owner is the workload that a pod belongs to. Unlike the pod's name, it survives an eviction.
type Owner struct{ Kind, Namespace, Name string }

func (o Owner) String() string { return o.Kind + " " + o.Namespace + "/" + o.Name }

// OwnerOf names a pod's controller, looking through a Deployment's ReplicaSet. A bare pod has the zero Owner.
func OwnerOf(pod *corev1.Pod) Owner {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		return Owner{}
	}
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, ok := strings.CutSuffix(controller.Name, "-"+hash); ok && controller.Kind == "ReplicaSet" {
		return Owner{Deployment, pod.Namespace, name}
	}
	return Owner{controller.Kind, pod.Namespace, controller.Name}
}

// Replicas is how many pods each Deployment and StatefulSet wants.
func (w *Workloads) Replicas() map[Owner]int {
	wanted := map[Owner]int{}
	add := func(kind string, meta *metav1.ObjectMeta, replicas *int32) {
		if meta.DeletionTimestamp == nil && replicas != nil {
			wanted[Owner{kind, meta.Namespace, meta.Name}] = int(*replicas)
		}
	}
	for i := range w.Deployments {
		add(Deployment, &w.Deployments[i].ObjectMeta, w.Deployments[i].Spec.Replicas)
	}
	for i := range w.StatefulSets {
		add(StatefulSet, &w.StatefulSets[i].ObjectMeta, w.StatefulSets[i].Spec.Replicas)
	}
	return wanted
}

// PodName is a pod's namespace and name.
func PodName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// PodFinished reports whether a pod's containers have ended for good.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodStatic reports whether a pod only mirrors one that the kubelet runs from a file.
func PodStatic(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// PodLeaves reports whether a drain removes the pod.
func PodLeaves(pod *corev1.Pod) bool {
	return !PodFinished(pod) && !PodStatic(pod) && OwnerOf(pod).Kind != DaemonSet
}

// PodUnschedulable reports whether the scheduler has found no node for the pod.
func PodUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
}

// PodClaims names the volume claims that a pod mounts, with their namespace.
func PodClaims(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			claims = append(claims, pod.Namespace+"/"+claim.ClaimName)
		}
	}
	return claims
}
