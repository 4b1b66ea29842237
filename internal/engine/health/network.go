package health

import (
	"cmp"
	"context"
	_ "embed" // For the probe's script.
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	// DefaultImage runs the pods of a network check.
	DefaultImage = "busybox:1.37.0"
	// DefaultWithin is how long fresh pods may take to reach each other and DNS.
	DefaultWithin = 10 * time.Second

	probeLabel    = "app.kubernetes.io/name"
	probeName     = "hop-network-check"
	probeSelector = probeLabel + "=" + probeName
	probePort     = 8080
	nobody        = 65534
	removeTimeout = 15 * time.Second
)

//go:embed probe.sh
var probeScript string

func isProbe(pod corev1.Pod) bool { return pod.Labels[probeLabel] == probeName }

// checkNetwork starts a server and then a client, which times itself, so that pulling the image does not count.
func (g Gates) checkNetwork(ctx context.Context, check *policy.NetworkCheck, timeout time.Duration) (err error) {
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		err = errors.Join(err, g.removeProbes(ctx))
	}()
	deadline := time.Now().Add(timeout)

	server := probePod(check, "server", timeout, "httpd", "-f", "-p", strconv.Itoa(probePort), "-h", "/etc")
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: probePort}}
	if server, err = g.runProbe(ctx, server, deadline, cluster.PodReady); err != nil {
		return err
	}
	address := "http://" + net.JoinHostPort(server.Status.PodIP, strconv.Itoa(probePort)) + "/hostname"
	command := append([]string{"sh", "-c", probeScript, "probe", address, strconv.FormatInt(seconds(cmp.Or(check.Within, DefaultWithin)), 10)}, check.Resolve...)
	_, err = g.runProbe(ctx, probePod(check, "client", timeout, command...), deadline, cluster.PodFinished)
	return err
}

func (g Gates) runProbe(ctx context.Context, pod *corev1.Pod, deadline time.Time, done func(*corev1.Pod) bool) (*corev1.Pod, error) {
	pods := g.Kube.Core.CoreV1().Pods(pod.Namespace)
	role := pod.Spec.Containers[0].Name
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating its %s pod: %w", role, err)
	}
	name, reason := pod.Name, "its "+role+" pod has not started"
	err = wait.For(ctx, time.Until(deadline), func(why string) { reason = why }, func(ctx context.Context) (err error) {
		switch pod, err = pods.Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			return wait.Final(fmt.Errorf("its %s pod was removed", role))
		case err != nil:
			return err
		case pod.Status.Phase == corev1.PodFailed:
			return wait.Final(errors.New(cmp.Or(lastOutput(pod), "its "+role+" pod failed")))
		case !done(pod):
			return fmt.Errorf("its %s pod is %s", role, podState(pod))
		}
		return nil
	})
	// The time that ran out may be the gate's.
	if errors.As(err, new(*wait.Timeout)) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(reason)
	}
	return pod, err
}

// lastOutput is the last line that a failed pod printed, which the kubelet copies into its status.
func lastOutput(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if ended := status.State.Terminated; ended != nil {
			text := strings.TrimSpace(ended.Message)
			return text[strings.LastIndex(text, "\n")+1:]
		}
	}
	return ""
}

func podState(pod *corev1.Pod) string {
	if cluster.PodUnschedulable(pod) {
		return "unschedulable"
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			return "still in " + waiting.Reason
		}
	}
	return "still " + string(pod.Status.Phase)
}

// probePod meets the restricted Pod Security level, and ends by itself if hop is killed.
func probePod(check *policy.NetworkCheck, role string, timeout time.Duration, command ...string) *corev1.Pod {
	probes := map[string]string{probeLabel: probeName}
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "hop-network-" + role + "-", Namespace: cmp.Or(check.Namespace, metav1.NamespaceDefault),
			Labels: map[string]string{probeLabel: probeName, "app.kubernetes.io/component": role},
		},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			ActiveDeadlineSeconds:         new(seconds(timeout)),
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			Tolerations:                   []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists}},
			// The path between two nodes is the one that breaks.
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
					Weight:          100,
					PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: probes}, TopologyKey: corev1.LabelHostname},
				}},
			}},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), RunAsGroup: new(int64(nobody)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: role, Image: cmp.Or(check.Image, DefaultImage), Command: command,
				Resources:                corev1.ResourceRequirements{Requests: room, Limits: room},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

// removeProbes also finds the pods of a killed run. The lock says that no other run has any.
func (g Gates) removeProbes(ctx context.Context) error {
	err := kube.Retry(ctx, func(ctx context.Context) error {
		pods, err := kube.List[corev1.Pod](ctx, g.Kube.Core.CoreV1().Pods("").List, metav1.ListOptions{LabelSelector: probeSelector})
		if err != nil {
			return err
		}
		for i := range pods {
			if err := g.Kube.Core.CoreV1().Pods(pods[i].Namespace).Delete(ctx, pods[i].Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("removing the pods labelled %s: %w", probeSelector, err)
	}
	return nil
}
