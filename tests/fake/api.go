package fake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
)

var (
	errNotFound    = apierrors.NewNotFound(schema.GroupResource{}, "it")
	errConflict    = apierrors.NewConflict(schema.GroupResource{}, "it", errors.New("it has changed"))
	errUnavailable = apierrors.NewServiceUnavailable("no API server is up")
)

// api is the Kubernetes API as one run sees it. A call that the engine is not known to make panics.
//
// client-go's own fake copies and converts every object on every call, which would be most of a sequence's time.
type api struct {
	kubernetes.Interface
	*Run
}

func (r *Run) kube() *kube.Client {
	return &kube.Client{Core: api{Run: r}, Discovery: apiMetadata, Mapper: noKinds{}, Config: restConfig}
}

// read answers one call. An API that is down takes its time to say so.
func read[T any](ctx context.Context, r *Run, answer func(*Cluster) (T, error)) (result T, err error) {
	unlock := r.cluster.lock()
	if err = r.alive(ctx); err == nil && r.cluster.apiIsUp() {
		defer unlock()
		return answer(r.cluster)
	}
	unlock()
	if err == nil {
		_ = sleep(ctx, time.Second)
	}
	return result, cmp.Or(err, error(errUnavailable))
}

// write confirms the lock, as the real client's transport does.
func (r *Run) write(ctx context.Context, prepare func(*Event) (func() error, error)) error {
	if err := r.session.Kube.BeforeChange(ctx); err != nil {
		return err
	}
	return r.writeUnfenced(ctx, prepare)
}

func (r *Run) writeUnfenced(ctx context.Context, prepare func(*Event) (func() error, error)) error {
	return r.act(ctx, func(e *Event) (func() error, error) {
		if !r.cluster.apiIsUp() {
			return nil, errUnavailable
		}
		return prepare(e)
	})
}

type core struct {
	typedcorev1.CoreV1Interface
	*Run
}

func (a api) CoreV1() typedcorev1.CoreV1Interface { return core{Run: a.Run} }

type namespaces struct {
	typedcorev1.NamespaceInterface
	*Run
}

func (c core) Namespaces() typedcorev1.NamespaceInterface { return namespaces{Run: c.Run} }

func (n namespaces) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return read(ctx, n.Run, func(*Cluster) (*corev1.Namespace, error) {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: clusterID}}, nil
	})
}

type nodes struct {
	typedcorev1.NodeInterface
	*Run
}

func (c core) Nodes() typedcorev1.NodeInterface { return nodes{Run: c.Run} }

func (n nodes) List(ctx context.Context, _ metav1.ListOptions) (*corev1.NodeList, error) {
	slow := false
	list, err := read(ctx, n.Run, func(c *Cluster) (*corev1.NodeList, error) {
		slow = c.stored.workloadBroken || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.fault != "" && (!n.ready() || n.fault == EtcdStops) })
		return &corev1.NodeList{Items: c.nodeObjects()}, nil
	})
	if slow {
		// A gate that stays shut would otherwise poll a hundred times.
		_ = sleep(ctx, time.Second)
	}
	return list, err
}

func (n nodes) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	return read(ctx, n.Run, func(c *Cluster) (*corev1.Node, error) {
		return &c.nodeObjects()[slices.Index(c.nodes, c.node(name))], nil
	})
}

func (n nodes) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Node, error) {
	return nil, n.write(ctx, func(e *Event) (func() error, error) {
		target, cordons := n.cluster.node(name), bytes.Contains(patch, []byte(`"unschedulable":true`))
		if e.Kind, e.Node = Uncordon, name; cordons {
			e.Kind, e.Fails = Cordon, target.fault == DrainFails
		}
		return func() error {
			if e.Fails {
				return apierrors.NewForbidden(schema.GroupResource{Resource: "nodes"}, name, errors.New("a webhook says no"))
			}
			target.cordoned = cordons
			return nil
		}, nil
	})
}

type pods struct {
	typedcorev1.PodInterface
	*Run
}

func (c core) Pods(string) typedcorev1.PodInterface { return pods{Run: c.Run} }

// List has only static pods, so a drain is its cordon.
func (p pods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	return read(ctx, p.Run, func(c *Cluster) (*corev1.PodList, error) {
		if options.FieldSelector != "" {
			return &corev1.PodList{}, nil
		}
		return &corev1.PodList{Items: c.podObjects()}, nil
	})
}

type apps struct {
	typedappsv1.AppsV1Interface
	*Run
}

func (a api) AppsV1() typedappsv1.AppsV1Interface { return apps{Run: a.Run} }

type deployments struct {
	typedappsv1.DeploymentInterface
	*Run
}

func (a apps) Deployments(string) typedappsv1.DeploymentInterface { return deployments{Run: a.Run} }

func (d deployments) List(ctx context.Context, _ metav1.ListOptions) (*appsv1.DeploymentList, error) {
	return read(ctx, d.Run, func(c *Cluster) (*appsv1.DeploymentList, error) {
		return &appsv1.DeploymentList{Items: c.deployments()}, nil
	})
}

type daemonSets struct {
	typedappsv1.DaemonSetInterface
	*Run
}

func (a apps) DaemonSets(string) typedappsv1.DaemonSetInterface { return daemonSets{Run: a.Run} }

func (d daemonSets) List(context.Context, metav1.ListOptions) (*appsv1.DaemonSetList, error) {
	defer d.cluster.lock()()
	return &appsv1.DaemonSetList{Items: slices.Clone(d.cluster.stored.daemonSets)}, nil
}

func (daemonSets) Get(context.Context, string, metav1.GetOptions) (*appsv1.DaemonSet, error) {
	return nil, errNotFound
}

type configMaps struct {
	typedcorev1.ConfigMapInterface
	*Run
}

func (c core) ConfigMaps(string) typedcorev1.ConfigMapInterface { return configMaps{Run: c.Run} }

func (m configMaps) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return read(ctx, m.Run, func(c *Cluster) (*corev1.ConfigMap, error) { return &corev1.ConfigMap{Data: c.stored.progress}, nil })
}

func (m configMaps) Patch(ctx context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.ConfigMap, error) {
	var changed struct{ Data map[string]string }
	if err := json.Unmarshal(patch, &changed); err != nil {
		return nil, err
	}
	return nil, m.write(ctx, func(e *Event) (func() error, error) {
		if e.Kind = Summary; changed.Data["hop."+string(e.Component)] != "" {
			e.Kind = Record
			key := "hop." + string(e.Component)
			for _, n := range m.cluster.nodes {
				if note := `"afterNode ` + n.address + `"`; strings.Contains(changed.Data[key], note) && !strings.Contains(m.cluster.stored.progress[key], note) {
					e.Node = n.name
				}
			}
		}
		return func() error {
			merged := map[string]string{}
			maps.Copy(merged, m.cluster.stored.progress)
			maps.Copy(merged, changed.Data)
			m.cluster.stored.progress = merged
			return nil
		}, nil
	})
}
