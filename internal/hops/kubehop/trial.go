package kubehop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// ProcessSpec is all that this hop sets of a component.
type ProcessSpec struct {
	Image string
	// Emulated is the older minor that it behaves as, or zero.
	Emulated version.Line
}

// Version is that of the image.
func (p ProcessSpec) Version() version.Version { return imageref.Version(p.Image) }

// behavesAs is the minor that the skew policy goes by.
func (p ProcessSpec) behavesAs() version.Line { return cmp.Or(p.Emulated, p.Version().Line()) }

// String follows "runs" in a sentence.
func (p ProcessSpec) String() string { return spell(p.Version(), p.Emulated) }

func spell(v version.Version, emulated version.Line) string {
	if emulated == (version.Line{}) {
		return v.Tag()
	}
	return fmt.Sprintf("%s as %s", v.Tag(), emulated)
}

// trial is a minor hop that moves only the control plane's binaries, which go on behaving as the old minor.
type trial struct {
	// from is the version that is emulated, or is to be. It is zero without a trial, and the flag then is the operator's.
	from version.Version
	// stays says that the trial is open after this hop.
	stays bool
}

// trialOf finds the trial that is open, or else the one that the hop is asked to open.
func (h Hop) trialOf(c *cluster.Cluster) trial {
	from, _ := version.Parse(c.Progress[cluster.Kubernetes].Trial)
	if from.IsZero() {
		from = h.unrecordedTrial(c)
	}
	return trial{from: from, stays: h.Trial && !from.IsZero() && from.Line().Less(h.Target.Line())}
}

// unrecordedTrial is where a new trial starts from, or one whose record was deleted. Any other emulation is the operator's own.
func (h Hop) unrecordedTrial(c *cluster.Cluster) (from version.Version) {
	emulates := false
	for _, node := range c.ControlPlanes() {
		server := node.Runs[cluster.APIServer]
		if as := cluster.Emulated(server.Args); as != (version.Line{}) && as.Less(server.Version.Line()) {
			emulates, server.Version = true, version.Version{Major: as.Major, Minor: as.Minor}
			if kubelet := node.Runs[cluster.Kubelet].Version; kubelet.Line() == as {
				server.Version = kubelet
			}
		}
		from = version.Lowest(from, server.Version)
	}
	if h.Trial && from.Line().Less(h.Target.Line()) || emulates && from.Line() == h.Target.Line() {
		return from
	}
	return version.Version{}
}

// emulation is what a component at a version must emulate to be part of the trial.
func (t trial) emulation(process cluster.Process, v version.Version) version.Line {
	if t.from.IsZero() || !t.from.Line().Less(v.Line()) || !slices.Contains(cluster.ControlPlaneProcesses(), process) {
		return version.Line{}
	}
	return t.from.Line()
}

// seen reads the flag, where that is the trial's.
func (t trial) seen(v version.Version, args []string) version.Line {
	if as := cluster.Emulated(args); !t.from.IsZero() && as.Less(v.Line()) {
		return as
	}
	return version.Line{}
}

func (t trial) notice(target version.Version) string {
	return fmt.Sprintf("Kubernetes %s is on trial: the control plane behaves as %s, and kubelets, kube-proxy and manifests have not moved. "+
		"Set trial (kubeTrial) to false to make it final, or set the version to %s to take it back.", target.Tag(), t.from.Line(), t.from.Tag())
}

func (r *rollout) planTrial(ctx context.Context, s *session.Observation, p *plan.Plan) error {
	if r.trial.from.IsZero() {
		return nil
	}
	leftOnTrial := r.where(func(c component) bool { return !r.policy.Covers(c.node) && c.seen().Emulated != version.Line{} })
	p.Trial, p.EndsTrial = r.trial.from.Tag(), !r.trial.stays && len(leftOnTrial) == 0
	row := report.Row{Label: "trial", Text: "is taken back"}
	switch {
	case r.trial.stays:
		row.Text = fmt.Sprintf("the control plane goes on behaving as %s; kubelets, kube-proxy and manifests stay", r.trial.from.Line())
	case r.trial.from.Line().Less(r.target.Line()):
		row.Text = fmt.Sprintf("is made final: there is then no going back to %s", r.trial.from.Tag())
	}
	p.Findings = append(p.Findings, r.trialDowngrade(s)...)
	if p.Rows = append(p.Rows, row); !r.trial.stays {
		return nil
	}
	p.Steps = append(p.Steps, plan.Step{Name: "the trial", Apply: func(_ context.Context, env plan.Env) error {
		env.Warn("%s", r.trial.notice(r.target))
		return nil
	}})
	hop := guard.TrialHop{From: r.trial.from.Line(), AlphaGates: s.Kube.AlphaGates(ctx)}
	for _, c := range r.where(r.own) {
		if r.trial.from.Line().Less(c.version().Line()) {
			hop.Final = append(hop.Final, c.String())
		}
		hop.CommandLines = append(hop.CommandLines, guard.CommandLine{Process: c.process, Spec: c.spec})
	}
	p.Findings = append(p.Findings, guard.TrialPossible(hop)...)
	return nil
}

// trialDowngrade judges the binaries that go down. The version guards see only the version that those behave as.
func (r *rollout) trialDowngrade(s *session.Observation) []guard.Finding {
	falling := slices.DeleteFunc(r.moves(cluster.ControlPlaneProcesses()...), func(c component) bool {
		return c.version() == c.binary() || !r.target.Less(c.binary())
	})
	target := r.target.Tag()
	last, _ := version.Parse(s.Last.To)
	// Without the record, only the stack's own edit shows that it has had the version on trial.
	hadTrial := slices.ContainsFunc(falling, func(c component) bool { return c.binary() == s.Edit.From }) ||
		s.HadLastTarget() && r.trial.from.Line().Less(last.Line())
	takenBack := hadTrial && r.target.Line() == r.trial.from.Line()
	// The runner judges a return to where the last hop came from.
	if len(falling) == 0 || takenBack || s.Last.To == target || s.Last.UndoneBy(target) && s.Last.From == r.trial.from.Tag() && !s.Last.IsRollback {
		return nil
	}
	return []guard.Finding{guard.TrialDowngrade(falling[0].binary(), r.target)}
}
