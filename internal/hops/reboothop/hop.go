// Package reboothop reboots nodes as they are, with all that guards any other reboot.
package reboothop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// aroundTimeout leaves a working day for firmware.
const aroundTimeout = 12 * time.Hour

// Hop is some nodes, and the boots that they are to leave.
type Hop struct {
	// name tells this hop from one of other nodes. boots are by address.
	name  string
	boots map[string]string
	// around runs for each node while it is drained.
	around policy.Hook
}

func bootNote(address string) string { return "boot " + address }

// New is the reboot of some nodes, or of all. It goes on with an unfinished one of the same nodes, and does not reboot
// those again that are through. The command may be empty.
func New(c *cluster.Cluster, names []string, around []string, dir string) (Hop, error) {
	h := Hop{boots: map[string]string{}, around: policy.Hook{At: policy.AfterDrain, Command: around, Dir: dir, Timeout: aroundTimeout}}
	nodes := c.Nodes
	if len(names) > 0 {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node cluster.Node) bool { return !slices.ContainsFunc(names, node.Is) })
	}
	for _, name := range names {
		if _, known := c.Node(name); !known {
			return h, spelling.Unknown("node", name, cluster.Names(c.Nodes))
		}
	}
	if h.name = strings.Join(cluster.Names(nodes), "+"); len(names) == 0 {
		h.name = "all"
	} else if len(nodes) > 3 || strings.Contains(h.name, ".") {
		// A waiver takes a target with a dot for a version.
		h.name = fmt.Sprintf("%d-nodes-%.4x", len(nodes), sha256.Sum256([]byte(h.name)))
	}
	last := c.Progress[cluster.Reboots]
	for _, node := range nodes {
		if h.boots[node.Address] = cmp.Or(node.BootID, node.Object.Status.NodeInfo.BootID); last.Unfinished() && last.To == h.name {
			h.boots[node.Address] = cmp.Or(last.Notes[bootNote(node.Address)], h.boots[node.Address])
		}
	}
	return h, nil
}

// Subject is the reboots.
func (Hop) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.Reboots}
}

func (h Hop) done(node cluster.Node) bool {
	return node.BootID != "" && node.BootID != h.boots[node.Address]
}

func (h Hop) nodes(s *session.Observation) []cluster.Node {
	return slices.DeleteFunc(slices.Clone(s.Cluster.Nodes), func(node cluster.Node) bool {
		_, asked := h.boots[node.Address]
		return !asked
	})
}

// Status lists the nodes that are still in their old boot.
func (h Hop) Status(_ context.Context, s *session.Observation) (status plan.Status, _ error) {
	for _, node := range h.nodes(s) {
		if h.done(node) {
			continue
		} else if s.Policy.Rollout.Covers(node) {
			status.Pending = append(status.Pending, node.Name+" has not rebooted")
		} else {
			status.LeftOut = append(status.LeftOut, node.Name)
		}
	}
	if len(status.LeftOut) > 0 {
		status.Notes = []string{"The rollout leaves out " + strings.Join(status.LeftOut, ", ") + "."}
	}
	return status, s.RequireMachines()
}

// Plan has a step for each node.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	nodes, err := s.Order(ctx, slices.DeleteFunc(h.nodes(s), func(node cluster.Node) bool { return !s.Policy.Rollout.Covers(node) }))
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{From: h.name, To: h.name, Notes: map[string]string{}}
	// Nodes that the rollout leaves out get a note too, in place of one that an abandoned reboot may have left.
	for address, boot := range h.boots {
		p.Notes[bootNote(address)] = boot
	}
	var due []cluster.Node
	for _, node := range nodes {
		if p.Steps = append(p.Steps, h.step(node)); !h.done(node) {
			due = append(due, node)
		}
	}
	p.Summary, p.Rows = report.Count(len(due), "node"), []report.Row{{Label: "order", Text: strings.Join(cluster.Names(due), ", ")}}
	if len(h.around.Command) > 0 {
		p.Rows = append(p.Rows, report.Row{Label: "around", Text: "your command runs while each node is drained; hop reboots the node unless the command has"})
	}
	p.Findings, err = NextBoots(ctx, s, due)
	return p, err
}

// NextBoots judges what the reboot of some nodes would bring.
func NextBoots(ctx context.Context, s *session.Observation, nodes []cluster.Node) ([]guard.Finding, error) {
	var found sync.Map
	err := session.Each(ctx, nodes, func(ctx context.Context, node cluster.Node) error {
		findings := guard.Rebootable(node, s.Cluster.Progress, s.Component)
		if node.Unreachable == "" {
			more, err := s.Machines.(driver.Rebooter).NextBoot(ctx, node)
			if findings = append(findings, more...); err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
		}
		found.Store(node.Name, findings)
		return nil
	})
	var all []guard.Finding
	for _, node := range nodes {
		if findings, ok := found.Load(node.Name); ok {
			all = append(all, findings.([]guard.Finding)...)
		}
	}
	return all, err
}

// Restart is the action that sets off a step's reboot.
func Restart(ctx context.Context, env plan.Env) error {
	return env.Machines.(driver.Rebooter).Restart(ctx, env.Node, env.Policy.Rollout.Reboot)
}

func (h Hop) step(node cluster.Node) plan.Step {
	step := plan.Step{
		Node: node, Disruption: plan.Reboot, Hooks: true, Parallel: true, Done: h.done, Apply: Restart,
		CannotUndo: func(context.Context, plan.Env) string { return "a reboot has no undo" },
	}
	if len(h.around.Command) == 0 {
		return step
	}
	step.Install = func(ctx context.Context, env plan.Env) error {
		env.Awaiting("your command, for " + node.Name)
		event := hook.Event{At: h.around.At, Component: cluster.Reboots, From: h.name, To: h.name, Node: node.Name, NodeAddress: node.Address}
		if err := env.RunHooks(ctx, []policy.Hook{h.around}, event); err != nil {
			// The command may have left the node off.
			return plan.HalfApplied{Err: fmt.Errorf("the command of --around failed for %s, which stays cordoned: %w", node.Name, cmp.Or(errors.Unwrap(err), err))}
		}
		return nil
	}
	step.RebootDue = func(ctx context.Context, env plan.Env) (due bool, err error) {
		err = wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
			now, err := env.Machines.Read(ctx, node)
			if due = now.BootID == env.Node.BootID; err == nil && !now.Up() {
				err = errors.New("it is " + now.Stage)
			}
			if err != nil {
				return fmt.Errorf("%s to come back after your command (%w)", node.Name, err)
			}
			return nil
		})
		return due, err
	}
	return step
}
