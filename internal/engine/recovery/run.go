package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// run is a restore under way. It needs no Kubernetes API, so its lock and its record are a file.
type run struct {
	*session.Observation
	*progress.Tracker
	store   *backup.Store
	mu      sync.Mutex
	journal *backup.Journal
}

func (r *run) Note(_ context.Context, key, value string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Last.Notes[key] = value
	return r.journal.Save(r.Last.Notes)
}

// Result is how a restore has ended.
type Result struct {
	// Saved is the folder with what the cluster had before.
	Saved string
	// Finished says that an earlier run restored the data, and that what was written since is still there.
	Finished bool
}

// Run shows the plan, and takes its steps.
func (h Request) Run(ctx context.Context, s *session.Session, method Method) (result Result, err error) {
	h.about = fmt.Sprintf("%s That was %s ago.", h.Backup, duration.HumanDuration(time.Since(h.Backup.Taken)))
	journal, err := h.Store.Journal(h.Backup)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, journal.Close(err == nil)) }()
	seen := &session.Observation{Session: s, Policy: policy.Default()}
	notes, sameBackup, err := journal.Notes()
	if err != nil {
		return result, err
	}
	// What a run with another backup did to the nodes still counts, but its etcd is not this restore's.
	if seen.Last.Notes = notes; !sameBackup {
		delete(notes, GivenNote)
	}
	if err := method.AwaitEarlierRun(ctx, seen, max(time.Since(journal.Written), 0)); err != nil {
		return result, err
	}
	_, shown, err := h.evaluate(ctx, seen, method)
	if err != nil {
		return result, err
	}
	if err := h.Confirm(ctx, shown); err != nil {
		return result, err
	}
	// Members may have come back while the operator thought about it.
	planned, again, err := h.evaluate(ctx, seen, method)
	if err != nil {
		return result, err
	} else if again != shown {
		return result, errors.New("nothing was changed: the cluster is no longer as the plan says; run this again")
	}

	live := progress.Start(h.Log)
	defer live.Stop()
	taking := &run{Observation: seen, Tracker: live, store: h.Store, journal: journal}
	if err = taking.takeSteps(ctx, h.Backup, planned); err == nil {
		err = taking.record(ctx, h.Backup)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("interrupted%s", live.Where())
		}
		if len(seen.Last.Notes) == 0 {
			return result, fmt.Errorf("the restore did not start, and nothing was changed: %w", err)
		}
		return result, fmt.Errorf("the restore stopped: %w\nRun the same command again: it completes the restore", err)
	}
	return Result{Saved: seen.Last.Notes[savedNote], Finished: planned.Finishing}, nil
}

func (h Request) evaluate(ctx context.Context, seen *session.Observation, method Method) (*Plan, string, error) {
	planned, err := method.Plan(ctx, seen)
	if err != nil {
		return nil, "", err
	}
	shown := report.Plan{Headline: "Restore of " + report.Count(planned.ControlPlanes, "control plane"), Verdict: guard.Evaluate(guard.Hop{}, planned.Findings, nil)}
	if planned.Finishing {
		shown.Rows = []report.Row{{Label: "backup", Text: h.about}, {Label: "resume", Text: "An earlier run gave " + planned.Given + " the snapshot, and etcd has a quorum.\n" +
			"This run only finishes that restore. What was written since stays.\nTo go back to the backup once more, pass --force."}}
	} else if planned.Rows != nil {
		shown.Rows = append([]report.Row{
			{Label: "backup", Text: h.about + "\nAll that was written since is lost."},
			{Label: "save", Text: "what can be read of the present etcd, and the nodes' configs, in " + h.Store.Dir()},
		}, planned.Rows...)
	}
	if err := report.Blocked("The restore", shown.Verdict); err != nil {
		h.Log.Info(shown.String())
		return nil, "", err
	}
	return planned, shown.String(), nil
}

func (r *run) takeSteps(ctx context.Context, from *backup.Backup, planned *Plan) (err error) {
	env := plan.Env{Observation: r.Observation, Run: r}
	// Where the cluster's own lock can still be had, it keeps a hop from being cut off in mid-step.
	if r.Cluster.Etcd.Unreadable == "" && r.Reach(ctx) == nil {
		held, err := lock.Take(ctx, r.Kube, r.Run, "a restore", r.Awaiting)
		if err == nil {
			defer held.Release(ctx)
		} else if errors.As(err, new(guard.Finding)) {
			return err
		}
	}
	var snapshot *backup.Raised
	if !planned.Finishing {
		if snapshot, err = from.Raise(r.store.Dir()); err != nil {
			return err
		}
		defer snapshot.Close()
	}
	prepare, steps := planned.Steps(snapshot)
	if !planned.Finishing {
		if err := prepare(ctx, env); err != nil {
			return err
		}
		if err := r.saveCurrentData(ctx, planned); err != nil {
			return err
		}
	}
	for i, step := range steps {
		r.At(step.Name, fmt.Sprintf("step %d of %d", i+1, len(steps)))
		if err := step.Apply.Do(ctx, env); err != nil {
			return err
		}
		if err := step.Verify.Do(ctx, env); err != nil {
			return err
		}
	}
	return nil
}
