package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// leaderLast lists the healthy members.
func leaderLast(etcd cluster.Etcd) []cluster.Member {
	var followers, leader []cluster.Member
	for _, member := range etcd.Members {
		if member.Votes() && member.Leader {
			leader = append(leader, member)
		} else if member.Votes() {
			followers = append(followers, member)
		}
	}
	return append(followers, leader...)
}

func (p *evaluatedPlan) backupSummary(s *session.Observation) string {
	if s.NoMachines {
		return "none is possible with a kubeconfig alone, so hop can only judge this hop"
	}
	summary := "etcd"
	if members := p.toDefragment(s.Cluster.Etcd); len(members) > 0 {
		m := members[0]
		summary += fmt.Sprintf(" (%s, %d%% of it free: defragment after the backup)", size(m.DBSize), 100*(m.DBSize-m.DBSizeInUse)/m.DBSize)
	} else if members := leaderLast(s.Cluster.Etcd); len(members) > 0 {
		summary += " (" + size(members[0].DBSize) + ")"
	}
	summary += ", " + report.Count(len(s.Cluster.Nodes), nodeFiles(s))
	if s.Backups.Encrypted() {
		summary += ", encrypted"
	}
	if s.Backups.Uploads() {
		summary += " and uploaded"
	}
	return summary
}

// nodeFiles is what a backup has of each node.
func nodeFiles(s *session.Observation) string {
	if _, ok := s.Machines.(driver.Saver); ok {
		return "node archive"
	}
	return "machine config"
}

// backupFindings only warns in a preview, which may run on another machine than the update.
func backupFindings(s *session.Observation) []guard.Finding {
	if s.NoMachines {
		return nil
	}
	var largest int64
	for _, member := range s.Cluster.Etcd.Members {
		largest = max(largest, member.DBSize)
	}
	err := s.Backups.CheckRoom(largest)
	if err == nil {
		return nil
	}
	finding := guard.Finding{Guard: guard.Headroom, Level: guard.Refuse, Subject: "backup", Seen: err.Error() + ".", Next: "Free some space, or set hop:backupDir."}
	if s.Preview {
		finding.Level = guard.Warn
	}
	return []guard.Finding{finding}
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// backUp takes a fresh backup, also on resume; the record keeps naming the hop's first.
func (r *run) backUp(ctx context.Context) (err error) {
	p := r.plan
	hop := backup.Hop{
		Command: r.request.Command, Component: r.Component, From: p.From, To: p.To, Irreversible: p.Rollback.Irreversible, Undo: p.Rollback.Command, Revert: p.Rollback.Revert,
		MovesEtcd: p.Rollback.MovesEtcd, Confirms: r.Policy.Rollout.ConfirmRollback && !p.rollback && p.Trial == "",
	}
	for _, node := range p.Disrupts(plan.Restart) {
		hop.Changes = append(hop.Changes, backup.Change{Node: node, Undo: p.Rollback.ByHand[node.Address]})
	}
	if r.backupDir, err = (backups{r.Observation, r.Tracker}).take(ctx, hop, p.Saves); err != nil {
		return fmt.Errorf("the backup failed, and no hop runs without one: %w", err)
	}
	return nil
}

// BackUp takes a backup outside any hop, and returns its folder. It holds the lock, so that the configs and the snapshot
// are of one moment.
func (r *Runner) BackUp(ctx context.Context, log report.Log) (string, error) {
	if err := r.RequireMachines(); err != nil {
		return "", err
	}
	live := progress.Start(log)
	defer live.Stop()
	held, err := lock.Take(ctx, r.Kube, r.Run, "a backup", live.Awaiting)
	if err != nil {
		return "", err
	}
	defer held.Release(ctx)
	ctx, stop := held.While(ctx)
	defer stop()

	seen := &session.Observation{Session: r.Session, Policy: policy.Default()}
	if seen.Cluster, err = r.Observe(ctx); err != nil {
		return "", err
	}
	if findings := backupFindings(seen); len(findings) > 0 {
		return "", findings[0]
	}
	taking := backups{seen, live}
	for _, node := range seen.Cluster.Nodes {
		if node.Unreachable != "" {
			taking.Warn("The backup lacks the %s of %s, which does not answer: %s", nodeFiles(seen), node.Name, node.Unreachable)
		}
	}
	folder, err := taking.take(ctx, backup.Hop{}, nil)
	if err != nil {
		return "", fmt.Errorf("the backup failed: %w", err)
	}
	taking.prune(ctx)
	return folder, nil
}

// backups takes and prunes those of one observed cluster.
type backups struct {
	*session.Observation
	*progress.Tracker
}

// take returns the folder also if only the upload has failed.
func (b backups) take(ctx context.Context, hop backup.Hop, saves map[string][]byte) (string, error) {
	b.Doing("backup")
	b.Awaiting("the backup")
	files, err := b.files(ctx)
	if err != nil {
		return "", err
	}
	maps.Copy(files, saves)
	source := backup.Source{Cluster: b.Cluster, Authority: b.Authority(), Hop: hop, Files: files}

	// The leader has every write. Another member's copy is better than none.
	members, err := b.awaitMembers(ctx)
	for _, member := range slices.Backward(members) {
		var folder string
		name := cmp.Or(member.Node, member.Hostname)
		source.Snapshot = func(ctx context.Context, to io.Writer) error { return b.Etcd.Snapshot(ctx, member, to) }
		if folder, err = b.Backups.Take(ctx, source); err == nil {
			b.Say("Backed up to %s; a copy of the snapshot from %s restores", folder, name)
			return folder, b.upload(ctx, folder)
		}
		if err = fmt.Errorf("from %s: %w", name, err); !errors.As(err, new(backup.BadSnapshot)) || ctx.Err() != nil {
			break
		}
		b.Warn("The backup failed %v", err)
	}
	return "", err
}

func (b backups) upload(ctx context.Context, folder string) error {
	if !b.Backups.Uploads() {
		return nil
	}
	b.Awaiting("the backup's upload")
	err := b.Backups.Upload(ctx, folder)
	if err == nil {
		b.Say("Uploaded it as %s, and read it back", backup.NameOf(folder))
	}
	return err
}

// prune comes last in a run that went well, so that hops which keep failing never push the good backups out.
func (b backups) prune(ctx context.Context) {
	var needed []string
	for _, record := range b.Cluster.Progress {
		if !record.Allows().PruneBackup {
			needed = append(needed, backup.NameOf(record.Backup))
		}
	}
	removed, err := b.Backups.Prune(ctx, b.Cluster.ID, needed)
	if len(removed) > 0 {
		b.Say("Removed the old backups %s", spelling.Some(removed, 3, ", "))
	}
	if err != nil {
		b.Warn("Could not remove the old backups: %v", err)
	}
}

// awaitMembers gives at least one healthy member, the leader last, or else says why there is none.
func (b backups) awaitMembers(ctx context.Context) (members []cluster.Member, err error) {
	err = wait.For(ctx, b.Policy.Rollout.Timeouts.Gate, b.Awaiting, func(ctx context.Context) error {
		etcd := b.Etcd.Status(ctx, b.Cluster.ControlPlanes())
		if members = leaderLast(etcd); len(members) > 0 {
			return nil
		}
		why := etcd.Unreadable
		for _, member := range etcd.Members {
			why = member.Hostname + ": " + member.Problem
		}
		return fmt.Errorf("no etcd member is healthy (%s)", why)
	})
	return members, err
}

func (b backups) files(ctx context.Context) (files map[string][]byte, err error) {
	workloads, err := b.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		files, err = chart.Saves(ctx, b.Kube)
		return err
	})
	if err != nil {
		return nil, err
	}
	if machines, ok := b.Machines.(driver.Saver); ok {
		ofNodes, err := machines.Saves(ctx, b.Cluster)
		if err != nil {
			return nil, err
		}
		maps.Copy(files, ofNodes)
	}
	files[backup.DiagnosticsFile] = []byte(report.Diagnostics(b.Cluster, workloads))
	return files, nil
}
