// Package kubedriver moves Kubernetes on Talos. The only thing that changes in a machine config is a component's image
// tag and, in a trial, its emulated version.
package kubedriver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/manifests"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

// undoTimeout is the least time that an undo gets, however soon the operator wants a new version given up on.
const undoTimeout = 5 * time.Minute

const noEarlierVersion = "no earlier version is known"

type talosDriver struct{ client *talos.Client }

// New gives the driver.
func New(client *talos.Client) kubehop.Driver { return talosDriver{client} }

func (d talosDriver) Specs(ctx context.Context, _ *session.Observation, node cluster.Node) (map[cluster.Process]cluster.Spec, error) {
	specs, err := d.client.Specs(ctx, node)
	// Only the control plane's pods get flags from Talos that depend on their version.
	if err != nil || !node.ControlPlane {
		return specs, err
	}
	config, err := machineconfig.Parse(node.Config)
	if err != nil {
		return nil, fmt.Errorf("its machine config cannot be read: %w", err)
	}
	for process, spec := range specs {
		spec.ExtraArgs = config.ExtraArgs(process)
		specs[process] = spec
	}
	return specs, nil
}

// rollout is one planned hop.
type rollout struct {
	kubehop.Rollout
	client *talos.Client
	// nodes are those with a component to move.
	nodes []cluster.Node
	pins  []pin
	// rendered holds each control plane's bootstrap manifests, as they were at planning.
	rendered  [][]cluster.Manifest
	previewed *manifests.Plan
}

func (d talosDriver) Plan(ctx context.Context, s *session.Observation, wanted kubehop.Rollout, p *plan.Plan) (_ []cluster.Manifest, err error) {
	r := &rollout{Rollout: wanted, client: d.client}
	if r.pins, err = proxyPins(s); err != nil {
		return nil, err
	}
	p.Rollback.ByHand = map[string][]string{}
	for _, m := range r.Moves() {
		if _, listed := p.Rollback.ByHand[m.Node.Address]; !listed {
			r.nodes, p.Rollback.ByHand[m.Node.Address] = append(r.nodes, m.Node), nodeops.ApplySavedConfig(m.Node, false)
		}
	}
	for _, node := range s.Cluster.Nodes {
		if node.StagedConfig != nil {
			p.Notes[stagedNote(node)] = node.BootID
		}
	}
	for _, step := range r.Steps {
		p.Steps = append(p.Steps, r.withActions(step))
	}
	if r.Final {
		p.Steps = append(p.Steps, plan.Step{Name: "the bootstrap manifests", Apply: r.finishClusterWide})
	}
	if len(p.Steps) > 0 {
		r.nameImagesAfter(&p.Steps[len(p.Steps)-1])
	}
	p.Prepare, p.Findings = r.prepare, slices.Concat(p.Findings, talosguard.Unrendered(r.nodes), lostStagedConfigs(s))
	err = r.planManifests(ctx, s, p)
	return slices.Concat(r.rendered...), err
}

func (r *rollout) withActions(wanted kubehop.Step) plan.Step {
	step, moves := wanted.Step, wanted.Moves
	if moves[0].Process == cluster.Proxy {
		m := proxyMove{pins: r.pins, wanted: moves[0].To.Image, previous: moves[len(moves)-1].From.Image}
		step.Apply, step.Verify, step.CannotUndo, step.Undo = m.apply, m.verify, m.cannotUndo, m.undo
		return step
	}
	n := &nodeChange{node: step.Node, moves: moves}
	step.Done, step.Recheck, step.Apply, step.Verify, step.Undo = n.done, n.recheck, n.apply, n.verify, n.undo
	if step.CannotUndo == nil {
		step.CannotUndo = n.cannotUndo
	}
	return step
}

// pull gets every image onto every node that needs it, so that a missing one stops the hop before its first change.
func (r *rollout) pull(ctx context.Context, env plan.Env) error {
	onNode := map[string][]kubehop.Move{}
	for _, m := range r.Moves() {
		onNode[m.Node.Name] = append(onNode[m.Node.Name], m)
	}
	return env.Pull(ctx, env.Awaiting, r.nodes, func(ctx context.Context, node cluster.Node) error {
		pulls, ctx := errgroup.WithContext(ctx)
		for _, m := range onNode[node.Name] {
			store := talos.CRI
			if m.Process == cluster.Kubelet {
				store = talos.System
			}
			pulls.Go(func() error {
				if err := r.client.PullImage(ctx, node, m.To.Image, store); err != nil {
					return fmt.Errorf("cannot pull %s: %w", m.To.Image, err)
				}
				return nil
			})
		}
		return pulls.Wait()
	})
}

// stagedNote keeps the boot ID of a node that had a staged config when this hop came to it. Editing such a node takes
// two writes, and the note is how a later run can tell that a kill came between them.
func stagedNote(node cluster.Node) string { return "staged " + node.Address }

func lostStagedConfigs(s *session.Observation) []guard.Finding {
	var findings []guard.Finding
	for _, node := range s.Cluster.Nodes {
		if node.Unreachable == "" && node.StagedConfig == nil && s.Last.Notes[stagedNote(node)] == node.BootID {
			findings = append(findings, talosguard.StagedConfigLost(node.Name, s.Last.Backup))
		}
	}
	return findings
}
