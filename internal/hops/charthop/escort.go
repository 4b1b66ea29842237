package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// escortStatus goes by the version alone, since values change in Git without a hop.
func (st *releaseState) escortStatus(s *session.Observation, status *plan.Status) {
	if st.Proposal != nil {
		status.Pending = append(status.Pending, "a file changes "+st.owner.String())
	} else if st.gitWasFirst(s) {
		status.Pending = append(status.Pending, fmt.Sprintf("%s has applied %s, which is not verified yet", st.owner, st.Target))
	}
}

func (st *releaseState) gitWasFirst(s *session.Observation) bool {
	from := s.Edit.From
	return st.base.Version == st.Target && !from.IsZero() && from != st.Target && s.Last.To != st.Target.String()
}

// ownersHelm says how the owner would render and apply the chart.
func (p *rollout) ownersHelm(d *gitops.Declaration, at version.Version) *chart.Owner {
	way := &chart.Owner{Templates: p.owner.unrecorded, Partial: p.owner.declaredValues.Partial}
	if d == nil {
		return way
	}
	way.Labels, way.Annotations, way.SkipsSchema, way.Kubernetes, way.APIs = d.Labels, d.Annotations, d.SkipsSchema, d.Kubernetes, d.APIs
	// Flux appends the start of an artifact's digest to its version, unless that is turned off.
	const short = 12
	if _, digest, _ := strings.Cut(d.Digest, ":"); at == p.base.Version {
		way.Build = p.base.Build()
	} else if len(p.base.Build()) == short && len(digest) >= short && at == d.Exact() {
		way.Build = digest[:short]
	}
	return way
}

// ownerBegun reports whether the target is on its way already, or there.
func (p *rollout) ownerBegun() bool {
	return p.release.Last().Version == p.Target || p.owner.declared != nil && p.owner.declared.Progress(p.Target).HasTarget
}

func (p *rollout) escortFindings(s *session.Observation) []guard.Finding {
	findings := guard.UnseenValues(p.owner.String(), p.owner.declaredValues.Unseen)
	if d := cmp.Or(p.Proposal, p.owner.declared); d != nil && d.RollsBack && p.irreversible(s, p.base) {
		findings = append(findings, guard.OwnerRollsBack(d.Owner, s.Catalog.Title(s.Component)))
	}
	if next, now := p.Proposal, p.owner.declared; next != nil && now.Storage != "" {
		place := func(d *gitops.Declaration) [3]string { return [3]string{d.Name, d.Namespace, d.Storage} }
		if place(next) != place(now) {
			findings = append(findings, guard.ReleaseMoved(now.Owner, p.release.String()))
		}
	}
	return findings
}

// escort fills in a plan whose one change is the owner's.
func (p *rollout) escort(s *session.Observation, out *plan.Plan) {
	apply := fmt.Sprintf("not by hop: Git must set %s to %s", p.owner.versionAt(), p.Target)
	if p.Proposal != nil {
		apply = fmt.Sprintf("by %s, once this is merged", p.owner)
	} else if p.base.Version == p.Target {
		apply = fmt.Sprintf("%s has done that, and hop only verifies it", p.owner)
	}
	if p.gitWasFirst(s) {
		out.From = s.Edit.From.String()
	}
	out.Rows = append(out.Rows, report.Row{Label: "apply", Text: apply})
	out.Steps = []plan.Step{{
		Name: "release " + p.release.String(), Disruption: plan.Restart, AllChecks: true,
		// A hook may have set the owner off, and the gates would take its rollout for a fault.
		Repairs: true, Watches: true, Begun: p.ownerBegun(),
		Apply: p.masked(p.awaitGit), Verify: p.masked(p.follow), Commit: p.awaitOperands,
		CannotUndo: func(context.Context, plan.Env) string {
			return "hop never writes a release that " + p.owner.String() + " applies"
		},
	}}

	from := chart.Revision{Version: version.MustParse(out.From), AppVersion: p.base.AppVersion}
	if began, err := version.Parse(s.Last.From); err == nil && s.Resumes(out.To) {
		from.Version = began
	}
	out.Rollback = plan.Rollback{Possible: func(ctx context.Context, now *session.Observation) bool {
		progress, _, err := p.progress(ctx, now)
		return err == nil && !progress.HasTarget
	}}
	if p.irreversible(s, from) {
		out.Rollback.Irreversible = "Do not revert it in Git. " + irreversibleText(s, from.Version)
	} else {
		out.Rollback.Revert = fmt.Sprintf("revert %s to %s in Git", p.owner.versionAt(), from.Version)
	}
}

// progress asks the owner where it tells, and otherwise goes by what it has applied.
func (p *rollout) progress(ctx context.Context, s *session.Observation) (gitops.Progress, *gitops.Declaration, error) {
	if p.owner.declared != nil {
		d, err := p.declaration(ctx, s)
		if d == nil {
			return gitops.Progress{}, nil, cmp.Or(err, fmt.Errorf("%s no longer installs chart %s", p.owner, p.chartName()))
		}
		return d.Progress(p.Target), d, nil
	}
	now := &releaseState{Hop: p.Hop}
	if err := now.readOwned(ctx, s); err != nil {
		return gitops.Progress{}, nil, err
	}
	last := now.release.Last()
	progress := gitops.Progress{HasTarget: last.Version == p.Target}
	if last.Busy() {
		progress.Waiting = "is upgrading the release"
	} else if !last.Deployed() {
		progress.Failure = fmt.Sprintf("has left revision %d %s", last.Number, last.Status)
	}
	return progress, nil, nil
}

// awaitGit ends when the owner has been told to run the target.
func (p *rollout) awaitGit(ctx context.Context, env plan.Env) error {
	if err := p.note(ctx, env, p.pending); err != nil {
		return err
	}
	untold := fmt.Errorf("Git has not set %s to %s", p.owner.versionAt(), p.Target) //nolint:staticcheck // Git is a name.
	said := false
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Gate, env.Awaiting, func(ctx context.Context) error {
		switch progress, now, err := p.progress(ctx, env.Observation); {
		case err != nil:
			return err
		case progress.HasTarget:
			return p.warnOfOtherValues(ctx, env, now)
		case now != nil && now.Version != p.owner.declared.Version && !now.Exact().IsZero():
			return wait.Final(fmt.Errorf("%s is now %s, and hop has judged only %s", now.VersionAt, now.Version, p.Target))
		case !said:
			said = true
			env.Say("Ready for the change in Git: set %s to %s", p.owner.versionAt(), p.Target)
		}
		return untold
	})
}

func (p *rollout) warnOfOtherValues(ctx context.Context, env plan.Env, now *gitops.Declaration) error {
	if now == nil {
		return nil
	}
	declaredValues, err := now.Values(ctx)
	if err == nil && !declaredValues.Merged.Equal(p.owner.declaredValues.Merged) && !declaredValues.Merged.Equal(p.values) {
		env.Warn("The values of %s have changed too, and hop has not judged that. `hop check --file` does so before a merge.", p.owner)
	}
	return err
}

// follow watches the pods while the owner works, so that a crash loop is told long before the owner's own timeout.
func (p *rollout) follow(ctx context.Context, env plan.Env) error {
	w := &watch{rollout: p, env: env, crashes: kube.Crashes{}}
	workloads := p.awaited(env, p.rendering.Objects, p.pending)
	// The count of pods that are through falls once the owner begins, so each count not seen before is a step on.
	counts := map[int]bool{}
	err := wait.WhileAdvancing(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) (int, error) {
		progress, _, err := p.progress(ctx, env.Observation)
		if err != nil {
			return 0, err
		}
		through, awaited := w.poll(ctx, workloads)
		switch counts[through] = true; {
		case progress.Failure != "":
			awaited = wait.Final(errors.Join(fmt.Errorf("%s %s", p.owner, progress.Failure), awaited))
		case !progress.HasTarget:
			awaited = wait.Final(fmt.Errorf("%s is no longer %s", p.owner.versionAt(), p.Target))
		case progress.Waiting != "" && awaited == nil:
			awaited = fmt.Errorf("%s %s", p.owner, progress.Waiting)
		}
		return len(counts), awaited
	})
	if err == nil {
		env.Say("%s has applied %s, and every pod of release %s is updated and ready", p.owner, p.Target, p.release)
	}
	return err
}
