package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Displaced tells the pods that replace those which a hop's drains have removed.
type Displaced struct {
	Moved []Moved
	// Since is when the hop began, if an earlier run has drained nodes too. That run's list is lost.
	Since time.Time
}

func (d Displaced) has(pod *corev1.Pod) bool {
	if !d.Since.IsZero() && pod.CreationTimestamp.After(d.Since) {
		return true
	}
	first := slices.IndexFunc(d.Moved, func(m Moved) bool { return m.Owner == cluster.OwnerOf(pod) })
	return first >= 0 && !slices.Contains(d.Moved[first].Known, pod.UID)
}

// markOf stands for one pod in a hop's record. It is the start of the pod's UID, which keeps the record small.
func markOf(pod *corev1.Pod) string { return string(pod.UID[:min(len(pod.UID), 8)]) }

// Marks lists the displaced pods that run now. A pod that replaces one of them later is not among them.
func (d *Drainer) Marks(ctx context.Context, displaced Displaced) (marks []string, err error) {
	v, err := d.look(ctx)
	if err != nil {
		return nil, err
	}
	for i := range v.placement.Pods {
		if pod := &v.placement.Pods[i]; displaced.has(pod) && v.wanted[cluster.OwnerOf(pod)] > 1 {
			marks = append(marks, markOf(pod))
		}
	}
	return marks, nil
}

// balancing is one rebalance.
type balancing struct {
	*Drainer
	// metrics follows the moves, as the metrics API lags by a minute.
	metrics
	// movable holds the pods that may still be tried, so that none moves twice.
	movable map[string]bool
	// leftOut are the nodes that it neither cordons nor takes a pod from.
	leftOut []string
	// closed are the nodes that it has cordoned, so that the scheduler sends no pod back.
	closed []string
}

// Rebalance moves marked pods off the workers that have too much, one at a time, until none has or no pod may move.
// It stops when proceed fails, and gives the number of moves.
func (d *Drainer) Rebalance(ctx context.Context, marks []string, leftOut []string, proceed func() error) (moves int, err error) {
	b := &balancing{Drainer: d, metrics: metrics{d.usage(ctx), d.podUsage(ctx)}, movable: map[string]bool{}, leftOut: leftOut}
	for _, mark := range marks {
		b.movable[mark] = true
	}
	defer func() {
		ctx, cancel := urgent.CleanUp(ctx)
		defer cancel()
		err = errors.Join(err, b.close(ctx, nil))
	}()
	for {
		v, err := b.look(ctx)
		if err = cmp.Or(err, proceed()); err != nil {
			return moves, err
		}
		pod, full := b.pick(v)
		if pod == nil {
			return moves, nil
		}
		if err := b.close(ctx, full); err != nil {
			return moves, err
		}
		delete(b.movable, markOf(pod))
		// A budget that refuses is never passed by for the sake of an even load.
		if err := b.remove(ctx, pod, false); apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			continue
		} else if err != nil {
			return moves, err
		}
		moves++
		if err := b.awaitReplacement(ctx, pod, moved(v, pod)); err != nil {
			return moves, err
		}
	}
}

func (d *Drainer) look(ctx context.Context) (v *view, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		v, err = (&draining{Drainer: d}).readView(ctx)
		return err
	})
	return v, err
}

// close cordons some nodes, and lifts its earlier cordons from all others. It forgets only a cordon that it has lifted.
func (b *balancing) close(ctx context.Context, nodes []string) (err error) {
	b.closed = slices.DeleteFunc(b.closed, func(name string) bool {
		if slices.Contains(nodes, name) {
			return false
		}
		failure := b.Uncordon(ctx, name)
		err = errors.Join(err, failure)
		return failure == nil
	})
	for _, name := range nodes {
		if !slices.Contains(b.closed, name) && !slices.Contains(b.leftOut, name) {
			b.closed = append(b.closed, name)
			err = errors.Join(err, b.cordon(ctx, name))
		}
	}
	return err
}

// pick gives the next pod to move, and the nodes that must not get it.
func (b *balancing) pick(v *view) (next *corev1.Pod, full []string) {
	all := b.workers(v.nodes, v.placement)
	over, share := overloaded(all)
	for _, busy := range over {
		for _, pod := range busy.pods {
			if slices.Contains(b.leftOut, busy.node.Name) || !b.mayMove(v, pod) {
				continue
			}
			var open []corev1.Node
			full = nil
			for _, l := range all {
				// A node takes it only if it then has less than the busy one has now.
				if after := l.weight + b.weigh(l, pod); l.weight < share && after < busy.weight && after > l.weight {
					open = append(open, reopened(*l.node))
				} else {
					full = append(full, l.node.Name)
				}
			}
			if cluster.NewPlacement(open, v.placement.Pods, v.volumes).Movable(pod) {
				return pod, full
			}
		}
	}
	return nil, nil
}

// mayMove is true only of one replica among several that are all ready, and that keeps nothing on its node.
func (b *balancing) mayMove(v *view, pod *corev1.Pod) bool {
	owner := cluster.OwnerOf(pod)
	_, kept := v.kept[cluster.PodName(pod)]
	onHost := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil || volume.Ephemeral != nil })
	return b.movable[markOf(pod)] && spared(v, pod) && !kept && !onHost && v.wanted[owner] > 1 && replicasOf(v, owner, "").ready >= v.wanted[owner] &&
		!v.placement.Local(pod) && !v.placement.SharesVolume(pod, v.placement.Of(owner))
}

// spared reports whether the pod's budget lets it go now. Kubernetes evicts no pod that has more than one.
func spared(v *view, pod *corev1.Pod) bool {
	refs := v.budgetsOf(pod)
	return len(refs) < 2 && !slices.ContainsFunc(v.budgets, func(budget cluster.Budget) bool {
		return slices.Contains(refs, budget.Ref()) && budget.Status.DisruptionsAllowed == 0
	})
}

// uncounted reports whether a ready pod's budget has yet to count it, and would refuse the next move for that alone.
func uncounted(v *view, pod *corev1.Pod) bool {
	refs := v.budgetsOf(pod)
	return slices.ContainsFunc(v.budgets, func(budget cluster.Budget) bool {
		if !slices.Contains(refs, budget.Ref()) || budget.Status.DisruptionsAllowed > 0 {
			return false
		}
		ready := slices.DeleteFunc(budget.Behind(v.placement.In(pod.Namespace)), func(other *corev1.Pod) bool { return !cluster.PodReady(other) })
		return len(ready) > int(budget.Status.DesiredHealthy)
	})
}

func (b *balancing) awaitReplacement(ctx context.Context, pod *corev1.Pod, before Moved) error {
	return wait.For(ctx, b.Rollout.Timeouts.Drain, b.Awaiting, func(ctx context.Context) error {
		v, err := b.look(ctx)
		if err != nil {
			return err
		}
		pods := v.placement.Of(before.Owner)
		i := slices.IndexFunc(pods, func(other *corev1.Pod) bool {
			return !slices.Contains(before.Known, other.UID) && cluster.PodReady(other)
		})
		switch {
		case replicasOf(v, before.Owner, "").stuck:
			// A rule between pods may want it on a node that is closed.
			if err := b.close(ctx, nil); err != nil {
				return err
			}
			fallthrough
		case i < 0, slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return other.UID == pod.UID }):
			return fmt.Errorf("%s to be ready on another node", cluster.PodName(pod))
		case uncounted(v, pods[i]):
			return fmt.Errorf("the budget of %s to count it", cluster.PodName(pods[i]))
		}
		for name, used := range b.pods[cluster.PodName(pod)] {
			b.shift(pod.Spec.NodeName, name, -used.MilliValue())
			b.shift(pods[i].Spec.NodeName, name, used.MilliValue())
		}
		return nil
	})
}

func (b *balancing) shift(node string, name corev1.ResourceName, milli int64) {
	if usage := b.nodes[node]; usage != nil {
		used := usage[name]
		usage[name] = *resource.NewMilliQuantity(used.MilliValue()+milli, used.Format)
	}
}

// podUsage is empty without a metrics API.
func (d *Drainer) podUsage(ctx context.Context) map[string]corev1.ResourceList {
	objects, _ := d.Kube.Objects(ctx, metricsAPI.WithResource("pods"), "", "")
	usage := map[string]corev1.ResourceList{}
	for _, object := range objects {
		var reported struct {
			Containers []struct {
				Usage corev1.ResourceList `json:"usage"`
			} `json:"containers"`
		}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &reported) // A pod without figures is not moved.
		total := corev1.ResourceList{}
		for _, container := range reported.Containers {
			for name, used := range container.Usage {
				used.Add(total[name])
				total[name] = used
			}
		}
		usage[object.GetNamespace()+"/"+object.GetName()] = total
	}
	return usage
}
