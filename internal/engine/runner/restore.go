package runner

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// savedNote is where a restore's journal names the folder with what the cluster had before.
const savedNote = "saved"

// Restore is the way back to a backup. It needs no Kubernetes API, so its lock and its record are a file.
type Restore struct {
	Backup *backup.Backup
	// Nodes are the backup's.
	Nodes []cluster.Node
	Plan  func(context.Context, *session.Observation) (*plan.Plan, error)
	// Confirm is shown the plan, and can stop it.
	Confirm func(ctx context.Context, shown string) error
	Log     report.Log
}

// restoring is a run whose notes go to the journal.
type restoring struct {
	*run
	journal *backup.Journal
}

func (r restoring) Note(_ context.Context, key, value string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Last.Notes[key] = value
	return r.journal.Note(key, value)
}

// Run takes the plan's steps, and returns the folder with what it saved first.
func (request Restore) Run(ctx context.Context, s *session.Session) (saved string, err error) {
	journal, err := s.Backups.Journal(request.Backup)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, journal.Close(err == nil)) }()
	seen := &session.Observation{Session: s, Policy: policy.Default()}
	if seen.Last.Notes, err = journal.Notes(); err != nil {
		return "", err
	}
	if err := request.awaitRebooted(ctx, seen); err != nil {
		return "", err
	}
	planned, shown, err := request.judge(ctx, seen)
	if err != nil {
		return "", err
	}
	if err := request.Confirm(ctx, shown); err != nil {
		return "", err
	}
	// Members may have come back while the operator thought about it.
	if _, again, err := request.judge(ctx, seen); err != nil {
		return "", err
	} else if again != shown {
		return "", errors.New("nothing was changed: the cluster is no longer as the plan says; run this again")
	}

	live := startProgress(request.Log)
	defer live.stop()
	taking := restoring{&run{Observation: seen, request: Request{Log: request.Log}, live: live}, journal}
	if err := taking.takeSteps(ctx, planned); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("interrupted%s", live.where())
		}
		if len(seen.Last.Notes) == 0 {
			return "", fmt.Errorf("the restore did not start, and nothing was changed: %w", err)
		}
		return "", fmt.Errorf("the restore stopped: %w\nRun the same command again: it goes on from here", err)
	}
	// The snapshot was taken under the lock, and has brought that back.
	return seen.Last.Notes[savedNote], lock.Sweep(ctx, s.Kube, s.Run)
}

// awaitRebooted keeps a node that the last run rebooted from being taken for a dead one.
func (request Restore) awaitRebooted(ctx context.Context, seen *session.Observation) error {
	if len(seen.Last.Notes) == 0 {
		return nil
	}
	err := wait.For(ctx, seen.Policy.Rollout.Timeouts.Node, request.Log.Status, func(ctx context.Context) error {
		for _, node := range seen.ObserveMachines(ctx, request.Nodes).Nodes {
			if seen.Last.Notes[plan.RebootNote(node)] != "" && (node.Unreachable != "" || !node.Up()) {
				return fmt.Errorf("%s, which the last run rebooted, is not back yet", node.Name)
			}
		}
		return nil
	})
	if errors.As(err, new(*wait.Timeout)) {
		return nil
	}
	return err
}

func (request Restore) judge(ctx context.Context, seen *session.Observation) (*plan.Plan, string, error) {
	seen.Cluster = seen.ObserveMachines(ctx, request.Nodes)
	seen.Cluster.ID = request.Backup.ClusterID
	planned, err := request.Plan(ctx, seen)
	if err != nil {
		return nil, "", err
	}
	shown := report.Plan{Headline: planned.Summary, Rows: planned.Rows, Verdict: guard.Judge(guard.Hop{}, planned.Findings, nil)}
	if err := blockedError("The restore", shown.Verdict); err != nil {
		request.Log.Info(shown.String())
		return nil, "", err
	}
	return planned, shown.String(), nil
}

func (r restoring) takeSteps(ctx context.Context, planned *plan.Plan) error {
	env := plan.Env{Observation: r.Observation, Run: r}
	// Where the cluster's own lock can still be had, it keeps a hop from being wiped in mid-step.
	if r.Cluster.Etcd.Unreadable == "" && r.ConnectKube(ctx) == nil {
		held, err := lock.Take(ctx, r.Kube, r.Run, "a restore", r.Awaiting)
		if err == nil {
			defer held.Release(ctx)
		} else if errors.As(err, new(guard.Finding)) {
			return err
		}
	}
	if err := planned.Prepare(ctx, env); err != nil {
		return err
	}
	if r.Last.Notes[savedNote] == "" {
		if err := r.salvage(ctx); err != nil {
			return fmt.Errorf("cannot save the present data: %w; set hop:backupDir to a folder with room", err)
		}
		if err := r.Note(ctx, savedNote, r.backupDir); err != nil {
			return err
		}
	}
	for i, step := range planned.Steps {
		r.live.at(fmt.Sprintf("%s (step %d of %d)", step.Name, i+1, len(planned.Steps)))
		t := &task{Step: step, env: env}
		if err := t.do(ctx, t.Apply); err != nil {
			return err
		}
		if err := t.do(ctx, t.Verify); err != nil {
			return err
		}
	}
	return nil
}

// salvage makes a backup of the first member whose data restores, so that the restore itself can be taken back.
func (r *run) salvage(ctx context.Context) (err error) {
	r.Awaiting("a copy of the present data")
	source := backup.Source{Cluster: r.Cluster, BeforeRestore: true}
	source.Files = map[string][]byte{backup.DiagnosticsFile: []byte(report.Diagnostics(r.Cluster, &cluster.Workloads{}))}
	for _, node := range r.Cluster.ControlPlanes() {
		read := r.Talos.CopyEtcdDatabase
		if member, _ := r.Cluster.Etcd.On(node.Name); member.ID != 0 && member.Votes() {
			read = r.Talos.Snapshot
		}
		source.Snapshot = func(ctx context.Context, to io.Writer) error { return read(ctx, node.Address, to) }
		if r.backupDir, err = r.Backups.Take(ctx, source); err == nil {
			r.Say("Saved the present data, from %s, as the backup %s", node.Name, r.backupDir)
			return nil
		} else if !errors.As(err, new(backup.BadSnapshot)) || ctx.Err() != nil {
			return err
		}
	}
	r.backupDir, err = r.Backups.KeepRemains(r.Cluster, func(node cluster.Node, to io.Writer) error {
		return r.Talos.CopyEtcdDatabase(ctx, node.Address, to)
	})
	if err == nil {
		r.Warn("No control plane has data that restores. What could be read, and the machine configs, are in %s", r.backupDir)
	}
	return err
}
