package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
)

const settleTimeout = 3 * time.Minute

var (
	deployments = newKind("apps/v1", "deployments", "Deployment")
	daemonSets  = newKind("apps/v1", "daemonsets", "DaemonSet")
	apiServices = newKind("apiregistration.k8s.io/v1", "apiservices", "APIService")
)

// Settle waits until all that was installed is ready, and no stand-in has anything under way.
func (w *Workloads) Settle(ctx context.Context) error {
	var awaited string
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, settleTimeout, true, func(ctx context.Context) (bool, error) {
		awaited = w.unsettled(ctx)
		return awaited == "", nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", awaited, err)
	}
	return nil
}

func (w *Workloads) unsettled(ctx context.Context) string {
	installed := metav1.ListOptions{LabelSelector: standInLabel}
	for _, k := range []kind{deployments, daemonSets, statefulSets, apiServices} {
		if awaited := w.first(ctx, k, installed, func(o *unstructured.Unstructured) bool { return !rolledOut(k, o) }); awaited != "" {
			return awaited
		}
	}
	if awaited := w.first(ctx, services, installed, func(o *unstructured.Unstructured) bool {
		return !w.backed(o.GetNamespace(), o.GetName())
	}); awaited != "" {
		return awaited
	}

	// A pass says what is under way only if the caches hold what was just applied.
	for _, k := range slices.Concat([]kind{crds, claims, statefulSets, storageClasses, validatingWebhooks}, customKinds) {
		var options metav1.ListOptions
		if filter(k)(&options); w.informer(k) == nil {
			continue
		}
		if awaited := w.first(ctx, k, options, func(o *unstructured.Unstructured) bool {
			return w.cached(k, o.GetNamespace(), o.GetName()) == nil
		}); awaited != "" {
			return awaited
		}
	}
	p := w.run()
	if p.err != nil {
		return fmt.Sprintf("the stand-ins (%v)", p.err)
	}
	return cmp.Or(p.awaited, w.first(ctx, budgets, metav1.ListOptions{}, func(o *unstructured.Unstructured) bool {
		return !rolledOut(budgets, o)
	}))
}

// first names the first live object that is awaited, if there is one.
func (w *Workloads) first(ctx context.Context, k kind, options metav1.ListOptions, awaited func(*unstructured.Unstructured) bool) string {
	list, err := w.plane.Dynamic().Resource(k.GroupVersionResource).List(ctx, options)
	if err != nil {
		return fmt.Sprintf("the list of %s (%v)", k.Resource, err)
	}
	for i := range list.Items {
		if object := &list.Items[i]; awaited(object) {
			return k.name + " " + object.GetName()
		}
	}
	return ""
}

func rolledOut(k kind, object *unstructured.Unstructured) bool {
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(object.Object, path...)
		return n
	}
	observed := number("status", "observedGeneration") == object.GetGeneration()
	switch k {
	case apiServices:
		var service withConditions
		return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service) == nil && service.Status.hold("Available")
	case budgets:
		return observed
	case daemonSets:
		return observed && number("status", "numberReady") == number("status", "desiredNumberScheduled")
	default:
		return observed && number("status", "readyReplicas") == number("spec", "replicas")
	}
}
