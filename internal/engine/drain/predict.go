package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// related holds the objects that the catalog's budget rules read, by resource.
type related = map[string][]map[string]any

// Predict says what stands in the way of draining each node, and what that takes down. It only reads.
func (d *Drainer) Predict(ctx context.Context, c *cluster.Cluster, w *cluster.Workloads, nodes []cluster.Node) ([]guard.Finding, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	var v *view
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if v, err = d.observe(ctx, w, reopened); err != nil {
			return err
		}
		return markManaged(v, d.Catalog.Gates.Budgets, func(resources []catalog.Resource) (related, error) { return d.readRelated(ctx, resources) })
	})
	if err != nil {
		return nil, err
	}

	findings := guard.DeleteBehind(v.budgets, d.Rollout.DeleteBehind)
	for _, node := range nodes {
		switch d.Mode(c, node) {
		case policy.DrainNone:
			findings = append(findings, guard.UndrainedOutage(v.placement, v.services, node.Name)...)
			continue
		case policy.DrainEvict:
			findings = append(findings, guard.Budgets(v.placement, v.budgets, d.Rollout.DeleteBehind, node.Name)...)
		}
		findings = append(findings, guard.DrainOutage(v.placement, v.services, node.Name)...)
		findings = append(findings, guard.PodHeadroom(v.placement, node.Name)...)
	}
	return findings, nil
}

// reopened is a node as the next drain will find it: the one at which a hop was interrupted is back by then.
func reopened(node corev1.Node) corev1.Node {
	if Cordoned(cluster.Node{Object: node}) {
		node.Spec.Unschedulable = false
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") })
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	return node
}

func (d *Drainer) readRelated(ctx context.Context, resources []catalog.Resource) (related, error) {
	all := related{}
	for _, resource := range resources {
		objects, err := d.Kube.Objects(ctx, resource.Kind(), "", "")
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource, err)
		}
		all[string(resource)] = nil
		for _, object := range objects {
			all[string(resource)] = append(all[string(resource)], object.Object)
		}
	}
	return all, nil
}

// markManaged finds the budgets that an add-on releases by itself, and asks the catalog where it will not.
func markManaged(v *view, rules map[string]catalog.Budget, read func([]catalog.Resource) (related, error)) error {
	objects := make([]map[string]any, len(v.budgets))
	for i := range v.budgets {
		var err error
		if objects[i], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&v.budgets[i].PodDisruptionBudget); err != nil {
			return err
		}
	}
	pods := sync.OnceValue(func() map[string][]expr.Pod {
		return expr.PodsByNamespace(v.placement.Pods, cluster.PodReady, v.placement.Tied)
	})
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		rule := rules[name]
		related := sync.OnceValues(func() (related, error) { return read(rule.Related) })
		for i := range v.budgets {
			budget, input := &v.budgets[i], expr.Input{Object: objects[i]}
			matches, err := rule.Matches.Eval(input)
			if matches {
				if input.Related, err = related(); err != nil {
					return err
				}
				input.Pods = pods()[budget.Namespace]
				err = manage(budget, budget.Behind(v.placement.In(budget.Namespace)), rule, input)
			}
			if err != nil {
				return fmt.Errorf("the catalog's rule for %s budgets fails on %s: %w", name, budget.Ref(), err)
			}
		}
	}
	return nil
}

func manage(budget *cluster.Budget, behind []*corev1.Pod, rule catalog.Budget, input expr.Input) (err error) {
	budget.Managed, budget.Advice, budget.ProtectsData = true, rule.Advice, rule.ProtectsData
	budget.Blocks, budget.Waits = map[string]string{}, map[string]string{}
	for _, pod := range behind {
		input.Node = pod.Spec.NodeName
		if budget.Blocks[input.Node], err = rule.Blocks.Eval(input); err != nil {
			return err
		}
		if budget.Waits[input.Node], err = rule.Waits.Eval(input); err != nil {
			return err
		}
	}
	return nil
}
