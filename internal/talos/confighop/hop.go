// Package confighop brings the nodes' machine configs in line with rendered configs and patches.
//
// Each node's wanted config is worked out afresh on every run: its rendered config, or else its live one, with the
// patches laid over it and the live versions kept. The hop is the difference in meaning between that and what the node
// runs, so drift, a first apply and a resumed run are all the same case.
package confighop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Hop is the machine configs that the operator wants. Each text is a path, or a file's content.
// The maps are keyed by a node's name or address, or by a role: "controlplane" or "worker".
type Hop struct {
	// Configs are whole configs. A node's own wins over that of its role, and a node with neither keeps its live one.
	Configs map[string]string
	// Patches go to every node, before the NodePatches of its role and then its own.
	Patches     []string
	NodePatches map[string][]string
	// Secret holds those of the texts above that the operator has marked as secret.
	Secret []string
	// Dir is where relative paths start.
	Dir string
}

var _ plan.Hop = Hop{}

// Subject is cluster.MachineConfig.
func (Hop) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.MachineConfig}
}

// Validate reads and parses everything, without a cluster. Errors name the file and line, and quote no value.
func (h Hop) Validate() error {
	_, err := h.load()
	return err
}

// Status says which fields differ on which node. A node that the hop concerns and that does not answer is an error.
func (h Hop) Status(_ context.Context, s *session.Observation) (plan.Status, error) {
	observed, err := h.observe(s)
	if err != nil {
		return plan.Status{}, err
	}
	status := plan.Status{Nodes: map[string]string{}, UnknownNodes: observed.unknownNodes}
	var pending, notes byText
	for _, t := range observed.targets {
		status.Nodes[t.Name] = t.summary()
		switch {
		case t.due():
			pending.add(t.summary(), t.Name)
		case len(t.changes) > 0:
			status.LeftOut = append(status.LeftOut, t.Name)
			notes.add("the config differs, but rollout.only or rollout.skip leaves it as it is", t.Name)
		case t.Unrendered != "":
			notes.add(t.summary(), t.Name)
		case t.staged != nil:
			notes.add("another config is staged for the next boot; it differs in "+fields(machineconfig.Compare(t.live, t.staged)), t.Name)
		}
		// A rendered config is expected to go stale. An image in a patch was put there on purpose.
		for _, image := range t.overruled {
			if !t.rendered {
				notes.add(fmt.Sprintf("a patch asks for %s, but the version resources own that image", image.Asked), t.Name)
			}
		}
	}
	status.Pending, status.Notes = pending.lines(), notes.lines()
	return status, nil
}

// fields names the first few fields of some changes.
func fields(changes []machineconfig.Change) string {
	return spelling.Some(machineconfig.Paths(changes), 5, ", ")
}

// byText gathers the subjects about which the same is to be said, in the order in which they come.
type byText []textAbout

type textAbout struct {
	text     string
	subjects []string
}

func (b *byText) add(text, subject string) {
	i := slices.IndexFunc(*b, func(group textAbout) bool { return group.text == text })
	if i < 0 {
		*b = append(*b, textAbout{text, []string{subject}})
	} else if group := &(*b)[i]; !slices.Contains(group.subjects, subject) {
		group.subjects = append(group.subjects, subject)
	}
}

func (b byText) lines() []string {
	var lines []string
	for _, group := range b {
		lines = append(lines, strings.Join(group.subjects, ", ")+": "+group.text)
	}
	return lines
}
