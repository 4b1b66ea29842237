package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

func (g Gates) checkPodExec(ctx context.Context, check *policy.PodExecCheck) error {
	pods, err := kube.List[corev1.Pod](ctx, g.Kube.Core.CoreV1().Pods(check.Namespace).List, metav1.ListOptions{LabelSelector: check.Selector})
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !cluster.PodReady(&pod) })
	if len(pods) == 0 {
		return fmt.Errorf("no ready pod in %s matches %s", check.Namespace, check.Selector)
	}
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	errs := make([]error, len(pods))
	for i := range pods {
		group.Go(func() error {
			errs[i] = g.execIn(ctx, &pods[i], check)
			return nil
		})
	}
	_ = group.Wait()
	return cmp.Or(errs...)
}

// execIn never quotes the command or its output, which may hold a secret.
func (g Gates) execIn(ctx context.Context, pod *corev1.Pod, check *policy.PodExecCheck) error {
	container := cmp.Or(check.Container, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
	config, err := g.Kube.ForStreams()
	if err != nil {
		return err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return err
	}
	address := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: check.Command, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, address)
	if err != nil {
		return err
	}
	var output head
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output, Stderr: io.Discard})

	var exit exec.CodeExitError
	switch {
	case errors.As(err, &exit):
		return fmt.Errorf("%s exits with %d in %s", check.Command[0], exit.Code, cluster.PodName(pod))
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		// The request's query holds the arguments.
		return fmt.Errorf("running %s in %s: %s", check.Command[0], cluster.PodName(pod), execQuery.ReplaceAllString(err.Error(), "/exec"))
	case !strings.Contains(output.text.String(), check.Contains):
		return fmt.Errorf("the output of %s in %s lacks the expected text", check.Command[0], cluster.PodName(pod))
	}
	return nil
}

var execQuery = regexp.MustCompile(`/exec[^\s"?]*\?[^\s"]*`)

// head keeps the start of what is written to it.
type head struct{ text strings.Builder }

func (h *head) Write(p []byte) (int, error) {
	h.text.Write(p[:min(len(p), maxOutput-h.text.Len())])
	return len(p), nil
}
