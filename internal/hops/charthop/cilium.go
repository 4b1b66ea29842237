package charthop

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Cilium's objects have these names whatever the release is called.
const (
	agentName    = "cilium"
	operatorName = "cilium-operator"
	ciliumConfig = "cilium-config"
	ciliumCA     = "cilium-ca"
)

func (st *releaseState) id(group, kind, name string) diff.ID {
	return diff.ID{Group: group, Kind: kind, Namespace: st.release.Namespace, Name: name}
}

func (st *releaseState) agentID() diff.ID        { return st.id("apps", "DaemonSet", agentName) }
func (st *releaseState) operatorID() diff.ID     { return st.id("apps", "Deployment", operatorName) }
func (st *releaseState) ciliumConfigID() diff.ID { return st.id("", "ConfigMap", ciliumConfig) }

// imageVersion is that of a pod's main container. Versions are compared, not images, as admission may swap registries.
func imageVersion(pod corev1.PodSpec) version.Version {
	for _, container := range pod.Containers {
		if container.Name == "cilium-agent" || container.Name == operatorName {
			return imageref.Version(container.Image)
		}
	}
	return version.Version{}
}

func (st *releaseState) readCilium(ctx context.Context, client *kube.Client) (err error) {
	if st.preflight, err = chart.Remains(ctx, client, preflightRelease, st.release.Namespace); err != nil {
		return err
	}
	var agents kube.Rollout
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		agents, err = client.Rollout(ctx, st.agentID())
		return err
	})
	if st.noAgents = apierrors.IsNotFound(err); err != nil && !st.noAgents {
		return fmt.Errorf("reading Cilium's agents: %w", err)
	}
	declared := st.base.Object("DaemonSet", agentName)
	st.noAgents = st.noAgents && declared != nil

	wanted := imageVersion(chart.PodSpec(declared))
	st.agents, st.outdatedAgents = map[string]version.Version{}, map[string]version.Version{}
	for _, pod := range agents.Pods {
		runs := imageVersion(pod.Spec)
		// A node that is down keeps its old pod, terminating, until it is back.
		if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || runs.IsZero() {
			continue
		}
		st.agents[pod.Spec.NodeName] = runs
		if runs != wanted && !wanted.IsZero() && !agents.Manual {
			st.outdatedAgents[pod.Spec.NodeName] = runs
		}
	}
	return nil
}

// ciliumStatus goes by the agents too: Helm's record does not show a rollout that stalled, or was undone with kubectl.
func (st *releaseState) ciliumStatus(status *plan.Status) {
	status.Nodes = map[string]string{}
	for node, runs := range st.agents {
		status.Nodes[node] = runs.String()
	}
	for _, node := range slices.Sorted(maps.Keys(st.outdatedAgents)) {
		status.Current = version.Lowest(status.Current, st.outdatedAgents[node])
		status.Pending = append(status.Pending, fmt.Sprintf("the agent on %s runs %s", node, st.outdatedAgents[node]))
	}
	if st.noAgents {
		status.Pending = append(status.Pending, st.agentID().String()+" is missing")
	}
	if st.preflight != nil && st.preflight.Last().ByHop {
		status.Pending = append(status.Pending, "an interrupted hop left its pre-flight behind")
	}
}
