package workloads

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

func (w *Workloads) watchBuiltIn() error {
	errs := []error{w.watchDynamic(crds)}
	for _, k := range builtInKinds {
		shared, err := w.plane.Informers().ForResource(k.GroupVersionResource)
		if err != nil {
			return err
		}
		errs = append(errs, w.watch(k, shared.Informer()))
	}
	return errors.Join(append(errs, w.plane.SyncInformers())...)
}

func (w *Workloads) watch(k kind, informer cache.SharedIndexInformer) error {
	w.caches.Store(k, informer)
	_, err := informer.AddEventHandler(w.pokeOnChange())
	return err
}

func (w *Workloads) watchDynamic(k kind) error {
	informer := dynamicinformer.NewFilteredDynamicInformer(w.plane.Dynamic(), k.GroupVersionResource, "", 0, nil, filter(k)).Informer()
	go informer.RunWithContext(w.ctx)
	return w.watch(k, informer)
}

func filter(k kind) func(*metav1.ListOptions) {
	return func(options *metav1.ListOptions) {
		if k == crds {
			options.LabelSelector = standInLabel
		}
	}
}

// watchDefined starts to watch each custom kind once it is served.
func (p *pass) watchDefined() {
	for _, k := range customKinds {
		crd := one[withConditions](p.Workloads, crds, "", k.GroupResource().String())
		switch {
		case crd == nil:
		case !crd.Status.hold("Established"):
			p.await("the definition of %s", k.Resource)
		case p.informer(k) == nil:
			p.fail(p.watchDynamic(k))
			fallthrough
		case !p.informer(k).HasSynced():
			p.await("the list of %s", k.Resource)
		}
	}
}

func (w *Workloads) informer(k kind) cache.SharedIndexInformer {
	stored, _ := w.caches.Load(k)
	informer, _ := stored.(cache.SharedIndexInformer)
	return informer
}

// all returns the cached objects of a kind, in order of name. Those of a built-in kind must not be changed.
func all[T any](w *Workloads, k kind) []*T {
	informer := w.informer(k)
	if informer == nil {
		return nil
	}
	cached := informer.GetStore().List()
	slices.SortFunc(cached, func(a, b any) int { return cmp.Compare(a.(metav1.Object).GetName(), b.(metav1.Object).GetName()) })
	var objects []*T
	for _, object := range cached {
		if typed := as[T](w, object); typed != nil {
			objects = append(objects, typed)
		}
	}
	return objects
}

// one returns a cached object, or nil.
func one[T any](w *Workloads, k kind, namespace, name string) *T {
	return as[T](w, w.cached(k, namespace, name))
}

func (w *Workloads) cached(k kind, namespace, name string) metav1.Object {
	informer := w.informer(k)
	if informer == nil {
		return nil
	}
	stored, _, _ := informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	object, _ := stored.(metav1.Object)
	return object
}

func as[T any](w *Workloads, object any) *T {
	raw, ok := object.(*unstructured.Unstructured)
	if !ok {
		typed, _ := object.(*T)
		return typed
	}
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed); err != nil {
		w.plane.Log().Warn("ignoring a malformed object", "kind", raw.GetKind(), "name", raw.GetName(), "error", err)
		return nil
	}
	return typed
}

// conditions is the part of a status that most kinds share.
type conditions struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

func (c conditions) hold(kind string) bool {
	return slices.ContainsFunc(c.Conditions, func(c metav1.Condition) bool { return c.Type == kind && c.Status == metav1.ConditionTrue })
}

// serving reports whether a pod exists, is ready and is not on its way out.
func serving(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && kubelet.PodReady(pod)
}

func (w *Workloads) cordoned(name string) bool {
	node := one[corev1.Node](w, nodes, "", name)
	return node == nil || node.Spec.Unschedulable
}

type withConditions struct {
	Status conditions `json:"status"`
}
