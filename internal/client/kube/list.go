package kube

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const pageSize = 500

// List reads all pages of a list, as in List[corev1.Pod](ctx, pods.List, options).
func List[T any, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions) ([]T, error) {
	var all []T
	for options.Limit = pageSize; ; {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		items, err := meta.GetItemsPtr(page)
		if err != nil {
			return nil, err
		}
		typed, ok := items.(*[]T)
		if !ok {
			return nil, fmt.Errorf("a %T holds no %T", page, all)
		}
		all = append(all, *typed...)

		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

// Objects lists any kind, in another version if the cluster serves only that. One that it does not serve at all has no objects.
func (c *Client) Objects(ctx context.Context, kind schema.GroupVersionResource, namespace, selector string) ([]unstructured.Unstructured, error) {
	list := func(kind schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
		return List[unstructured.Unstructured](ctx, c.Dynamic.Resource(kind).Namespace(namespace).List, metav1.ListOptions{LabelSelector: selector})
	}
	objects, err := list(kind)
	// The API server checks a role before it looks for the resource.
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return objects, err
	}
	served, err := c.Mapper.ResourceFor(kind.GroupResource().WithVersion(""))
	if err == nil && served.Group == kind.Group {
		objects, err = list(served)
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil
	}
	return objects, err
}

// Workloads reads what runs in every namespace.
func (c *Client) Workloads(ctx context.Context) (*cluster.Workloads, error) {
	var (
		w    cluster.Workloads
		all  metav1.ListOptions
		apps = c.Core.AppsV1()
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		w.Pods, err = List[corev1.Pod](ctx, c.leanPods, all)
		return err
	})
	group.Go(func() (err error) {
		w.Deployments, err = List[appsv1.Deployment](ctx, apps.Deployments("").List, all)
		return err
	})
	group.Go(func() (err error) {
		w.StatefulSets, err = List[appsv1.StatefulSet](ctx, apps.StatefulSets("").List, all)
		return err
	})
	group.Go(func() (err error) {
		w.DaemonSets, err = List[appsv1.DaemonSet](ctx, apps.DaemonSets("").List, all)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("listing workloads: %w", err)
	}
	return &w, nil
}

// leanPods drops the managed fields, which no plan reads and which are a large part of each pod.
func (c *Client) leanPods(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	page, err := c.Core.CoreV1().Pods("").List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range page.Items {
		page.Items[i].ManagedFields = nil
	}
	return page, nil
}

// Named reads all objects of a resource such as "applications.argoproj.io", or the one with the given name, in whichever
// version the cluster prefers. A resource that it does not serve has none.
func (c *Client) Named(ctx context.Context, resource, name string) ([]unstructured.Unstructured, error) {
	served, err := c.Mapper.ResourceFor(schema.ParseGroupResource(resource).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", resource, err)
	}
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = "metadata.name=" + name
	}
	objects, err := List[unstructured.Unstructured](ctx, c.Dynamic.Resource(served).List, options)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing %s: %w", resource, err)
	}
	return objects, nil
}
