package rehearsal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// failsWithin is how soon a controller manager exits on options that it rejects.
	failsWithin = 5 * time.Second
	// readyTimeout is how long a started API server may take to be ready.
	readyTimeout = 90 * time.Second
)

// Scene is what one node is to run, beside what it runs now.
type Scene struct {
	Node            cluster.Node
	Coming, Running []Part
	// Etcd is an image for the scratch etcd.
	Etcd string
}

// StaticPod is a component of the control plane as it runs. It fails where a rehearsal on that node could not be watched.
func StaticPod(ctx context.Context, k *kube.Client, node cluster.Node, process cluster.Process) (Part, error) {
	pod, err := k.Core.CoreV1().Pods(kube.Namespace).Get(ctx, kube.MirrorPod(node.Name, process), metav1.GetOptions{})
	if err != nil {
		return Part{}, err
	}
	if err := k.Forwards(pod.Name); err != nil {
		return Part{}, fmt.Errorf("port forwarding to %s does not work: %w", node.Name, err)
	}
	return Part{Process: process, Pod: &pod.Spec}, nil
}

// Distinct keeps one scene for each configuration: the command lines, and the files that those name.
func Distinct(ctx context.Context, machines driver.Machines, scenes []Scene) (distinct []Scene) {
	keys := make([]string, len(scenes))
	indexes := make([]int, len(scenes))
	for i := range indexes {
		indexes[i] = i
	}
	_ = session.Each(ctx, indexes, func(ctx context.Context, i int) error {
		node, text := scenes[i].Node, ""
		for _, part := range scenes[i].Coming {
			text += fmt.Sprintln(part.container().Command, part.container().Args)
			for _, file := range part.configFiles() {
				content, err := machines.ReadFile(ctx, node.Address, file)
				if text += string(content); err != nil {
					// A file that cannot be read may differ.
					text += fmt.Sprint(i)
				}
			}
		}
		keys[i] = strings.NewReplacer(node.Address, "", node.Name, "").Replace(text)
		return nil
	})
	for i, scene := range scenes {
		if slices.Index(keys, keys[i]) == i {
			distinct = append(distinct, scene)
		}
	}
	return distinct
}

var unknownFlag = regexp.MustCompile(`unknown flag: (--[\w-]+)`)

// Play starts the coming parts. It gives the kinds that their API server serves, if they have one.
//
// A part that may need something which its pod lacks is Rejected only if the one that runs now passes the same rehearsal.
// Any other error says why the rehearsal could not run.
func (s Scene) Play(ctx context.Context, k *kube.Client, pull time.Duration) (served []schema.GroupVersionKind, err error) {
	served, err = s.play(ctx, k, s.Coming, pull)
	rejected, ok := errors.AsType[Rejected](err)
	if !ok {
		return served, err
	}
	if m := unknownFlag.FindStringSubmatch(rejected.Words); m != nil {
		for i, part := range s.Coming {
			if string(part.Process) == rejected.Container && slices.Contains(part.Generated, m[1]) {
				s.Coming = slices.Clone(s.Coming)
				s.Coming[i] = part.With(rejected.Image, func(args []string) []string { return Without(args, m[1]) })
				return s.Play(ctx, k, pull)
			}
		}
		return nil, err
	}
	if rejected.Container == string(cluster.EtcdProcess) {
		return nil, errors.New("the scratch etcd did not start: " + rejected.Words)
	}
	// These two need nothing but their files. One that runs on a file which has been broken since would not restart either.
	if rejected.Container == string(cluster.Scheduler) || rejected.Container == string(cluster.Proxy) {
		return nil, err
	}
	same := slices.DeleteFunc(slices.Clone(s.Running), func(part Part) bool { return string(part.Process) != rejected.Container })
	if _, control := s.play(ctx, k, same, pull); len(same) > 0 && errors.As(control, new(Rejected)) {
		return nil, fmt.Errorf("the %s that runs now fails it too: %s", rejected.Container, rejected.Words)
	}
	return nil, err
}

func (s Scene) play(ctx context.Context, k *kube.Client, parts []Part, pull time.Duration) ([]schema.GroupVersionKind, error) {
	if len(parts) == 0 {
		return nil, nil
	}
	// The token's user is in no group, so it may only read /readyz and the discovery.
	token := rand.Text()
	annotations := map[string]string{tokenAnnotation: token + "," + label + "," + label}
	pod, remove, err := start(ctx, k, s.Node.Name, string(parts[0].Process), podOf(parts, s.Etcd), annotations, pull+readyTimeout)
	if err != nil {
		return nil, err
	}
	defer remove()
	server, err := discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host: "https://127.0.0.1", BearerToken: token, Timeout: 5 * time.Second, QPS: -1, Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		// The tunnel ends in that very pod.
		TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		Dial:            func(context.Context, string, string) (net.Conn, error) { return k.DialPod(pod.Name, port) },
	})
	if err != nil {
		return nil, err
	}
	hasServer := slices.ContainsFunc(parts, func(part Part) bool { return part.Process == cluster.APIServer })
	var started time.Time
	err = wait.For(ctx, pull+readyTimeout, nil, func(ctx context.Context) error {
		now, err := k.Core.CoreV1().Pods(kube.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		} else if err := cmp.Or(failure(ctx, k, now), unfinished(now)); err != nil {
			return err
		}
		if started = cmp.Or(started, time.Now()); !hasServer && now.Status.Phase == corev1.PodRunning && time.Since(started) < failsWithin {
			return errors.New("the controller manager has only just started")
		} else if !hasServer {
			return nil
		}
		answer, err := server.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Raw()
		if err != nil && time.Since(started) > readyTimeout {
			failing := strings.Join(failingCheck.FindAllString(string(answer), mostWords), "\n")
			words := fmt.Sprintf("it was not ready after %s\n%s\n%s", readyTimeout, failing, complaint(logOf(ctx, k, now, string(cluster.APIServer))))
			return wait.Final(Rejected{string(cluster.APIServer), parts[0].container().Image, strings.ReplaceAll(words, "\n\n", "\n")})
		}
		return err
	})
	if err != nil || !hasServer {
		return nil, err
	}
	return Served(server)
}

var failingCheck = regexp.MustCompile(`(?m)^\[-\]\S+`)

// unfinished names a container that has yet to show what it makes of its config.
func unfinished(pod *corev1.Pod) error {
	if len(pod.Status.ContainerStatuses) == 0 {
		return errors.New("its pod has not started")
	}
	for _, c := range pod.Status.ContainerStatuses {
		switch process := cluster.Process(c.Name); {
		case c.State.Terminated != nil:
		case c.State.Running == nil, !slices.Contains([]cluster.Process{cluster.APIServer, cluster.EtcdProcess, cluster.ControllerManager}, process):
			return fmt.Errorf("%s has not finished", c.Name)
		}
	}
	return nil
}

// Served lists the kinds that an API server serves. It leaves out a group that an extension's server does not answer for.
func Served(server discovery.DiscoveryInterface) (kinds []schema.GroupVersionKind, err error) {
	_, lists, err := server.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("asking which APIs it serves: %w", err)
	}
	for _, list := range lists {
		for _, served := range list.APIResources {
			if !strings.Contains(served.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind))
			}
		}
	}
	return kinds, nil
}
