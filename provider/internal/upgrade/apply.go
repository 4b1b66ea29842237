package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/service/lock"
)

// Request is one resource's wish.
type Request struct {
	Hop    Hop
	Policy policy.Policy
	// Planned counts in a preview only.
	Planned map[cluster.Component]version.Version
	// ClusterID is the cluster that the resource adopted, or empty before it has.
	ClusterID string
	// Findings are those that only the caller can make, from its state. They count even when there is no hop.
	Findings []guard.Finding
	Log      report.Log
	Glance   *Glance
}

func (r Request) log() report.Log {
	if r.Log == nil {
		return report.Discard{}
	}
	return r.Log
}

// Outcome is what was observed last.
type Outcome struct {
	Status
	ClusterID string
	// Last is the component's latest hop, or zero.
	Last cluster.Record
	// Touched is true once Apply has begun to change the cluster, even if it then failed.
	Touched bool
}

// Status compares the cluster with the target, and never judges.
func (s *Session) Status(ctx context.Context, request Request) (Outcome, error) {
	_, outcome, err := s.look(ctx, request)
	return outcome, err
}

// Preview logs the plan and its findings, and changes nothing.
func (s *Session) Preview(ctx context.Context, request Request) (Outcome, error) {
	situation, outcome, err := s.look(ctx, request)
	if err != nil {
		return outcome, err
	}
	if needed, err := situation.needsHop(request, outcome); !needed {
		return outcome, err
	}
	situation.Preview, situation.Planned = true, request.Planned
	j, err := situation.judge(ctx, request)
	if err != nil {
		return outcome, err
	}
	request.log().Info(j.shown.String())
	return outcome, objection(j.title, j.shown.Verdict)
}

// Apply makes the hop, if there is one to make. Adopting what already runs takes no lock and writes nothing.
func (s *Session) Apply(ctx context.Context, request Request) (Outcome, error) {
	defer request.Glance.forget()
	request.Glance = nil
	outcome, err := s.apply(ctx, request)
	if err != nil && ctx.Err() != nil && !outcome.Touched {
		err = fmt.Errorf("the %s hop was interrupted before it started; nothing that runs was changed", request.Hop.Component().Title())
	}
	return outcome, err
}

func (s *Session) apply(ctx context.Context, request Request) (Outcome, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return Outcome{}, context.Cause(ctx)
	}
	situation, outcome, err := s.look(ctx, request)
	if err != nil {
		return outcome, err
	}
	if needed, err := situation.needsHop(request, outcome); err != nil {
		return outcome, err
	} else if !needed {
		return outcome, lock.Sweep(ctx, s.Kube)
	}

	live := startProgress(request.log())
	defer live.stop()
	held, err := lock.Take(ctx, s.Kube, "a "+situation.component.Title()+" hop", live.awaiting)
	if err != nil {
		return outcome, err
	}
	defer held.Release(ctx)

	// What was seen before the lock may have changed since.
	situation, settled, err := s.lookSettled(ctx, request, live)
	if err != nil {
		return outcome, err
	}
	if len(settled.Pending) == 0 {
		return settled, nil
	}
	j, err := situation.judge(ctx, request)
	if err != nil {
		return settled, err
	}
	request.log().Info(j.shown.String())
	if err := objection(j.title, j.shown.Verdict); err != nil {
		return settled, err
	}
	return newRun(situation, request, j, held, live).perform(ctx, settled)
}

func (s *Session) look(ctx context.Context, request Request) (*Situation, Outcome, error) {
	situation, err := s.situation(ctx, request)
	if err != nil {
		return nil, Outcome{}, err
	}
	status, err := request.Hop.Status(ctx, situation)
	if err != nil {
		return nil, Outcome{}, err
	}
	if last := situation.Last; last.Unfinished() {
		status.Pending = append(status.Pending, fmt.Sprintf("the hop from %s to %s did not finish", last.From, last.To))
	}
	return situation, Outcome{Status: status, ClusterID: s.clusterID, Last: situation.Last}, nil
}

// needsHop reports whether to plan, and says what there is to say when not.
func (s *Situation) needsHop(request Request, outcome Outcome) (bool, error) {
	rollout := request.Policy.Rollout
	if err := errors.Join(outcome.Strangers, s.KnownNodes("rollout.only", rollout.Only), s.KnownNodes("rollout.skip", rollout.Skip)); err != nil {
		return false, err
	}
	for _, note := range outcome.Notes {
		request.log().Warn(report.Printable(note))
	}
	if len(outcome.Pending) > 0 {
		return true, nil
	}
	title := strings.TrimSpace(s.component.Title() + " " + s.component.Spell(outcome.Current))
	shown := report.Plan{Headline: title + ": nothing to change in the cluster", Verdict: guard.Judge(guard.Hop{}, request.Findings, nil)}
	request.log().Info(shown.String())
	return false, objection("The change to "+s.component.Title(), shown.Verdict)
}
