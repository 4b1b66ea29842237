package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// rollout is a hop that has been rendered and tried out.
type rollout struct {
	*releaseState
	*comparison
	known catalog.Chart
	helm  *chart.Helm
	chart *chart.Chart
	// baseChart is the chart that runs, where its objects have to be rendered again.
	baseChart *chart.Chart
	// baseHelm renders it as its owner did.
	baseHelm chart.Helm
	mask     secret.Mask
	// forwards is true when a failed revision runs that the add-on cannot return from.
	forwards bool
	// rollback is true when the hop undoes the last one.
	rollback bool
	// pending is what this run has written down.
	pending notes
}

// Plan renders the target, compares it with the live release, and judges the difference.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	st, err := h.readState(ctx, s)
	if errors.Is(err, chart.ErrNoRelease) {
		return h.withoutRelease(ctx, s, err)
	} else if err != nil {
		return nil, secret.NewMask(h.SecretValues).Error(err)
	}
	p := &rollout{releaseState: st, known: s.Catalog.Charts[h.chartName()], mask: st.newMask(), rollback: s.IsRollback(st.Target.String())}
	out := &plan.Plan{From: st.base.Version.String(), To: st.Target.String(), Digest: st.digest(), Summary: "release " + st.release.String()}

	fetchErr := p.fetch(ctx)
	if out.Findings, err = p.versionFindings(ctx, s); err != nil {
		return nil, err
	}
	if err = fetchErr; err == nil {
		err = p.fill(ctx, s, out)
	}
	if err = p.mask.Error(p.layers.Explain(err)); err != nil {
		// That a hop is refused matters more than that its chart is not to be had.
		if !slices.ContainsFunc(out.Findings, func(f guard.Finding) bool { return f.Level == guard.Refuse }) {
			return nil, err
		}
		out.Rows = []report.Row{{Label: "diff", Text: "none: " + err.Error()}}
	}
	for i := range out.Findings {
		finding := &out.Findings[i]
		finding.Subject, finding.Seen = p.mask.Text(finding.Subject), p.mask.Text(finding.Seen)
	}
	return out, nil
}

func (p *rollout) fetch(ctx context.Context) (err error) {
	repository := p.Repository
	if p.ByOwner && p.owner.declared != nil {
		repository = cmp.Or(repository, cmp.Or(p.Proposal, p.owner.declared).Repository)
	}
	repository = cmp.Or(repository, p.known.Repository)
	if repository == "" {
		return fmt.Errorf("hop does not know where chart %s is published: set repository", p.chartName())
	}
	if p.chart, err = chart.Fetch(ctx, repository, p.chartName(), p.Target); err != nil || !p.ByOwner || !p.owner.unrecorded && !p.owner.declaredValues.Partial {
		return err
	}
	if p.baseChart, err = chart.Fetch(ctx, repository, p.chartName(), p.base.Version); err == nil {
		p.base = p.base.MadeFrom(p.baseChart)
	}
	return err
}

func (p *rollout) fill(ctx context.Context, s *session.Observation, out *plan.Plan) (err error) {
	kubernetes := versions.Kubernetes(s)
	if p.ByOwner {
		// An owner asks the API server, which in a trial gives its own version and not the one that it emulates.
		kubernetes = s.Planned[cluster.Kubernetes]
	}
	if p.helm, err = chart.New(s.Kube, p.release.Namespace, kubernetes); err != nil {
		return err
	}
	if p.ByOwner {
		p.helm.Owner = p.ownersHelm(p.owner.applied(), p.base.Version)
	}
	p.helm.Imitate(p.release, p.baseChart)
	if p.baseHelm = *p.helm; p.ByOwner {
		p.helm.Owner = p.ownersHelm(cmp.Or(p.Proposal, p.owner.declared), p.Target)
	}
	if p.comparison, err = p.compare(ctx); err != nil {
		return err
	}
	p.mask = p.mask.With(secretsIn(p.stored, p.rendering.Objects, p.trial.Live))
	findings, err := p.evaluate(ctx, s)
	if err != nil {
		return err
	}
	if !p.base.Values.Equal(p.values) {
		out.Summary += ", new values (" + out.Digest + ")"
	}
	out.Findings, out.Rows, out.Detail = append(out.Findings, findings...), p.rows(s), p.review()
	out.Saves = map[string][]byte{"helm/" + p.release.String() + ".manifest.yaml": []byte(p.base.Manifest())}
	if out.Prepare = p.masked(p.prepare); p.ByOwner {
		p.escort(s, out)
	} else {
		out.Steps, out.Rollback = []plan.Step{p.step(s)}, p.planRollback(s)
	}
	return nil
}

func irreversibleText(s *session.Observation, to version.Version) string {
	return fmt.Sprintf("%s cannot go back to %s: it may have stored data that the older version cannot read.", s.Catalog.Title(s.Component), to)
}

func (p *rollout) planRollback(s *session.Observation) plan.Rollback {
	to, ok := p.fallback(s)
	switch {
	case !ok:
		return plan.Rollback{}
	case p.irreversible(s, to):
		return plan.Rollback{Irreversible: irreversibleText(s, to.Version)}
	}
	// Helm has validated both names, so each is one word to a shell.
	return plan.Rollback{Command: fmt.Sprintf("helm rollback %s %d --namespace %s", p.release.Name, to.Number, p.release.Namespace)}
}

// upgrades reports whether Helm has to write a revision, once an interrupted one is out of the way.
func (p *rollout) upgrades() bool {
	if p.ByOwner {
		return !p.isTarget(p.base) || p.Proposal != nil
	}
	resumes := p.release.Interrupted() && p.isTarget(p.release.Last())
	return resumes || !p.isTarget(p.base) || !p.base.Deployed() || p.noAgents || len(p.outdatedAgents) > 0 && len(p.trial.Edits) > 0
}

func (p *rollout) rows(s *session.Observation) []report.Row {
	rows := []report.Row{{Label: "chart", Text: p.mask.Text(p.chart.Origin)}}
	add := func(label string, lines ...string) {
		if len(lines) > 0 {
			rows = append(rows, report.Row{Label: label, Text: p.mask.Text(strings.Join(lines, "\n"))})
		}
	}
	add("values", p.valueChanges()...)
	if last := p.release.Last(); p.release.Interrupted() {
		add("recover", fmt.Sprintf("revision %d, which an interrupted hop left %s", last.Number, last.Status))
	}
	if p.needsPreflight() {
		add("before", "Cilium's pre-flight pulls the images and validates the policies, and is removed again")
	}
	add("crds", p.crds.Left...)
	if p.upgrades() {
		add("helm", p.rendering.Hooks...)
	}
	switch to, ok := p.fallback(s); {
	case ok && p.irreversible(s, to):
		add("failure", fmt.Sprintf("stops the hop: %s cannot go back", s.Catalog.Title(s.Component)))
	case ok && s.Policy.Rollout.OnFailure == policy.RollBack && !p.ByOwner:
		add("failure", fmt.Sprintf("rolls back to revision %d (%s)", to.Number, to.Version))
	}
	return rows
}

// valueChanges names keys alone. What they do is in the diff.
func (p *rollout) valueChanges() []string {
	var changed []string
	for _, key := range slices.Concat(p.values.Leaves(), p.base.Values.Leaves()) {
		was, wasSet := p.base.Values.At(key)
		is, isSet := p.values.At(key)
		if (wasSet != isSet || !reflect.DeepEqual(was, is)) && !slices.Contains(changed, key.String()) {
			changed = append(changed, key.String())
		}
	}
	if len(changed) == 0 {
		return []string{"as the release has them"}
	}
	slices.Sort(changed)
	return []string{"changed: " + strings.Join(changed, ", ")}
}
