package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// setStatus gives the same status for the same run and state, so that a pod at rest causes no write.
func (k *Kubelet) setStatus(pod *corev1.Pod, r *run, a assessment) {
	status := &pod.Status
	since := metav1.NewTime(r.started.Truncate(time.Second))
	if status.StartTime == nil {
		status.StartTime = &since
	}
	if len(k.node.Addresses) > 0 {
		status.HostIP = k.node.Addresses[0].String()
		status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	}
	if status.PodIP = status.HostIP; r.ip.IsValid() && !pod.Spec.HostNetwork {
		status.PodIP = r.ip.String()
	}
	if status.PodIP != "" {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}

	switch a.state {
	case starting: // A pod that has run before stays Running.
	case succeeded:
		status.Phase = corev1.PodSucceeded
	case failed:
		status.Phase = corev1.PodFailed
	default:
		status.Phase = corev1.PodRunning
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		init := a
		if sidecar := c.RestartPolicy != nil; a.state != starting && !sidecar {
			init = assessment{state: succeeded}
		}
		s := containerStatus(c, r, init, since)
		s.Ready = s.Ready || init.state == succeeded
		status.InitContainerStatuses = append(status.InitContainerStatuses, s)
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, r, a, since))
	}

	reason := "ContainersNotReady"
	if a.state == succeeded {
		reason = "PodCompleted"
	}
	setCondition(pod, corev1.PodScheduled, true, "")
	setCondition(pod, corev1.PodInitialized, a.state != starting || len(pod.Spec.InitContainers) == 0, "ContainersNotInitialized")
	setCondition(pod, corev1.ContainersReady, a.state == ready, reason)
	setCondition(pod, corev1.PodReady, a.state == ready, reason)
}

func containerStatus(c corev1.Container, r *run, a assessment, since metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, RestartCount: r.restarts,
		Ready: a.state == ready, Started: new(a.state == ready || a.state == unready),
	}
	if a.state != starting {
		status.ImageID = c.Image
		status.ContainerID = fmt.Sprintf("containerd://%s-%x", c.Name, r.started.UnixNano())
	}
	crash := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: a.logs, StartedAt: since, FinishedAt: since}
	switch a.state {
	case starting:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case ready, unready:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: since}
	case crashing:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container"}
		status.LastTerminationState.Terminated = crash
		status.RestartCount += a.crashes
	case succeeded:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: since, FinishedAt: since}
	case failed:
		status.State.Terminated = crash
	}
	return status
}

func setUnreachable(pod *corev1.Pod) {
	setCondition(pod, corev1.ContainersReady, false, "NodeNotReady")
	setCondition(pod, corev1.PodReady, false, "NodeNotReady")
	for i := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i].Ready = false
	}
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, reasonIfNot string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, reasonIfNot
	}
	conditions := pod.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		pod.Status.Conditions = append(conditions, condition)
	case conditions[i].Status != condition.Status:
		conditions[i] = condition
	default:
		conditions[i].Reason = condition.Reason
	}
}
