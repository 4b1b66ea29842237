package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// savedNote is where a restore's journal names the folder with what the cluster had before.
const savedNote = "saved"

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
	return r.journal.Note(key, value)
}

// Run takes the plan's steps, and returns the folder with what it saved first.
func (h Restore) Run(ctx context.Context, s *session.Session) (saved string, err error) {
	h.about = fmt.Sprintf("%s That was %s ago.", h.Backup, duration.HumanDuration(time.Since(h.Backup.Taken)))
	if h.nodes, err = savedNodes(h.Backup); err != nil {
		return "", err
	}
	journal, err := h.Store.Journal(h.Backup)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, journal.Close(err == nil)) }()
	seen := &session.Observation{Session: s, Policy: policy.Default()}
	if seen.Last.Notes, err = journal.Notes(); err != nil {
		return "", err
	}
	if err := h.awaitRebooted(ctx, seen); err != nil {
		return "", err
	}
	planned, shown, err := h.evaluate(ctx, seen)
	if err != nil {
		return "", err
	}
	if err := h.Confirm(ctx, shown); err != nil {
		return "", err
	}
	// Members may have come back while the operator thought about it.
	if _, again, err := h.evaluate(ctx, seen); err != nil {
		return "", err
	} else if again != shown {
		return "", errors.New("nothing was changed: the cluster is no longer as the plan says; run this again")
	}

	live := progress.Start(h.Log)
	defer live.Stop()
	taking := &run{Observation: seen, Tracker: live, store: h.Store, journal: journal}
	if err := taking.takeSteps(ctx, planned); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("interrupted%s", live.Where())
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
func (h Restore) awaitRebooted(ctx context.Context, seen *session.Observation) error {
	if len(seen.Last.Notes) == 0 {
		return nil
	}
	err := wait.For(ctx, seen.Policy.Rollout.Timeouts.Node, h.Log.Status, func(ctx context.Context) error {
		for _, node := range seen.ObserveMachines(ctx, h.nodes).Nodes {
			if seen.Last.Notes[rebootNote(node)] != "" && (node.Unreachable != "" || !node.Up()) {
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

func (h Restore) evaluate(ctx context.Context, seen *session.Observation) (*plan.Plan, string, error) {
	seen.Cluster = seen.ObserveMachines(ctx, h.nodes)
	seen.Cluster.ID = h.Backup.ClusterID
	planned, err := h.plan(ctx, seen)
	if err != nil {
		return nil, "", err
	}
	shown := report.Plan{Headline: planned.Summary, Rows: planned.Rows, Verdict: guard.Evaluate(guard.Hop{}, planned.Findings, nil)}
	if err := report.Blocked("The restore", shown.Verdict); err != nil {
		h.Log.Info(shown.String())
		return nil, "", err
	}
	return planned, shown.String(), nil
}

func (r *run) takeSteps(ctx context.Context, planned *plan.Plan) error {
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
		saved, err := r.saveCurrentData(ctx)
		if err != nil {
			return fmt.Errorf("cannot save the present data: %w; set hop:backupDir to a folder with room", err)
		}
		if err := r.Note(ctx, savedNote, saved); err != nil {
			return err
		}
	}
	for i, step := range planned.Steps {
		r.At(fmt.Sprintf("%s (step %d of %d)", step.Name, i+1, len(planned.Steps)))
		if err := step.Apply.Do(ctx, env); err != nil {
			return err
		}
		if err := step.Verify.Do(ctx, env); err != nil {
			return err
		}
	}
	return nil
}

// saveCurrentData makes a backup of the first member whose data restores, so that the restore itself can be taken back.
func (r *run) saveCurrentData(ctx context.Context) (saved string, err error) {
	r.Awaiting("a copy of the present data")
	source := backup.Source{Cluster: r.Cluster, BeforeRestore: true}
	source.Files = map[string][]byte{backup.DiagnosticsFile: []byte(report.Diagnostics(r.Cluster, &cluster.Workloads{}))}
	for _, node := range r.Cluster.ControlPlanes() {
		read := talos.Of(r.Machines).CopyEtcdDatabase
		if member, _ := r.Cluster.Etcd.On(node.Name); member.ID != 0 && member.Votes() {
			read = talos.Of(r.Machines).Snapshot
		}
		source.Snapshot = func(ctx context.Context, to io.Writer) error { return read(ctx, node.Address, to) }
		if saved, err = r.store.Take(ctx, source); err == nil {
			r.Say("Saved the present data, from %s, as the backup %s", node.Name, saved)
			return saved, nil
		} else if !errors.As(err, new(backup.BadSnapshot)) || ctx.Err() != nil {
			return "", err
		}
	}
	saved, err = r.store.KeepRemains(r.Cluster, func(node cluster.Node, to io.Writer) error {
		return talos.Of(r.Machines).CopyEtcdDatabase(ctx, node.Address, to)
	})
	if err == nil {
		r.Warn("No control plane has data that restores. What could be read, and the machine configs, are in %s", saved)
	}
	return saved, err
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
