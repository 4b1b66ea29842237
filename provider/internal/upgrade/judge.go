package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/service/health"
	"github.com/hop-cluster/hop/provider/internal/service/lock"
)

// judgement is a plan with all that the frame has to add to it.
type judgement struct {
	*Plan
	title             string
	wayBack, resuming bool
	// baseline is what the gates will not wait for.
	baseline []string
	shown    report.Plan
}

func healthGuards() []guard.Name {
	return []guard.Name{guard.NodeUnhealthy, guard.StorageUnhealthy, guard.WorkloadUnhealthy, guard.CheckFailed}
}

func (s *Situation) judge(ctx context.Context, request Request) (*judgement, error) {
	plan, err := request.Hop.Plan(ctx, s)
	if err != nil {
		return nil, err
	}
	j := s.place(plan)
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	wellbeing, err := s.gates(nil).Judge(ctx, s.Cluster, workloads, s.Preview)
	if err != nil {
		return nil, err
	}
	if j.resuming {
		// What is red now may be this hop's own doing. The gates wait for it before anything else changes.
		guard.Soften(wellbeing.Findings, healthGuards()...)
	}
	surroundings, err := s.surroundings(ctx, j)
	if err != nil {
		return nil, err
	}
	findings := slices.Concat(request.Findings, plan.Findings, s.etcdFindings(j), wellbeing.Findings, surroundings)
	if j.wayBack {
		guard.Soften(findings, append(healthGuards(), guard.LatestPatchFirst, guard.KnownBad, guard.UnknownVersion, guard.AddonWindow)...)
	}

	verdict := guard.Judge(j.waivable(s.component), findings, s.Policy.Waivers)
	j.baseline = wellbeing.Unhealthy
	if j.resuming {
		j.baseline = slices.Clone(s.Last.Baseline)
		for _, finding := range wellbeing.Findings {
			if verdict.Waives(finding) {
				j.baseline = append(j.baseline, finding.Subject)
			}
		}
	}
	j.shown = report.Plan{Headline: j.headline(), Rows: s.rows(j, wellbeing.Gates), Verdict: verdict, Detail: plan.Detail}
	return j, nil
}

// place sets a plan against the last hop. Halfway through, only the record knows where a hop began.
func (s *Situation) place(plan *Plan) *judgement {
	j := &judgement{Plan: plan, wayBack: s.WayBack(plan.To), resuming: s.Last.Unfinished() && s.Last.To == plan.To}
	switch {
	case j.resuming:
		plan.From = s.Last.From
	case j.wayBack:
		plan.From = s.Last.To
	}
	j.title = fmt.Sprintf("%s %s -> %s", s.component.Title(), plan.From, plan.To)
	if plan.From == plan.To {
		j.title = s.component.Title() + " " + plan.To
	}
	return j
}

// waivable is how a waiver names the hop. One written for the hop to a version must not cover later changes at it.
func (j *judgement) waivable(component cluster.Component) guard.Hop {
	hop := guard.Hop{Component: component, Target: j.To, Digest: j.Digest}
	if j.From == j.To && j.Digest != "" {
		hop.Target = j.Digest
	}
	return hop
}

func (j *judgement) headline() string {
	headline := j.title
	if j.Summary != "" {
		headline += ": " + j.Summary
	}
	return headline
}

func (s *Situation) rows(j *judgement, gates []string) []report.Row {
	var rows []report.Row
	switch {
	case j.resuming:
		rows = append(rows, report.Row{Label: "resume", Text: "the last run did not finish: " + s.Last.Message})
	case j.wayBack:
		rows = append(rows, report.Row{Label: "back", Text: "this is a rollback, so what is unhealthy now does not hold it up"})
	}
	rows = append(rows, j.Rows...)
	rows = append(rows, report.Row{Label: "backup", Text: s.backupSummary(j)}, report.Row{Label: "gates", Text: strings.Join(gates, ", ")})
	if len(s.Policy.Hooks) > 0 {
		rows = append(rows, report.Row{Label: "hooks", Text: hookSummary(s.Policy.Hooks)})
	}
	return rows
}

// hookSummary leaves out the arguments, which may hold secrets.
func hookSummary(hooks []policy.Hook) string {
	var each []string
	for _, hook := range hooks {
		each = append(each, string(hook.At))
	}
	return strings.Join(each, ", ")
}

func (s *Situation) etcdFindings(j *judgement) []guard.Finding {
	etcd := s.Cluster.Etcd
	findings := guard.EtcdSound(etcd, s.Cluster.ControlPlanes())
	if j.wayBack && etcd.Unreadable == "" {
		warnOnly(findings)
	}
	for _, node := range j.Reboots {
		if node.ControlPlane {
			findings = append(findings, guard.Quorum(etcd, node.Name)...)
			if j.wayBack {
				// The sick member goes first, and its return is what lets the others go.
				break
			}
		}
	}
	if j.resuming && len(s.Last.Steps) > 0 {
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

// surroundings judges what the hop meets on its way: the drain, other hops' loose ends, and the lock.
func (s *Situation) surroundings(ctx context.Context, j *judgement) ([]guard.Finding, error) {
	findings := guard.NextBoot(j.Reboots, s.Cluster.Progress, s.component)
	if drains := slices.DeleteFunc(slices.Clone(j.Drains), func(n cluster.Node) bool { return !n.Ready() }); len(drains) > 0 {
		predicted, err := s.drainer.Predict(ctx, s.Cluster, s.workloads, drains)
		if err != nil {
			return nil, err
		}
		findings = append(findings, predicted...)
	}
	if !s.Preview {
		return findings, nil
	}
	held, err := lock.Peek(ctx, s.Kube)
	return append(findings, held...), err
}

func (s *Situation) gates(awaiting func(string)) *health.Gates {
	return &health.Gates{Talos: s.Talos, Kube: s.Kube, Catalog: s.Catalog, Policy: s.Policy, Awaiting: awaiting}
}

// objection is the error of a hop that may not run, or nil. The findings themselves were just printed with the plan.
func objection(title string, verdict guard.Verdict) error {
	var guards []string
	for _, ruling := range verdict.Stopping() {
		if name := "[" + string(ruling.Guard) + "]"; !slices.Contains(guards, name) {
			guards = append(guards, name)
		}
	}
	if len(guards) == 0 {
		return nil
	}
	return errors.New(title + " is stopped by " + strings.Join(guards, " ") + ". Nothing was changed; each finding above names the next step.")
}
