package charthop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// comparison is the target beside the live release.
type comparison struct {
	rendering *chart.Rendering
	// stored are the objects of the base revision.
	stored diff.Objects
	trial  *chart.Trial
	crds   *chart.CRDPlan
	// changes compares the two manifests, and effect the live objects with what would become of them.
	changes, effect diff.Diff
	// generated is what differs between two renderings, and derived what differs with other secret values.
	generated, derived diff.Diff
}

func (p *rollout) render(values cluster.Values) (*chart.Rendering, error) {
	return p.helm.Render(p.release, p.chart, values)
}

func (p *rollout) compare(ctx context.Context) (*comparison, error) {
	c := &comparison{}
	if err := p.renderAll(c); err != nil {
		return nil, err
	}
	var err error
	if c.stored, err = p.baseObjects(); err != nil {
		return nil, fmt.Errorf("revision %d of release %s: %w", p.base.Number, p.release, err)
	}
	c.changes = diff.Compare(c.stored, c.rendering.Objects).Without(c.generated)

	skip, keep := p.sparedCRDs()
	if c.crds, err = p.helm.PlanCRDs(ctx, p.release, c.rendering.CRDs, skip, keep); err != nil {
		return nil, err
	}
	c.changes = slices.Concat(c.crds.Diff, c.changes)

	if c.trial, err = p.helm.Try(ctx, p.release, c.stored, c.rendering, chart.Groups(c.changes)); err != nil {
		return nil, err
	}
	c.effect = diff.Compare(c.trial.Live, c.trial.Result)
	return c, nil
}

// baseObjects renders the chart that runs, where no record has its objects as hop would render them.
func (p *rollout) baseObjects() (diff.Objects, error) {
	if p.baseChart == nil {
		return p.helm.Objects(p.base.Manifest())
	}
	rendering, err := p.baseHelm.Render(p.release, p.baseChart, p.base.Values)
	if err != nil {
		return nil, err
	}
	return rendering.Objects, nil
}

// sparedCRDs gives the reason why none of the crds folder is written, and the reason why none that exists is.
func (p *rollout) sparedCRDs() (skip, keep string) {
	switch {
	case p.SkipCRDs:
		return "skipCrds is set", ""
	case p.ByOwner && p.owner.declared != nil:
		return cmp.Or(p.Proposal, p.owner.declared).SkipsCRDs, ""
	case !p.ByOwner && p.Target.Less(p.base.Version):
		return "", "an older schema would drop fields from stored objects"
	}
	return "", ""
}

// renderAll renders the target, then again to learn what is generated, and with decoys to learn what is secret.
func (p *rollout) renderAll(c *comparison) error {
	var (
		again *chart.Rendering
		group errgroup.Group
	)
	group.Go(func() (err error) {
		c.rendering, err = p.render(p.values)
		return err
	})
	group.Go(func() (err error) {
		again, err = p.render(p.values)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	c.generated = diff.Compare(c.rendering.Objects, again.Objects)
	if decoyed := p.renderDecoys(); decoyed != nil {
		c.derived = diff.Compare(c.rendering.Objects, decoyed.Objects)
	}
	return nil
}

func (p *rollout) printer() diff.Printer {
	withheld := p.derived
	if withheld == nil {
		withheld = p.generated
	}
	return diff.Printer{Mask: p.mask, Withheld: withheld, Namespace: p.release.Namespace}
}

func (p *rollout) review() string {
	if !p.upgrades() && !p.release.Interrupted() {
		return "There is nothing to apply. The hop waits until the release's pods are updated and ready."
	}
	review := diff.Review{
		Diff: p.changes, From: p.base.Version.String(), To: p.Target.String(), Objects: len(p.rendering.Objects) + len(p.rendering.CRDs),
		Edits: p.trial.Edits.Without(p.generated), Generated: p.generated, Restarts: p.restartLines(),
	}
	if p.isCilium() {
		review.Config = p.ciliumConfigID()
	}
	return p.printer().Review(review)
}

func (p *rollout) workloads(objects diff.Objects) []diff.ID {
	return slices.DeleteFunc(objects.IDs(), func(id diff.ID) bool { return !id.IsWorkload() })
}

// rolls reports whether the upgrade itself replaces a workload's pods.
func (p *rollout) rolls(id diff.ID) bool { return p.effect.Find(id).Touches("spec", "template") }

// changedConfig names the ConfigMaps that a workload reads and that the hop changes.
func (p *rollout) changedConfig(id diff.ID) []string {
	names := chart.ConfigMaps(chart.PodSpec(p.trial.Result[id]))
	if p.isCilium() && id == p.agentID() {
		// The agent reads it through the API.
		names = append(names, ciliumConfig)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		config := p.effect.Find(diff.ID{Kind: "ConfigMap", Namespace: id.Namespace, Name: name})
		return !config.Touches("data") && !config.Touches("binaryData")
	})
}

// restarts are the workloads that hop restarts because only their config changes. Cilium reads its config once, at
// start. Other add-ons may reload theirs, or come back sealed, so they are left as Helm leaves them.
func (p *rollout) restarts() []diff.ID {
	return slices.DeleteFunc(p.workloads(p.trial.Live), func(id diff.ID) bool {
		return !p.isCilium() || p.ByOwner || p.rolls(id) || len(p.changedConfig(id)) == 0
	})
}

func (p *rollout) restartLines() []string {
	var lines []string
	for _, id := range p.workloads(p.trial.Live) {
		name, config := p.printer().Name(id), strings.Join(p.changedConfig(id), ", ")
		switch {
		case chart.RollsByHand(p.trial.Result[id]) && (p.rolls(id) || config != ""):
			lines = append(lines, name+" does not restart: its update strategy leaves that to you")
		case p.rolls(id):
			lines = append(lines, name)
		case slices.Contains(p.restarts(), id):
			lines = append(lines, fmt.Sprintf("%s: hop restarts it, as only %s changes", name, config))
		case config != "":
			lines = append(lines, fmt.Sprintf("%s does not restart, though %s changes: restart it yourself unless it reloads", name, config))
		}
	}
	if len(lines) == 0 {
		return []string{"none"}
	}
	return lines
}
