// Package packagehop upgrades the packages of Debian and Ubuntu hosts, and reboots them.
//
// Its target is a label, which each host notes once it has the packages. So a new package upstream starts nothing.
package packagehop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/reboothop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const noUndo = "apt has no undo. The backup lists each host's packages, and an afterDrain hook can take a snapshot of its VM."

// Hop is a label to reach.
type Hop struct {
	Label string
	// OnlyIfNeeded spares the reboot of a host that needs none.
	OnlyIfNeeded bool
}

var _ plan.Particular = Hop{}

// Distribution is kubeadm.
func (Hop) Distribution() (name, inputs string) { return kubeadm.Name, "osPackages" }

// Subject is the hosts' packages.
func (Hop) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.OSPackages}
}

// lastLabel is the latest that a host has finished, or empty.
func lastLabel(machine cluster.Machine) string {
	for _, label := range slices.Backward(machine.Labels) {
		if machine.Finished(label.Name) {
			return label.Name
		}
	}
	return ""
}

// Status needs no look at any repository.
func (h Hop) Status(_ context.Context, s *session.Observation) (plan.Status, error) {
	status := plan.Status{Nodes: map[string]string{}}
	for _, node := range s.Cluster.Nodes {
		// A host that is down is not taken for one that lacks the label of the last completed hop.
		passed := node.Unreachable != "" && s.Last.To == h.Label && !s.Last.Unfinished() && !slices.Contains(s.Last.LeftOut, node.Name)
		switch status.Nodes[node.Name] = lastLabel(node.Machine); {
		case passed:
			status.Nodes[node.Name] = h.Label
		case node.Finished(h.Label):
		case s.Policy.Rollout.Covers(node):
			status.Pending = append(status.Pending, fmt.Sprintf("%s has not finished %s", node.Name, h.Label))
		default:
			status.LeftOut = append(status.LeftOut, node.Name)
		}
	}
	if len(status.LeftOut) > 0 {
		status.Notes = []string{"The rollout leaves out " + strings.Join(status.LeftOut, ", ") + "."}
	}
	return status, nil
}

// rollout is one planned hop.
type rollout struct {
	Hop
	client Hosts
	rules  catalog.Packages
	// hosts are those that have yet to finish the label, in order.
	hosts []*host
	// pins are by the hosts' system.
	pins map[string]pins
	// knownBootProblems were in the plan, and have been waived if the hop runs.
	knownBootProblems []guard.Finding
}

// Plan asks apt on each host, and changes nothing there.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	nodes, err := s.Order(ctx, s.Cluster.Nodes)
	if err != nil {
		return nil, err
	}
	r := &rollout{Hop: h, client: s.Machines.(Hosts), rules: s.Catalog.Kubeadm.Packages, pins: map[string]pins{}}
	if err := r.survey(ctx, s, canaryFirst(s, nodes)); err != nil {
		return nil, err
	}
	p := &plan.Plan{From: "none", To: h.Label, Prepare: r.fetch, Saves: map[string][]byte{}, Rollback: plan.Rollback{Irreversible: noUndo}}
	if last := s.Last.To; last == h.Label {
		p.From = s.Last.From
	} else if last != "" {
		p.From = last
	}
	var reboots []cluster.Node
	for _, node := range nodes {
		// The runner sees a node through that an earlier run has rebooted.
		if node.Finished(h.Label) && s.Last.IsOpen(node) && s.Policy.Rollout.Covers(node) {
			p.Steps = append(p.Steps, r.step(&host{Node: node}))
		} else if node.Unreachable != "" && s.Policy.Rollout.Covers(node) {
			p.Findings = append(p.Findings, guard.Rebootable(node, nil, s.Component)...)
		}
	}
	for _, one := range r.hosts {
		if p.Saves["packages/"+one.Name+".txt"] = []byte(one.list); one.hasWork() {
			p.Steps, reboots = append(p.Steps, r.step(one)), append(reboots, one.Node)
		} else {
			p.Steps = append(p.Steps, plan.Step{Name: "the label", Node: one.Node, Apply: func(ctx context.Context, _ plan.Env) error { return r.label(ctx, one, "") }})
		}
	}
	p.Summary, p.Rows, p.Detail = report.Count(len(reboots), "node")+" to upgrade", r.rows(), r.detail()
	nextBoots, bootErr := reboothop.NextBoots(ctx, s, reboots)
	findings, err := r.evaluate(ctx, s)
	p.Findings, r.knownBootProblems = slices.Concat(p.Findings, findings, nextBoots), nextBoots
	return p, errors.Join(bootErr, err)
}

// canaryFirst has one worker take the packages before any control plane does, unless a node needs to go before it.
func canaryFirst(s *session.Observation, nodes []cluster.Node) []cluster.Node {
	begun := slices.ContainsFunc(nodes, func(node cluster.Node) bool { return s.Last.IsOpen(node) || !node.Ready() })
	i := slices.IndexFunc(nodes, func(node cluster.Node) bool { return !node.ControlPlane && s.Policy.Rollout.Covers(node) })
	if begun || i < 0 || s.Last.Unfinished() && slices.ContainsFunc(s.Cluster.Workers(), func(node cluster.Node) bool { return node.Finished(s.Last.To) }) {
		return nodes
	}
	return slices.Concat(nodes[i:i+1], nodes[:i], nodes[i+1:])
}
