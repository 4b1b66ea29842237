package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/model/window"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// evaluatedPlan is a plan with all that the runner has to add to it.
type evaluatedPlan struct {
	*plan.Plan
	title              string
	rollback, resuming bool
	// undoesFailure is true if it takes back a hop that had failed.
	undoesFailure bool
	batches       []batch
	// baseline is what the gates will not wait for.
	baseline []string
	// oldAlerts were firing when the hop began.
	oldAlerts []string
	gates     []string
	shown     report.Plan
	// window is nil where there is none, or this hop need not keep to it.
	window *window.Window
	// holder is who has the lock, in a preview.
	holder *lock.Holder
}

func healthGuards() []guard.Name {
	return []guard.Name{guard.NodeUnhealthy, guard.StorageUnhealthy, guard.WorkloadUnhealthy, guard.CheckFailed}
}

// evaluate plans the hop and logs it with its findings. Its error says whether those stop it.
func evaluate(ctx context.Context, s *session.Observation, request Request) (*evaluatedPlan, error) {
	planned, err := request.Hop.Plan(ctx, s)
	if err != nil {
		return nil, err
	}
	p := classify(s, planned)
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	gates := newGates(s, nil)
	if p.resuming {
		gates.Began, gates.OldAlerts = s.Last.Started, s.Last.Alerts
	} else if !s.Preview {
		gates.OldAlerts = gates.FiringAlerts(ctx)
	}
	p.oldAlerts = gates.OldAlerts
	now, err := gates.Evaluate(ctx, s.Cluster, workloads, s.Preview)
	if err != nil {
		return nil, err
	}
	waivers := p.setBaseline(s, request.Mask, &now)
	shared, err := p.sharedFindings(ctx, s, workloads)
	if err != nil {
		return nil, err
	}
	upgraders, upgradersErr := p.otherUpgraders(ctx, s)
	ungated, err := p.ungatedStorage(ctx, s, now.Gates)
	if err := errors.Join(upgradersErr, err); err != nil {
		return nil, err
	}
	findings := slices.Concat(request.Findings, p.Findings, p.etcdFindings(s), now.Findings, shared, upgraders, ungated, p.holdFindings(s), p.leaderFindings(ctx, s, request))
	if p.rollback {
		guard.Soften(findings, append(healthGuards(), guard.LatestPatchFirst, guard.KnownBad, guard.UnknownVersion, guard.AddonWindow)...)
	}

	verdict := guard.Evaluate(p.waivable(s.Component), findings, waivers)
	p.extendBaseline(s, now, verdict)
	p.gates = now.Gates
	p.shown = report.Plan{Cluster: s.Cluster.Name, Headline: p.headline(), Rows: p.rows(s), Verdict: verdict, Detail: p.Detail}
	if p.rollback {
		request.Log.Warn(report.Rollback(p.title))
	}
	request.Log.Info(p.shown.String())
	return p, report.Blocked(p.title, verdict)
}

// classify sets a plan against the last hop. Halfway through, only the record knows where a hop began.
func classify(s *session.Observation, planned *plan.Plan) *evaluatedPlan {
	// An earlier label of OS packages undoes nothing: a host that lacks it is upgraded, so no guard may be softened.
	rollback := s.IsRollback(planned.To) && s.Component != cluster.OSPackages
	p := &evaluatedPlan{Plan: planned, rollback: rollback, resuming: s.Resumes(planned.To)}
	switch {
	case p.resuming, p.rollback && s.Last.IsRollback:
		p.From = s.Last.From
	case p.rollback:
		p.From = s.Last.To
	}
	if p.undoesFailure = p.rollback && s.Last.Allows().IgnoreWindow; s.Last.IsRollback {
		p.undoesFailure = p.resuming && s.Last.UndoesFailure
	}
	p.batches = p.arrange(s)
	p.title = fmt.Sprintf("%s %s -> %s", s.Component.Title(), p.From, p.To)
	if p.From == p.To {
		p.title = s.Component.Title() + " " + p.To
	}
	return p
}

// raises gives the target of a hop that raises a version.
func (p *evaluatedPlan) raises() (to version.Version, ok bool) {
	from, fromErr := version.Parse(p.From)
	to, toErr := version.Parse(p.To)
	return to, fromErr == nil && toErr == nil && from.Less(to)
}

// leaderFindings lets a hop that has begun finish, whatever the leader has done since.
func (p *evaluatedPlan) leaderFindings(ctx context.Context, s *session.Observation, request Request) []guard.Finding {
	to, raises := p.raises()
	if request.Follows == nil || !raises || p.rollback || s.Last.To == p.To {
		return nil
	}
	return request.Follows(ctx, s.Component, to)
}

// waivable is how a waiver names the hop. One written for the hop to a version must not cover later changes at it.
func (p *evaluatedPlan) waivable(component cluster.Component) guard.Hop {
	hop := guard.Hop{Component: component, Target: p.To, Digest: p.Digest}
	if p.From == p.To && p.Digest != "" {
		hop.Target = p.Digest
	}
	return hop
}

func (p *evaluatedPlan) headline() string {
	headline := p.title
	if p.Summary != "" {
		headline += ": " + p.Summary
	}
	return headline
}

func (p *evaluatedPlan) rows(s *session.Observation) []report.Row {
	var rows []report.Row
	switch {
	case p.resuming && p.holder != nil && p.holder.Alive:
		rows = append(rows, report.Row{Label: "running", Text: "another run is making this hop now"})
	case p.resuming && s.Last.State() == cluster.Paused:
		rows = append(rows, report.Row{Label: "resume", Text: "it was paused: " + s.Last.Paused})
	case p.resuming && s.Last.State() == cluster.Killed:
		rows = append(rows, report.Row{Label: "resume", Text: "the last run did not finish: it died while " + s.Last.Message})
	case p.resuming:
		rows = append(rows, report.Row{Label: "resume", Text: "the last run did not finish: " + s.Last.Message})
	case p.rollback:
		rows = append(rows, report.Row{Label: "back", Text: "this is a rollback, so what is unhealthy now does not hold it up"})
	}
	rows = slices.Concat(rows, p.Rows, []report.Row{{Label: "policy", Text: s.Policy.Rollout.String()}}, p.holdRows(s))
	rows = append(rows, report.Row{Label: "backup", Text: p.backupSummary(s)}, report.Row{Label: "gates", Text: strings.Join(p.gates, ", ")})
	if len(s.Policy.Hooks) > 0 {
		rows = append(rows, report.Row{Label: "hooks", Text: hookSummary(s.Policy.Hooks)})
	}
	if undo := p.undoSummary(s); undo != "" {
		rows = append(rows, report.Row{Label: report.UndoLabel, Text: undo})
	}
	if to, raises := p.raises(); raises {
		if address := s.Catalog.Components[s.Component].ReleaseNotesOf(to); address != "" {
			rows = append(rows, report.Row{Label: report.NotesLabel, Text: address})
		}
	}
	return rows
}

// undoSummary says how the hop can be rolled back once it has completed.
func (p *evaluatedPlan) undoSummary(s *session.Observation) string {
	back := p.Rollback
	_, raises := p.raises()
	switch _, unversioned := version.Parse(p.From); {
	case back.Irreversible != "":
		return back.Irreversible
	case p.rollback, s.Component == cluster.Reboots:
		return ""
	case unversioned != nil:
		// To take a patch out of the inputs leaves it on the nodes.
		return "Apply the configs that the backup has. Its RECOVERY.md gives the commands."
	case p.From == p.To && p.Digest != "":
		return "Put the old settings back, and update again."
	case !raises:
		return ""
	}
	undo := "Set " + p.From + " again"
	if back.Revert != "" {
		undo = fmt.Sprintf("First %s. Then set %s again", back.Revert, p.From)
	}
	if s.Policy.Rollout.ConfirmRollback && p.Trial == "" {
		undo += ", with the waiver that the preview then prints"
	}
	return strings.TrimSpace(undo + ".\n" + back.Requires)
}

// hookSummary leaves out the arguments, which may hold secrets.
func hookSummary(hooks []policy.Hook) string {
	var each []string
	for _, hook := range hooks {
		each = append(each, string(hook.At))
	}
	return strings.Join(each, ", ")
}

func (p *evaluatedPlan) etcdFindings(s *session.Observation) []guard.Finding {
	etcd := s.Cluster.Etcd
	findings := guard.EtcdHealthy(etcd, s.Cluster.ControlPlanes())
	if p.rollback && etcd.Unreadable == "" {
		warnOnly(findings)
	}
	for _, node := range p.StopsEtcd() {
		if findings = append(findings, guard.Quorum(etcd, node.Name)...); p.rollback {
			// The unhealthy member goes first, and its return is what lets the others go.
			break
		}
	}
	if p.resuming && len(s.Last.Steps) > 0 {
		// The recorded node is waited for, and quorum is proved again before each reboot.
		warnOnly(findings)
	}
	return findings
}

func warnOnly(findings []guard.Finding) {
	for i := range findings {
		findings[i].Level = guard.Warn
	}
}

// sharedFindings judges what any hop meets on its way: the last hop, the drain, the backup, and the lock.
func (p *evaluatedPlan) sharedFindings(ctx context.Context, s *session.Observation, workloads *cluster.Workloads) ([]guard.Finding, error) {
	findings := slices.Concat(p.rebootFindings(s), backupFindings(s))
	if s.Last.UndoneBy(p.To) {
		findings = append(findings, guard.Rollback(s.Last, s.HadLastTarget(), s.ConfirmsRollback())...)
	} else if !s.HadLastTarget() {
		findings = append(findings, guard.BelowUnfinished(s.Last, p.To, p.Findings)...)
	}
	if drains := slices.DeleteFunc(p.Disrupts(plan.Drain), func(n cluster.Node) bool { return !n.Ready() }); len(drains) > 0 {
		predicted, err := newDrainer(s).Predict(ctx, s.Cluster, workloads, drains)
		if err != nil {
			return nil, err
		}
		findings = append(findings, predicted...)
	}
	if !s.Preview {
		return findings, nil
	}
	var err error
	if p.holder, err = lock.Inspect(ctx, s.Kube); p.holder != nil {
		findings = append(findings, p.holder.Finding())
	}
	return findings, err
}

func (p *evaluatedPlan) rebootFindings(s *session.Observation) []guard.Finding {
	reboots := p.Disrupts(plan.Reboot)
	if s.Policy.Rollout.Reboot == policy.RebootForce {
		return nil
	}
	return guard.MountsMayHang(slices.DeleteFunc(reboots, func(n cluster.Node) bool { return s.DrainMode(n) != policy.DrainNone }))
}

func newGates(s *session.Observation, awaiting func(string)) *health.Gates {
	return &health.Gates{Machines: s.Machines, Etcd: s.Etcd, Kube: s.Kube, Catalog: s.Catalog, Policy: s.Policy, Awaiting: awaiting}
}
