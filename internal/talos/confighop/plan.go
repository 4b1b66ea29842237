package confighop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

const parallelDryRuns = 16

// change is what one node is to take.
type change struct {
	target
	answer talos.DryRun
	host   machineconfig.Host
	// networkPart is the live config with the wanted network, where the rest needs a reboot and Talos can try that part.
	networkPart *machineconfig.Config
	// behindEndpoint and endpointProblem are looked into only where a guard needs them.
	behindEndpoint  bool
	endpointProblem string
}

func (c change) takes() machineconfig.Takes {
	if c.answer.NeedsReboot {
		return machineconfig.Boot
	}
	most := machineconfig.Nothing
	for _, field := range c.changes {
		most = max(most, field.Takes)
	}
	return most
}

func (c change) restartsRuntime() bool {
	return slices.ContainsFunc(c.changes, func(field machineconfig.Change) bool { return field.Runtime })
}

func (c change) touchesNetwork() bool {
	return slices.ContainsFunc(c.changes, func(field machineconfig.Change) bool { return field.Network })
}

func (c change) reboots() bool { return c.takes() == machineconfig.Boot }

// Plan asks each node that would change what it makes of its new config, and judges the changes.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	observed, err := h.observe(s)
	if err != nil {
		return nil, err
	}
	changes, err := observed.changes(ctx, s)
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{Summary: summary(changes), Rows: rows(changes), Detail: detail(changes), Notes: map[string]string{addedNote: added(s.Last, changes)}}
	p.From, p.To, p.Digest = observed.digests(s.Last)

	var appliers []*applier
	p.DescribeFailure = func() string { return observed.describeChangedNodes(s.Last, p.To, appliers) }
	var configs []talosguard.NodeConfig
	var nodes []cluster.Node
	var lost []guard.Finding
	etcd := etcdMove(s, changes)
	p.Rows, p.Steps, p.Rollback = append(p.Rows, etcd.Rows(s.Cluster.Etcd)...), etcd.Steps(s), etcd.Rollback(s)
	p.Rollback.ByHand = map[string][]string{}
	for _, c := range changes {
		p.Rollback.ByHand[c.Address] = nodeops.ApplySavedConfig(c.Node, c.reboots())
		configs = append(configs, talosguard.NodeConfig{
			Node: c.Name, Talos: c.OS.Version, Live: c.live, Wanted: c.wanted, Staged: c.staged, Rejected: c.answer.Rejected,
			Undoable: undoable(s.Last), Reboots: c.reboots(), Host: c.host, Address: c.Address, EndpointProblem: c.endpointProblem,
			CannotTryNetwork: c.reboots() && c.touchesNetwork() && !c.rejected() && c.networkPart == nil, BehindEndpoint: c.behindEndpoint,
		})
		nodes, lost = append(nodes, c.Node), append(lost, talosguard.LostAddress(c.Node, c.live, c.wanted)...)
		a := &applier{change: c, key: observed.key, hop: p.To}
		appliers, p.Steps = append(appliers, a), append(p.Steps, a.step())
	}

	planRehearsal(s, changes, p)

	hazards, err := evaluateHazards(ctx, s, configs, s.Last.Unfinished() && s.Last.UndoneBy(p.To))
	p.Findings = slices.Concat(
		talosguard.ConfigReinstall(configs), talosguard.ConfigRejections(configs, s.Cluster.TalosVersion()), talosguard.DeniedFlags(configs, s.Catalog.DeniedFlags),
		talosguard.ContainerReboots(p.Disrupts(plan.Reboot)), talosguard.ConfigDrops(configs), talosguard.ConfigFlaws(configs), talosguard.ConfigPlaceholders(configs), talosguard.EtcdStarts(configs, s.Catalog),
		talosguard.PinnedEtcd(configs, s.Cluster, s.Catalog), lost, hazards, talosguard.UntriedNetwork(configs), talosguard.UnseenStaging(nodes),
		talosguard.NextBoot(p.Disrupts(plan.Reboot), s.Cluster.Progress))
	if s.Policy.Rollout.Reboot == policy.RebootForce {
		p.Findings = append(p.Findings, talosguard.NoForcedReboot(slices.DeleteFunc(p.Disrupts(plan.Reboot), talos.CanForceReboot))...)
	}
	return p, err
}

func etcdMove(s *session.Observation, changes []change) (move nodeops.EtcdMove) {
	for _, c := range changes {
		if c.ControlPlane && c.reboots() {
			move.Add(s.Cluster.Etcd, s.Catalog.EtcdOn(c.OS.Version, c.wanted.EtcdImage()))
		}
	}
	return move
}

// changes lists the nodes to change, in order, each with its answer to a dry run.
func (v *observation) changes(ctx context.Context, s *session.Observation) ([]change, error) {
	due := map[string]target{}
	var nodes []cluster.Node
	for _, t := range v.targets {
		if t.due() && t.live != nil {
			due[t.Name], nodes = t, append(nodes, t.Node)
		}
	}
	nodes, err := s.Order(ctx, nodes)
	if err != nil {
		return nil, err
	}

	changes := make([]change, len(nodes))
	var dryRuns errgroup.Group
	dryRuns.SetLimit(parallelDryRuns)
	for i, node := range nodes {
		c := &changes[i]
		c.target = due[node.Name]
		// A worker is never sent a control plane's keys, not even to look at. The reinstall guard refuses that config.
		if len(c.wanted.IssuingKey()) > 0 && !c.live.ControlPlane() {
			continue
		}
		dryRuns.Go(func() error {
			if err := c.ask(ctx, s); err != nil {
				return fmt.Errorf("asking %s about its new config: %s", node.Name, c.wanted.Redact(err.Error()))
			}
			return nil
		})
	}
	return changes, dryRuns.Wait()
}

// ask finds out what the node, and the network around it, make of the change.
func (c *change) ask(ctx context.Context, s *session.Observation) (err error) {
	c.host = nodeops.HostOf(ctx, talos.Of(s.Machines), c.Node, c.wanted)
	if c.answer, err = talos.Of(s.Machines).DryRunConfig(ctx, c.Address, c.wanted.Bytes()); err != nil || c.rejected() {
		return err
	}
	if c.movesEndpoint() {
		if err := reachEndpoint(ctx, c.wanted); err != nil {
			c.endpointProblem = c.wanted.Redact(err.Error())
		}
	}
	if c.wanted.RestrictsAPI(c.live) {
		_, err := talos.Of(s.Machines).ConfigDirectly(ctx, c.Address)
		c.behindEndpoint = err != nil
	}
	if !c.reboots() || !c.touchesNetwork() {
		return nil
	}
	part, err := c.live.WithNetworkOf(c.wanted)
	if err != nil {
		return err
	}
	answer, err := talos.Of(s.Machines).DryRunConfig(ctx, c.Address, part.Bytes())
	if answer.Rejected == "" && !answer.NeedsReboot {
		c.networkPart = part
	}
	return err
}

func summary(changes []change) string {
	if len(changes) == 0 {
		return "no node left to change"
	}
	text := report.Count(len(changes), "node")
	if len(changes) > 1 {
		text += ", one at a time"
	}
	if slices.ContainsFunc(changes, change.rejected) {
		return text
	}
	if reboots := len(slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.reboots() })); reboots > 0 {
		return text + ", " + report.Count(reboots, "reboot")
	}
	return text + ", no reboot"
}

func (c change) rejected() bool { return c.answer.Rejected != "" }

func rows(changes []change) []report.Row {
	var order []string
	var kept byText
	delayed := map[string][]machineconfig.Change{}
	for _, c := range changes {
		order = append(order, c.Name)
		for _, field := range c.changes {
			if field.Delay != "" {
				delayed[field.Delay] = append(delayed[field.Delay], field)
			}
		}
		for _, image := range c.overruled {
			kept.add(keptInstead(image), image.What)
		}
	}
	var rows []report.Row
	if len(order) > 1 {
		rows = append(rows, report.Row{Label: "order", Text: strings.Join(order, ", ")})
	}
	if len(kept) > 0 {
		rows = append(rows, report.Row{Label: "kept", Text: "the version resources own these images:\n" + strings.Join(kept.lines(), "\n")})
	}
	for _, why := range slices.Sorted(maps.Keys(delayed)) {
		rows = append(rows, report.Row{Label: "later", Text: fields(delayed[why]) + ": " + why})
	}
	return rows
}

// keptInstead names only the tags, where nothing else differs.
func keptInstead(image machineconfig.Overruled) string {
	kept, keptErr := imageref.Parse(image.Kept)
	asked, askedErr := imageref.Parse(image.Asked)
	if keptErr == nil && askedErr == nil && kept.Repository == asked.Repository && kept.Tag != asked.Tag {
		return kept.Tag + ", not " + asked.Tag
	}
	return cmp.Or(image.Kept, "none") + ", not " + image.Asked
}

// detail is the diff, once for each group of nodes that read alike.
func detail(changes []change) string {
	var groups byText
	for _, c := range changes {
		lines := []string{c.consequence()}
		for _, field := range c.changes {
			lines = append(lines, "  "+field.String())
		}
		if len(c.changes) == 0 {
			lines = append(lines, "  takes back the config that the last run staged or tried")
		}
		groups.add(strings.Join(lines, "\n"), c.Name)
	}
	return strings.Join(groups.lines(), "\n")
}

func (c change) consequence() string {
	switch {
	case c.rejected():
		return "rejected"
	case c.networkPart != nil:
		return "needs a reboot; the change to its network is tried first"
	case c.reboots():
		return "needs a reboot"
	case c.restartsRuntime():
		return "no reboot, but the container runtime restarts"
	case c.takes() == machineconfig.Restart:
		return "no reboot, but the kubelet or control plane pods may restart"
	}
	return "no reboot"
}
