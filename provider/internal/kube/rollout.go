package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Rollout is how far a workload's pods have followed its template.
type Rollout struct {
	// Seen says that its controller has looked at the template. The counts mean nothing before that.
	Seen                     bool
	Want, Updated, Available int32
	// Old counts pods of earlier templates.
	Old int32
}

// Unfinished says what is missing, or is nil once every pod is updated and available.
func (r Rollout) Unfinished() error {
	switch {
	case !r.Seen:
		return fmt.Errorf("its controller has not seen the change")
	case r.Updated < r.Want || r.Available < r.Want || r.Old > 0:
		return fmt.Errorf("%d of %d pods are updated, and %d available", r.Updated, r.Want, r.Available)
	}
	return nil
}

// Rollout reads a Deployment, DaemonSet or StatefulSet. What nothing rolls out by itself counts as finished:
// any other kind, a paused Deployment, and pods that are replaced only when someone deletes them.
func (c *Client) Rollout(ctx context.Context, kind, namespace, name string) (Rollout, error) {
	apps, finished := c.Core.AppsV1(), Rollout{Seen: true}
	switch kind {
	case "Deployment":
		d, err := apps.Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil || d.Spec.Paused {
			return finished, err
		}
		return Rollout{
			Seen: d.Status.ObservedGeneration >= d.Generation, Want: *d.Spec.Replicas, Updated: d.Status.UpdatedReplicas,
			Available: d.Status.AvailableReplicas, Old: d.Status.Replicas - d.Status.UpdatedReplicas,
		}, nil
	case "DaemonSet":
		d, err := apps.DaemonSets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil || d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			return finished, err
		}
		return Rollout{
			Seen: d.Status.ObservedGeneration >= d.Generation, Want: d.Status.DesiredNumberScheduled,
			Updated: d.Status.UpdatedNumberScheduled, Available: d.Status.NumberAvailable,
		}, nil
	case "StatefulSet":
		s, err := apps.StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil || s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			return finished, err
		}
		rollout := Rollout{
			Seen: s.Status.ObservedGeneration >= s.Generation, Want: *s.Spec.Replicas,
			Updated: s.Status.UpdatedReplicas, Available: s.Status.AvailableReplicas,
		}
		if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil {
			// Pods below the partition are meant to stay as they are.
			rollout.Updated = min(rollout.Want, rollout.Updated+*rolling.Partition)
		}
		return rollout, nil
	}
	return finished, nil
}
