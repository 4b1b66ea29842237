package kubehop

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Distribution is what a Kubernetes hop asks of the session's driver.Machines.
type Distribution interface{ Kubernetes() Driver }

// Driver moves Kubernetes in the way of one distribution. The hop decides what moves, in which order, and whether it may.
type Driver interface {
	Traits() Traits
	// Specs is what a node's components are meant to run. It leaves out flags that the distribution will drop by itself.
	Specs(context.Context, *session.Observation, cluster.Node) (map[cluster.Process]cluster.Spec, error)
	// ProxyConfig says how the distribution keeps kube-proxy. The DaemonSet is nil if there is none.
	ProxyConfig(*session.Observation, *appsv1.DaemonSet) (ProxyConfig, error)
	// Plan adds the rollout's steps to p, with their actions, and whatever else the distribution needs or objects to.
	// It returns the manifests that the distribution will apply.
	Plan(context.Context, *session.Observation, Rollout, *plan.Plan) ([]cluster.Manifest, error)
}

// Traits are what the order of a hop must allow for.
type Traits struct {
	// PodsTogether says that a control plane's pods can only move in one step. Each then talks to its own API server.
	PodsTogether bool
	// KubeletWithPods moves a control plane's kubelet in the last step of its pods, which a new kubelet restarts anyway.
	// If that step takes the API server up a minor, the driver must stop the old server before it starts the new kubelet.
	KubeletWithPods bool
	// DrainsForMinor drains a node for a new minor of its kubelet, whatever the rollout says.
	DrainsForMinor bool
	// Rehearses says that its Prepare calls Rollout.Rehearse.
	Rehearses bool
	// NoHosts says that the driver can only judge, and knows nothing of the nodes' disks.
	NoHosts bool
}

func driverOf(s *session.Observation) Driver { return s.Machines.(Distribution).Kubernetes() }

// ProxyConfig is what kube-proxy's DaemonSet does not say.
type ProxyConfig struct {
	// Images are those that the nodes' configs name for it.
	Images []string
	// Manager names another tool that is in charge of the DaemonSet, or is empty.
	Manager string
}

// Rollout is what a hop is to do.
type Rollout struct {
	Target version.Version
	Steps  []Step
	// Final is true if every node will be at the target, and no trial open.
	Final         bool
	SkipManifests bool
	// Rehearse is for the end of Prepare, when the images are on the nodes.
	Rehearse func(context.Context, plan.Env, []Move, Props) error
}

// Moves lists those of every step, in order.
func (r Rollout) Moves() (moves []Move) {
	for _, step := range r.Steps {
		moves = append(moves, step.Moves...)
	}
	return moves
}

// Step moves some components of one node or, without a node, every pod of kube-proxy. It has no actions yet,
// but for a CannotUndo that the driver must keep.
type Step struct {
	plan.Step
	Moves []Move
}

// Move takes one component of one node from one spec to another.
type Move struct {
	Node    cluster.Node
	Process cluster.Process
	// From is what it had before the hop, or zero if that is not known.
	From, To ProcessSpec

	trial trial
}

func (m Move) String() string { return fmt.Sprintf("%s on %s", m.Process, m.Node.Name) }

// RaisesMinor reports whether the component will behave as a newer minor. It may be, if From is not known.
func (m Move) RaisesMinor() bool { return m.From.behavesAs().Less(m.To.behavesAs()) }

// Reversed is the move that undoes this one.
func (m Move) Reversed() Move {
	m.From, m.To = m.To, m.From
	return m
}

// OnTrial reports whether the component's emulated version is the hop's to set. Otherwise it is the operator's.
func (m Move) OnTrial() bool {
	return !m.trial.from.IsZero() && slices.Contains(cluster.ControlPlaneProcesses(), m.Process)
}

// Reached reports whether the node means to run the component as the move wants.
func (m Move) Reached(spec cluster.Spec) bool {
	return spec.Image == m.To.Image && m.trial.seen(m.To.Version(), spec.Args) == m.To.Emulated
}
