package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// mostShare is how many times its share a worker may carry.
	mostShare = 1.25
	// A smaller gap to the idlest worker is not worth a pod's restart: in pods, and as a share of a node's room.
	leastPods, leastUsage = 2, 0.05
)

// workers leaves out nodes that a taint keeps for special pods.
func workers(all []load) []load {
	return slices.DeleteFunc(slices.Clone(all), func(l load) bool {
		return slices.ContainsFunc(l.node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
		})
	})
}

// overloaded lists, heaviest first, the workers with more than mostShare times their share.
func overloaded(all []load) (over []load, share float64) {
	for _, l := range all {
		share += l.weight / float64(len(all))
	}
	for _, l := range slices.Backward(all) {
		least := map[bool]float64{true: leastUsage, false: leastPods}[l.measured]
		if l.weight > mostShare*share && l.weight-all[0].weight >= least {
			over = append(over, l)
		}
	}
	return over, share
}

func (d *Drainer) describe(all []load) string {
	if over, _ := overloaded(all); len(over) == 0 {
		return ""
	}
	var each []string
	for _, l := range slices.Backward(all) {
		each = append(each, l.node.Name+" has "+l.text)
	}
	if most := 8; len(each) > most {
		each = slices.Concat(each[:most/2], []string{fmt.Sprintf("%d more are between", len(each)-most)}, each[len(each)-most/2:])
	}
	next := "rollout.rebalance: true has the next hop even it out."
	if d.Rollout.Rebalance {
		next = "hop has moved all that it may."
	}
	return "The load is uneven: " + strings.Join(each, "; ") + ". " + next
}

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

// balancing is one rebalance.
type balancing struct {
	*Drainer
	// movable holds the pods that may still be tried, so that none moves twice.
	movable map[types.UID]bool
	// usage follows the moves, as the metrics API lags by a minute. ofPods is by namespace/name.
	usage, ofPods map[string]corev1.ResourceList
	// closed are the nodes that it has cordoned, so that the scheduler sends no pod back.
	closed []string
}

// Rebalance moves displaced pods off the workers that have too much, one at a time, until none has or no pod may move.
// It stops when proceed fails, and gives the number of moves.
func (d *Drainer) Rebalance(ctx context.Context, displaced Displaced, proceed func() error) (moves int, err error) {
	b := &balancing{Drainer: d, usage: d.usage(ctx), ofPods: d.podUsage(ctx)}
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
		if b.movable == nil {
			b.movable = map[types.UID]bool{}
			for i := range v.placement.Pods {
				b.movable[v.placement.Pods[i].UID] = displaced.has(&v.placement.Pods[i])
			}
		}
		pod, full := b.pick(v)
		if pod == nil {
			return moves, nil
		}
		if err := b.close(ctx, full); err != nil {
			return moves, err
		}
		b.movable[pod.UID] = false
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

func (b *balancing) look(ctx context.Context) (v *view, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		v, err = (&draining{Drainer: b.Drainer}).readView(ctx)
		return err
	})
	return v, err
}

// close cordons some nodes, and lifts its earlier cordons from all others.
func (b *balancing) close(ctx context.Context, nodes []string) (err error) {
	for _, name := range b.closed {
		if !slices.Contains(nodes, name) {
			err = errors.Join(err, b.Uncordon(ctx, name))
		}
	}
	before := b.closed
	b.closed = nodes
	for _, name := range nodes {
		if !slices.Contains(before, name) {
			err = errors.Join(err, b.cordon(ctx, name))
		}
	}
	return err
}

// pick gives the next pod to move, and the nodes that must not get it.
func (b *balancing) pick(v *view) (next *corev1.Pod, full []string) {
	all, _ := loads(v.nodes, v.placement, b.usage)
	all = workers(all)
	over, share := overloaded(all)
	for _, busy := range over {
		for _, pod := range busy.pods {
			if !b.mayMove(v, pod) {
				continue
			}
			var open []corev1.Node
			full = nil
			for _, l := range all {
				// A node takes it only if it then has less than the busy one has now.
				if after := l.weight + b.weigh(pod, l); l.weight < share && after < busy.weight && after > l.weight {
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

// weigh is what a pod would add to a node's weight.
func (b *balancing) weigh(pod *corev1.Pod, on load) (added float64) {
	if !on.measured {
		return 1
	}
	for name, used := range b.ofPods[cluster.PodName(pod)] {
		has := on.node.Status.Allocatable[name]
		added = max(added, float64(used.MilliValue())/float64(max(has.MilliValue(), 1)))
	}
	return added
}

// mayMove is true only of one replica among several that are all ready, and that keeps nothing on its node.
func (b *balancing) mayMove(v *view, pod *corev1.Pod) bool {
	owner := cluster.OwnerOf(pod)
	_, kept := v.kept[cluster.PodName(pod)]
	onHost := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil || volume.Ephemeral != nil })
	return b.movable[pod.UID] && !kept && !onHost && v.wanted[owner] > 1 && replicasOf(v, owner, "").ready >= v.wanted[owner] &&
		!v.placement.Local(pod) && !v.placement.SharesVolume(pod, v.placement.Of(owner))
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
		}
		for name, used := range b.ofPods[cluster.PodName(pod)] {
			b.shift(pod.Spec.NodeName, name, -used.MilliValue())
			b.shift(pods[i].Spec.NodeName, name, used.MilliValue())
		}
		return nil
	})
}

func (b *balancing) shift(node string, name corev1.ResourceName, milli int64) {
	if usage := b.usage[node]; usage != nil {
		used := usage[name]
		usage[name] = *resource.NewMilliQuantity(used.MilliValue()+milli, used.Format)
	}
}

// podUsage is empty without a metrics API.
func (d *Drainer) podUsage(ctx context.Context) map[string]corev1.ResourceList {
	objects, _ := d.Kube.Objects(ctx, metricsAPI.WithResource("pods"), "", "")
	usage := map[string]corev1.ResourceList{}
	for _, object := range objects {
		var metrics struct {
			Containers []struct {
				Usage corev1.ResourceList `json:"usage"`
			} `json:"containers"`
		}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &metrics) // A pod without figures is not moved.
		total := corev1.ResourceList{}
		for _, container := range metrics.Containers {
			for name, used := range container.Usage {
				used.Add(total[name])
				total[name] = used
			}
		}
		usage[object.GetNamespace()+"/"+object.GetName()] = total
	}
	return usage
}
