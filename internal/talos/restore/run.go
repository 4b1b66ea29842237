package restore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// quorumGrace is how long an etcd that an earlier run has given the snapshot may take to start.
const quorumGrace = 30 * time.Second

// rebootNote marks a node that a run rebooted, and that a later run must wait for.
func rebootNote(node cluster.Node) string { return "rebooted " + node.Address }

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
func (h Restore) Run(ctx context.Context, s *session.Session) (result Result, err error) {
	h.about = fmt.Sprintf("%s That was %s ago.", h.Backup, duration.HumanDuration(time.Since(h.Backup.Taken)))
	if h.nodes, err = savedNodes(h.Backup); err != nil {
		return result, err
	}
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
		delete(notes, bootstrapNote)
	}
	if err := h.awaitEarlierRun(ctx, seen, max(time.Since(journal.Written), 0)); err != nil {
		return result, err
	}
	_, shown, err := h.evaluate(ctx, seen)
	if err != nil {
		return result, err
	}
	if err := h.Confirm(ctx, shown); err != nil {
		return result, err
	}
	// Members may have come back while the operator thought about it.
	planned, again, err := h.evaluate(ctx, seen)
	if err != nil {
		return result, err
	} else if again != shown {
		return result, errors.New("nothing was changed: the cluster is no longer as the plan says; run this again")
	}

	live := progress.Start(h.Log)
	defer live.Stop()
	taking := &run{Observation: seen, Tracker: live, store: h.Store, journal: journal}
	if err = taking.takeSteps(ctx, planned); err == nil {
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
	return Result{Saved: seen.Last.Notes[savedNote], Finished: planned.finishing}, nil
}

// awaitEarlierRun keeps a node that the last run rebooted from being taken for a dead one, and its etcd for a lost one.
func (h Restore) awaitEarlierRun(ctx context.Context, seen *session.Observation, ago time.Duration) error {
	notes, left := seen.Last.Notes, seen.Policy.Rollout.Timeouts.Node-ago
	if len(notes) == 0 || left <= 0 {
		return nil
	}
	_ = wait.For(ctx, left, h.Log.Status, func(ctx context.Context) error {
		for _, node := range seen.ObserveMachines(ctx, h.nodes).Nodes {
			if notes[rebootNote(node)] != "" && (node.Unreachable != "" || !node.Up()) {
				return fmt.Errorf("%s, which the last run rebooted, is not back yet", node.Name)
			}
		}
		return nil
	})
	if notes[bootstrapNote] != "" {
		_ = wait.For(ctx, quorumGrace, h.Log.Status, func(ctx context.Context) error {
			if why := seen.ObserveMachines(ctx, h.nodes).Etcd.Unreadable; why != "" {
				return fmt.Errorf("etcd, which the last run recovered, has no quorum yet (%s)", why)
			}
			return nil
		})
	}
	// After a timeout, the plan says how things stand.
	return context.Cause(ctx)
}

func (h Restore) evaluate(ctx context.Context, seen *session.Observation) (*rollout, string, error) {
	seen.Cluster = seen.ObserveMachines(ctx, h.nodes)
	seen.Cluster.ID = h.Backup.ClusterID
	for i, node := range seen.Cluster.Nodes {
		if config, err := withoutMover(node.Config); err == nil {
			seen.Cluster.Nodes[i].Config = config.Bytes()
		}
	}
	planned, findings, err := h.plan(ctx, seen)
	if err != nil {
		return nil, "", err
	}
	shown := report.Plan{Headline: "Restore of " + report.Count(len(planned.controlPlanes), "control plane"), Verdict: guard.Evaluate(guard.Hop{}, findings, nil)}
	if planned.bootstrapNode != nil {
		shown.Rows = planned.rows()
	}
	if err := report.Blocked("The restore", shown.Verdict); err != nil {
		h.Log.Info(shown.String())
		return nil, "", err
	}
	return planned, shown.String(), nil
}

func (r *run) takeSteps(ctx context.Context, planned *rollout) (err error) {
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
	if !planned.finishing {
		if planned.snapshot, err = planned.Backup.Raise(r.store.Dir()); err != nil {
			return err
		}
		defer planned.snapshot.Close()
		if err := planned.pull(ctx, env); err != nil {
			return err
		}
		if err := r.saveCurrentData(ctx); err != nil {
			return err
		}
	}
	steps := planned.steps()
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

// savedNodes takes each node's role from its config, where the backup has that.
func savedNodes(b *backup.Backup) ([]cluster.Node, error) {
	nodes, err := b.ReadNodes()
	for i, node := range nodes {
		if node.Config == nil {
			continue
		}
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", backup.ConfigFile(node.Name), err)
		}
		nodes[i].ControlPlane = config.ControlPlane()
	}
	return nodes, err
}
