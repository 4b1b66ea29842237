// Package rehearsal runs a hop's target binaries in short-lived pods on the cluster's own nodes. That works from any
// machine and behind any mirror, and leaves the images on the nodes.
package rehearsal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	label = "hop-rehearsal"
	// mostWords is how many lines of a binary's complaint are quoted.
	mostWords = 3
)

// Rejected is a container that has failed, with its binary's own words.
type Rejected struct{ Container, Image, Words string }

func (r Rejected) Error() string {
	return fmt.Sprintf("%s %s does not start with this command line or config: %s", r.Container, imageref.Version(r.Image).Tag(), r.Words)
}

// Parsing is a container in which a binary reads a command line, prints its version and exits. An unknown flag fails it.
func Parsing(running corev1.Container) corev1.Container {
	return corev1.Container{Name: running.Name, Image: running.Image, Env: running.Env, Command: running.Command, Args: append(slices.Clone(running.Args), "--version")}
}

// RunToEnd runs containers on a node, and fails unless each succeeds.
func RunToEnd(ctx context.Context, k *kube.Client, node string, spec corev1.PodSpec, timeout time.Duration) error {
	// On the host's network it needs no CNI.
	spec.HostNetwork = true
	pod, remove, err := start(ctx, k, node, "parse", spec, nil, timeout)
	if err != nil {
		return err
	}
	defer remove()
	return wait.For(ctx, timeout, nil, func(ctx context.Context) error {
		now, err := k.Core.CoreV1().Pods(kube.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || now.Status.Phase == corev1.PodSucceeded {
			return err
		}
		return cmp.Or(failure(ctx, k, now), errors.New("its pod has not finished"))
	})
}

// start creates a pod that ends by itself. It replaces one that a killed run has left.
func start(ctx context.Context, k *kube.Client, node, purpose string, spec corev1.PodSpec, annotations map[string]string, lifetime time.Duration) (pod *corev1.Pod, remove func(), err error) {
	spec.NodeName, spec.RestartPolicy = node, corev1.RestartPolicyNever
	spec.AutomountServiceAccountToken, spec.EnableServiceLinks = new(false), new(false)
	spec.ActiveDeadlineSeconds, spec.TerminationGracePeriodSeconds = new(int64(lifetime.Seconds())), new(int64(1))
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for i := range spec.Containers {
		spec.Containers[i].ImagePullPolicy, spec.Containers[i].TerminationMessagePolicy = corev1.PullIfNotPresent, corev1.TerminationMessageFallbackToLogsOnError
	}
	pods, name := k.Core.CoreV1().Pods(kube.Namespace), fmt.Sprintf("%s-%.5x", label, sha256.Sum256([]byte(node+" "+purpose)))
	drop := func(ctx context.Context) error { return pods.Delete(ctx, name, *metav1.NewDeleteOptions(0)) }
	err = kube.Retry(ctx, func(ctx context.Context) error {
		wanted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations, Labels: map[string]string{"app.kubernetes.io/name": label}}, Spec: spec}
		if pod, err = pods.Create(ctx, wanted, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) && drop(ctx) == nil {
			pod, err = pods.Create(ctx, wanted, metav1.CreateOptions{})
		}
		return err
	})
	return pod, func() {
		ctx, cancel := urgent.CleanUp(ctx)
		defer cancel()
		_ = drop(ctx) // The next run replaces one that stays.
	}, err
}

// failure is final. It is nil while the pod may still succeed.
func failure(ctx context.Context, k *kube.Client, pod *corev1.Pod) error {
	for _, container := range pod.Status.ContainerStatuses {
		i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name })
		image := pod.Spec.Containers[max(i, 0)].Image
		switch waiting, ended := container.State.Waiting, container.State.Terminated; {
		case waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, waiting.Reason):
			return wait.Final(fmt.Errorf("cannot pull %s: %s", image, waiting.Message))
		case ended != nil && ended.ExitCode != 0 && ended.Reason != "Error":
			return wait.Final(fmt.Errorf("the node did not run %s: %s %s", container.Name, ended.Reason, complaint(ended.Message)))
		case ended != nil && ended.ExitCode != 0:
			// The status keeps only the log's end, which may be all usage.
			if log := cmp.Or(logOf(ctx, k, pod, container.Name), ended.Message); !strings.Contains(log, stoppedAtLock) {
				return wait.Final(Rejected{container.Name, image, complaint(log)})
			}
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return wait.Final(fmt.Errorf("the node did not run the pod %s: %s", pod.Name, pod.Status.Message))
	}
	return nil
}

func logOf(ctx context.Context, k *kube.Client, pod *corev1.Pod, container string) string {
	log, err := k.Core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(ctx)
	if err != nil {
		return ""
	}
	return string(log)
}

var errorLine = regexp.MustCompile(`(?m)^(?:[Ee]rror: |[EF]\d{4} [^\]]*\] |flag provided but|invalid value|panic: |.*"level":"(?:fatal|warn)".*"error":).*$`)

// complaint picks a log's last errors, or else its last line.
func complaint(log string) string {
	lines := slices.Compact(errorLine.FindAllString(log, -1))
	if len(lines) == 0 {
		lines = []string{log[strings.LastIndexByte(strings.TrimSpace(log), '\n')+1:]}
	}
	words := strings.TrimSpace(strings.Join(lines[max(0, len(lines)-mostWords):], "\n"))
	// Talos has the kubelet log in JSON.
	var entry struct{ Err string }
	if json.Unmarshal([]byte(words), &entry) == nil {
		words = cmp.Or(entry.Err, words)
	}
	return report.Printable(secret.Mask{}.With(secret.Within(words)).Text(words))
}
