// Package drain empties a node from the client's side, and says beforehand how that will go.
//
// A drain is a loop: read the cluster, pick the pods that may go now, remove them. It never overrides a budget that the
// operator did not name. kubectl's drain does not fit: it removes all pods at once, gives up when the API blinks, and
// on a retry evicts whichever pod has the name by then.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const (
	parallelEvictions = 16
	controlPlaneTaint = "node-role.kubernetes.io/control-plane"
)

// Drainer drains the nodes of one hop, also several at once.
type Drainer struct {
	Kube    *kube.Client
	Catalog *catalog.Catalog
	Rollout policy.Rollout
	// Say keeps a line, and Awaiting hears what the drain waits for. Only Drain needs these two.
	Say, Awaiting func(string)

	// turn lets one drain at a time look and evict, so that two cannot each take one of a service's two replicas.
	turn wait.Mutex
	// readyBefore is how many ready pods a workload had before a drain took one.
	readyBefore map[cluster.Owner]int
}

// Mode is how a node will be drained: never auto.
func (d *Drainer) Mode(c *cluster.Cluster, node cluster.Node) policy.DrainMode {
	if d.Rollout.Drain != policy.DrainAuto {
		return d.Rollout.Drain
	}
	if len(c.Foreign) > 0 || slices.ContainsFunc(c.Nodes, func(other cluster.Node) bool { return other.Name != node.Name && schedulable(other) }) {
		return policy.DrainEvict
	}
	return policy.DrainNone
}

// schedulable overlooks the operator's own taints, which the pods may well tolerate, and hop's passing cordons.
func schedulable(node cluster.Node) bool {
	return (Cordoned(node) || (node.Ready() && !node.Object.Spec.Unschedulable)) &&
		!slices.ContainsFunc(node.Object.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == controlPlaneTaint && taint.Effect != corev1.TaintEffectPreferNoSchedule
		})
}

// Drain cordons a node and removes its pods. If it fails, or ctx ends, it lifts its own cordon again.
func (d *Drainer) Drain(ctx context.Context, node cluster.Node, mode policy.DrainMode) ([]Moved, error) {
	if mode == policy.DrainNone {
		return nil, nil
	}
	run := &draining{Drainer: d, node: node.Name, mode: mode}
	err := run.empty(ctx)
	if err == nil {
		return run.moved, nil
	}
	if timeout := (*wait.Timeout)(nil); errors.As(err, &timeout) {
		err = fmt.Errorf("%s is not drained %w\nIt was not rebooted. Free those pods, add their budget to rollout.deleteBehind, "+
			"or raise rollout.timeouts.drain; then run the update again", node.Name, err)
	}
	ctx, cancel := urgent.CleanUp(ctx)
	defer cancel()
	return run.moved, errors.Join(err, d.Uncordon(ctx, node.Name))
}

// draining is the drain of one node.
type draining struct {
	*Drainer
	node string
	mode policy.DrainMode
	// departure is nil until the node is cordoned.
	departure *departure
	moved     []Moved
	election  election
}

func (r *draining) empty(ctx context.Context) error {
	return wait.For(ctx, r.Rollout.Timeouts.Drain, r.Awaiting, func(ctx context.Context) error {
		r.turn.Lock()
		defer r.turn.Unlock()
		err := r.round(ctx)
		if apierrors.IsForbidden(err) {
			return wait.Final(fmt.Errorf("draining %s: %w", r.node, err))
		}
		return err
	})
}

// round removes the pods that may go now. Its error says what is left, and why.
func (r *draining) round(ctx context.Context) error {
	if err := r.election.await(ctx, r.Kube); err != nil {
		return err
	}
	if r.departure == nil {
		if err := r.cordon(ctx, r.node); err != nil {
			return err
		}
	}
	v, err := r.readView(ctx)
	if err != nil {
		return err
	}
	if r.departure == nil {
		// Earlier drains have moved pods since the preview.
		for _, finding := range guard.DrainOutage(v.placement, v.services, r.node) {
			r.Say(fmt.Sprintf("[%s] %s: %s", finding.Guard, r.node, finding.Seen))
		}
		if r.readyBefore == nil {
			r.readyBefore = map[cluster.Owner]int{}
		}
		r.departure = newDeparture(v, r.node, r.deletes, r.readyBefore)
	}

	going, waiting := r.departure.pick(v)
	if len(going) > 0 {
		waiting = append(r.removeAll(ctx, v, going), waiting...)
	}
	if len(waiting) > 0 {
		return errors.New(spelling.Some(waiting, 5, "; ") + ".")
	}
	return nil
}

// deletes reports whether the operator chose to pass the pod's budgets by.
func (r *draining) deletes(v *view, pod *corev1.Pod) bool {
	return r.mode == policy.DrainDelete || slices.ContainsFunc(v.budgetsOf(pod), func(ref string) bool {
		return cluster.NamesBudget(r.Rollout.DeleteBehind, ref)
	})
}

// removeAll says how each pod stands afterwards, those that were refused first.
func (r *draining) removeAll(ctx context.Context, v *view, pods []*corev1.Pod) []string {
	errs := make([]error, len(pods))
	var group errgroup.Group
	group.SetLimit(parallelEvictions)
	for i, pod := range pods {
		group.Go(func() error {
			errs[i] = r.remove(ctx, pod, r.deletes(v, pod))
			return nil
		})
	}
	_ = group.Wait()

	var refused, stopping []string
	for i, pod := range pods {
		switch err, budgets := errs[i], v.budgetsOf(pod); {
		case err == nil:
			r.moved = append(r.moved, moved(v, pod))
			fallthrough
		case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
			stopping = append(stopping, cluster.PodName(pod)+" is stopping")
		case apierrors.IsTooManyRequests(err) && len(budgets) > 0:
			refused = append(refused, fmt.Sprintf("%s is held by budget %s", cluster.PodName(pod), budgets[0]))
		default:
			refused = append(refused, fmt.Sprintf("%s cannot be removed (%v)", cluster.PodName(pod), err))
		}
	}
	return append(refused, stopping...)
}

// remove leaves the pod its normal grace period, and never hits a successor of the same name.
func (d *Drainer) remove(ctx context.Context, pod *corev1.Pod, pastBudgets bool) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if pastBudgets {
		return d.Kube.Core.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
	}
	// The typed call would sit out a budget's Retry-After, and then evict on a view that is ten seconds old.
	return d.Kube.Core.PolicyV1().RESTClient().Post().AbsPath("/api/v1").MaxRetries(0).
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}).
		Do(ctx).Error()
}
