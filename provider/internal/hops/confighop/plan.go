package confighop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

const parallelDryRuns = 16

// step is the change of one node.
type step struct {
	target
	answer talos.DryRun
}

func (s step) takes() machineconfig.Takes {
	if s.answer.NeedsReboot {
		return machineconfig.Boot
	}
	most := machineconfig.Nothing
	for _, change := range s.changes {
		most = max(most, change.Takes)
	}
	return most
}

func (s step) reboots() bool { return s.takes() == machineconfig.Boot }

// Plan asks each node that would change what it makes of its new config, and judges the changes.
func (h Hop) Plan(ctx context.Context, s *upgrade.Situation) (*upgrade.Plan, error) {
	surveyed, err := h.survey(s)
	if err != nil {
		return nil, err
	}
	steps, err := surveyed.steps(ctx, s)
	if err != nil {
		return nil, err
	}
	plan := &upgrade.Plan{
		Summary: summary(steps),
		Rows:    rows(steps),
		Detail:  detail(steps),
		Execute: func(ctx context.Context, run *upgrade.Run) error { return surveyed.execute(ctx, run, steps) },
	}
	plan.From, plan.To, plan.Digest = surveyed.digests(s.Last)

	var configs []guard.NodeConfig
	for _, step := range steps {
		configs = append(configs, guard.NodeConfig{
			Node: step.Name, Talos: step.Talos, Live: step.live, Wanted: step.wanted, Staged: step.staged, Rejected: step.answer.Rejected,
			Undoable: undoable(s.Last),
		})
		if step.reboots() {
			plan.Reboots = append(plan.Reboots, step.Node)
		}
	}
	plan.Drains = plan.Reboots

	hazards, err := judgeHazards(ctx, s, configs)
	plan.Findings = slices.Concat(
		guard.ConfigReinstall(configs), guard.ConfigRejections(configs, s.Cluster.TalosVersion()), guard.DeniedFlags(configs, s.Catalog.DeniedFlags),
		guard.ContainerReboots(plan.Reboots), guard.ConfigDrops(configs), hazards)
	return plan, err
}

// steps lists the nodes to change, in order, each with its answer to a dry run.
func (v *survey) steps(ctx context.Context, s *upgrade.Situation) ([]step, error) {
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

	steps := make([]step, len(nodes))
	var dryRuns errgroup.Group
	dryRuns.SetLimit(parallelDryRuns)
	for i, node := range nodes {
		step := &steps[i]
		step.target = due[node.Name]
		// A worker is never sent a control plane's keys, not even to look at. The reinstall guard refuses that config.
		if len(step.wanted.IssuingKey()) > 0 && !step.live.ControlPlane() {
			continue
		}
		dryRuns.Go(func() (err error) {
			if step.answer, err = s.Talos.DryRunConfig(ctx, node.Address, step.wanted.Bytes()); err != nil {
				return fmt.Errorf("asking %s about its new config: %s", node.Name, step.wanted.Redact(err.Error()))
			}
			return nil
		})
	}
	return steps, dryRuns.Wait()
}

func summary(steps []step) string {
	if len(steps) == 0 {
		return "no node left to change"
	}
	text := report.Count(len(steps), "node")
	if len(steps) > 1 {
		text += ", one at a time"
	}
	if slices.ContainsFunc(steps, step.rejected) {
		return text
	}
	if reboots := len(slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !s.reboots() })); reboots > 0 {
		return text + ", " + report.Count(reboots, "reboot")
	}
	return text + ", no reboot"
}

func (s step) rejected() bool { return s.answer.Rejected != "" }

func rows(steps []step) []report.Row {
	var order []string
	var kept byText
	delayed := map[string][]machineconfig.Change{}
	for _, step := range steps {
		order = append(order, step.Name)
		for _, change := range step.changes {
			if change.Delay != "" {
				delayed[change.Delay] = append(delayed[change.Delay], change)
			}
		}
		for _, image := range step.overruled {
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
func detail(steps []step) string {
	var groups byText
	for _, step := range steps {
		lines := []string{step.consequence()}
		for _, change := range step.changes {
			lines = append(lines, "  "+change.String())
		}
		if len(step.changes) == 0 {
			lines = append(lines, "  takes back the config that the last run staged")
		}
		groups.add(strings.Join(lines, "\n"), step.Name)
	}
	return strings.Join(groups.lines(), "\n")
}

func (s step) consequence() string {
	switch {
	case s.rejected():
		return "rejected"
	case s.reboots():
		return "needs a reboot"
	case s.takes() == machineconfig.Restart:
		return "no reboot, but the kubelet or control plane pods may restart"
	}
	return "no reboot"
}
