// Package taloshop upgrades the operating system, one node at a time.
package taloshop

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Hop is a Talos version, and the image to get it from.
type Hop struct {
	Target version.Version
	// Schematic is an ID or YAML. When it is empty each node keeps its own.
	Schematic           string
	InstallerRepository string
	// Overrides are by node name or address.
	Overrides map[string]Override
	// SchematicChanged is true when the operator has edited a schematic. One that merely differs waits for the next hop.
	SchematicChanged bool
}

// Override is one node's own image settings.
type Override struct{ Schematic, InstallerRepository string }

var _ plan.Hop = Hop{}

// Subject is Talos.
func (Hop) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.Talos}
}

// Validate names the first input that is malformed, without the cluster.
func (h Hop) Validate() error {
	_, err := h.requests()
	return err
}

// everyNode is the key of the request that holds where no override does.
const everyNode = ""

func (h Hop) requests() (map[string]installer.Request, error) {
	base, err := request("", Override{h.Schematic, h.InstallerRepository}, installer.Request{})
	if err != nil {
		return nil, err
	}
	requests := map[string]installer.Request{everyNode: base}
	for _, node := range slices.Sorted(maps.Keys(h.Overrides)) {
		if requests[node], err = request("nodeOverrides."+node+".", h.Overrides[node], base); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

func request(path string, inputs Override, base installer.Request) (installer.Request, error) {
	schematic, err := installer.ParseSchematic(inputs.Schematic)
	if err != nil {
		return base, fmt.Errorf("%sschematic: %w", path, err)
	}
	if schematic.ID != "" {
		base.Schematic = schematic
	}
	if inputs.InstallerRepository != "" {
		if ref, err := imageref.Parse(inputs.InstallerRepository + "/installer"); err != nil || ref.Tag != "" {
			return base, fmt.Errorf("%sinstallerRepository: %q is not a repository; write it with no scheme and no tag, such as factory.example.com", path, inputs.InstallerRepository)
		}
		base.Repository = inputs.InstallerRepository
	}
	return base, nil
}

// digest identifies the schematics asked for, or is empty when none is.
func digest(requests map[string]installer.Request) string {
	var ids []byte
	for _, node := range slices.Sorted(maps.Keys(requests)) {
		if id := requests[node].Schematic.ID; id != "" {
			ids = fmt.Appendln(ids, node, id)
		}
	}
	if ids == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(ids))
}

// target is a node that the rollout covers, and the image that it should run.
type target struct {
	cluster.Node
	image installer.Image
	// previous is the installer of what it runs now.
	previous string
}

func (h Hop) targets(s *session.Observation) (targets []target, schematics string, err error) {
	requests, err := h.requests()
	if err != nil {
		return nil, "", err
	}
	overridden := slices.Sorted(maps.Keys(h.Overrides))
	for _, node := range s.Cluster.Nodes {
		if !s.Policy.Rollout.Covers(node) {
			continue
		}
		key := everyNode
		if i := slices.IndexFunc(overridden, node.Is); i >= 0 {
			key = overridden[i]
		}
		var configured string
		if node.Unreachable == "" {
			config, err := machineconfig.Parse(node.Config)
			if err != nil {
				return nil, "", fmt.Errorf("the machine config of %s: %w", node.Name, err)
			}
			configured = config.InstallImage()
		}
		image := installer.For(node.Machine, configured, requests[key], h.Target)
		image.Renamed = s.Catalog.RenamedExtensions
		targets = append(targets, target{node, image, installer.For(node.Machine, configured, installer.Request{}, node.OS.Version).String()})
	}
	return targets, digest(requests), nil
}

// Status compares each node's version, and its schematic where that is due.
func (h Hop) Status(_ context.Context, s *session.Observation) (plan.Status, error) {
	targets, schematics, err := h.targets(s)
	if err != nil {
		return plan.Status{}, err
	}
	status := plan.Status{Current: s.Cluster.TalosVersion(), Nodes: map[string]string{}}
	status.UnknownNodes = s.KnownNodes("nodeOverrides", slices.Sorted(maps.Keys(h.Overrides)))
	for _, node := range s.Cluster.Nodes {
		status.Nodes[node.Name] = node.OS.Version.Tag()
		if !s.Policy.Rollout.Covers(node) && node.OS.Version != h.Target {
			status.LeftOut = append(status.LeftOut, node.Name)
		}
	}

	schematicDue := h.SchematicChanged || (schematics != "" && s.Last.Digest == schematics)
	var waiting []cluster.Node
	for _, t := range targets {
		_, midStep := s.OpenStep(t.Node)
		switch {
		case t.OS.Version != h.Target:
			status.Pending = append(status.Pending, fmt.Sprintf("%s runs %s", t.Name, t.OS.Version.Tag()))
		case t.Unreachable != "":
			status.Notes = append(status.Notes, fmt.Sprintf("%s does not answer (%s). It last reported Talos %s.", t.Name, t.Unreachable, t.OS.Version.Tag()))
		case midStep:
			status.Pending = append(status.Pending, t.Name+" has an image installed and not booted")
		case t.image.Runs(t.Machine):
		case schematicDue:
			status.Pending = append(status.Pending, fmt.Sprintf("%s runs schematic %s", t.Name, installer.ShortID(t.Talos.Schematic)))
		default:
			waiting = append(waiting, t.Node)
		}
	}
	if len(status.LeftOut) > 0 && len(status.Pending) == 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Talos %s does not run on %s, which rollout.only or rollout.skip leaves out.",
			h.Target.Tag(), spelling.Some(status.LeftOut, 10, ", ")))
	}
	if len(waiting) > 0 && len(status.Pending) == 0 && !s.Last.Unfinished() {
		status.Notes = append(status.Notes, fmt.Sprintf("The declared schematic is not the one running on %s. The next Talos hop will install it.", list(waiting)))
	}
	return status, nil
}
