package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
)

// view is the cluster as one round of a drain, or a prediction, sees it.
type view struct {
	nodes     []corev1.Node
	volumes   []corev1.PersistentVolume
	placement *cluster.Placement
	wanted    map[cluster.Owner]int
	budgets   []cluster.Budget
	services  []corev1.Service
	// webhooks holds the ready pods behind each Service that a fail-closed admission webhook calls.
	webhooks map[string][]string
	// kept holds the pods that an add-on is not done with, and the object that says so.
	kept map[string]string
}

func (v *view) budgetsOf(pod *corev1.Pod) (refs []string) {
	for i := range v.budgets {
		if budget := &v.budgets[i]; budget.Namespace == pod.Namespace && len(budget.Behind([]*corev1.Pod{pod})) > 0 {
			refs = append(refs, budget.Ref())
		}
	}
	return refs
}

// listInto reads a whole list as part of a group.
func listInto[T any, L runtime.Object](ctx context.Context, group *errgroup.Group, into *[]T, list func(context.Context, metav1.ListOptions) (L, error)) {
	group.Go(func() (err error) {
		*into, err = kube.List[T](ctx, list, metav1.ListOptions{})
		return err
	})
}

// observe reads what decides where the workloads' pods can go, with each node taken as `as` returns it.
func (d *Drainer) observe(ctx context.Context, w *cluster.Workloads, as func(corev1.Node) corev1.Node) (*view, error) {
	var (
		v       = &view{wanted: w.Replicas()}
		budgets []policyv1.PodDisruptionBudget
		core    = d.Kube.Core.CoreV1()
	)
	group, ctx := errgroup.WithContext(ctx)
	listInto(ctx, group, &v.nodes, core.Nodes().List)
	listInto(ctx, group, &v.volumes, core.PersistentVolumes().List)
	listInto(ctx, group, &v.services, core.Services("").List)
	listInto(ctx, group, &budgets, d.Kube.Core.PolicyV1().PodDisruptionBudgets("").List)
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("reading what a drain depends on: %w", err)
	}
	for i := range v.nodes {
		v.nodes[i] = as(v.nodes[i])
	}
	v.placement = cluster.NewPlacement(v.nodes, w.Pods, v.volumes)
	for _, budget := range budgets {
		v.budgets = append(v.budgets, cluster.Budget{PodDisruptionBudget: budget})
	}
	return v, nil
}

// readView reads the pods first, so that what holds them back is never older than they are.
func (r *draining) readView(ctx context.Context) (v *view, err error) {
	w, err := r.Kube.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	var (
		webhooks map[string][]string
		kept     map[string]string
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v, err = r.observe(ctx, w, func(node corev1.Node) corev1.Node { return node })
		return err
	})
	group.Go(func() (err error) {
		webhooks, err = r.webhookBackends(ctx)
		return err
	})
	group.Go(func() (err error) {
		kept, err = r.keptPods(ctx, w)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	v.webhooks, v.kept = webhooks, kept
	return v, nil
}

func (d *Drainer) webhookBackends(ctx context.Context) (map[string][]string, error) {
	backends, err := d.failClosedServices(ctx)
	if err != nil || len(backends) == 0 {
		return nil, err
	}
	var names []string
	for service := range backends {
		_, name, _ := strings.Cut(service, "/")
		names = append(names, name)
	}
	endpointSlices, err := kube.List[discoveryv1.EndpointSlice](ctx, d.Kube.Core.DiscoveryV1().EndpointSlices("").List,
		metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s)", discoveryv1.LabelServiceName, strings.Join(names, ","))})
	for _, slice := range endpointSlices {
		service := slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
		if _, called := backends[service]; !called {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if pod, ready := endpoint.TargetRef, endpoint.Conditions.Ready; pod != nil && (ready == nil || *ready) {
				backends[service] = append(backends[service], slice.Namespace+"/"+pod.Name)
			}
		}
	}
	return backends, err
}

func (d *Drainer) failClosedServices(ctx context.Context) (map[string][]string, error) {
	var (
		validating []admissionv1.ValidatingWebhookConfiguration
		mutating   []admissionv1.MutatingWebhookConfiguration
		admission  = d.Kube.Core.AdmissionregistrationV1()
	)
	group, ctx := errgroup.WithContext(ctx)
	listInto(ctx, group, &validating, admission.ValidatingWebhookConfigurations().List)
	listInto(ctx, group, &mutating, admission.MutatingWebhookConfigurations().List)
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("listing admission webhooks: %w", err)
	}
	services := map[string][]string{}
	add := func(failure *admissionv1.FailurePolicyType, service *admissionv1.ServiceReference) {
		if service != nil && (failure == nil || *failure == admissionv1.Fail) {
			services[service.Namespace+"/"+service.Name] = nil
		}
	}
	for _, config := range validating {
		for _, webhook := range config.Webhooks {
			add(webhook.FailurePolicy, webhook.ClientConfig.Service)
		}
	}
	for _, config := range mutating {
		for _, webhook := range config.Webhooks {
			add(webhook.FailurePolicy, webhook.ClientConfig.Service)
		}
	}
	return services, nil
}

func (r *draining) keptPods(ctx context.Context, w *cluster.Workloads) (map[string]string, error) {
	kept := map[string]string{}
	gates := r.Catalog.Gates.Addons
	for _, addon := range slices.Sorted(maps.Keys(gates)) {
		for resource, rule := range gates[addon].Resources {
			if rule.Keep.IsZero() {
				continue
			}
			objects, err := r.Kube.Objects(ctx, resource.Kind(), "", rule.Selector)
			if err != nil {
				return nil, fmt.Errorf("listing %s: %w", resource, err)
			}
			if err := addKept(kept, rule, objects, w, r.node); err != nil {
				return nil, fmt.Errorf("the catalog's %s gate: %w", addon, err)
			}
		}
	}
	return kept, nil
}

func addKept(kept map[string]string, rule catalog.GateRule, objects []unstructured.Unstructured, w *cluster.Workloads, node string) error {
	if len(objects) == 0 {
		return nil
	}
	pods := expr.PodsByNamespace(w.Pods, cluster.PodReady, cluster.PodUnschedulable)
	for _, object := range objects {
		namespace := object.GetNamespace()
		keeper := fmt.Sprintf("%s %s/%s", object.GetKind(), namespace, object.GetName())
		names, err := rule.Keep.Eval(expr.Input{Object: object.Object, Pods: pods[namespace], Node: node})
		if err != nil {
			return fmt.Errorf("%s: %w", keeper, err)
		}
		for _, name := range names {
			kept[namespace+"/"+name] = keeper
		}
	}
	return nil
}
