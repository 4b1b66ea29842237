package runner

import (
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
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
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
	summary := "etcd"
	if members := p.toDefragment(s.Cluster.Etcd); len(members) > 0 {
		m := members[0]
		summary += fmt.Sprintf(" (%s, %d%% of it free: defragment after the backup)", size(m.DBSize), 100*(m.DBSize-m.DBSizeInUse)/m.DBSize)
	} else if members := leaderLast(s.Cluster.Etcd); len(members) > 0 {
		summary += " (" + size(members[0].DBSize) + ")"
	}
	summary += ", " + report.Count(len(s.Cluster.Nodes), "machine config")
	if s.Backups.Encrypted() {
		summary += ", encrypted"
	}
	if s.Backups.Uploads() {
		summary += " and uploaded"
	}
	return summary
}

// backupFindings only warns in a preview, which may run on another machine than the update.
func backupFindings(s *session.Observation) []guard.Finding {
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
func (r *run) backUp(ctx context.Context) error {
	p := r.plan
	hop := backup.Hop{
		Component: r.Component, From: p.From, To: p.To, OneWay: p.WayBack.OneWay, Undo: p.WayBack.Command, Revert: p.WayBack.Revert,
		MovesEtcd: p.WayBack.MovesEtcd, Confirms: r.Policy.Rollout.ConfirmRollback && !p.rollback && p.Trial == "",
	}
	reboots := cluster.Names(p.Disrupts(plan.Reboot))
	for _, node := range p.Disrupts(plan.Restart) {
		hop.Changes = append(hop.Changes, backup.Change{Node: node, Reboots: slices.Contains(reboots, node.Name), Installer: p.WayBack.Installers[node.Address]})
	}
	if err := r.takeBackup(ctx, hop, p.Saves); err != nil {
		return fmt.Errorf("the backup failed, and no hop runs without one: %w", err)
	}
	return nil
}

// BackUp takes a backup outside any hop, and returns its folder. It holds the lock, so that the configs and the snapshot
// are of one moment.
func (r *Runner) BackUp(ctx context.Context, log report.Log) (string, error) {
	live := startProgress(log)
	defer live.stop()
	held, err := lock.Take(ctx, r.Kube, r.Run, "a backup", live.awaiting)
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
	taking := &run{Observation: seen, request: Request{Log: log}, live: live}
	for _, node := range seen.Cluster.Nodes {
		if node.Config == nil {
			taking.Warn("The backup lacks the machine config of %s, which does not answer: %s", node.Name, node.Unreachable)
		}
	}
	if err := taking.takeBackup(ctx, backup.Hop{}, nil); err != nil {
		return "", fmt.Errorf("the backup failed: %w", err)
	}
	taking.prune(ctx)
	return taking.backupDir, nil
}

func (r *run) takeBackup(ctx context.Context, hop backup.Hop, saves map[string][]byte) error {
	r.Awaiting("the backup")
	files, err := r.backupFiles(ctx)
	if err != nil {
		return err
	}
	maps.Copy(files, saves)
	source := backup.Source{Cluster: r.Cluster, Hop: hop, Files: files}

	// The leader has every write. Another member's copy is better than none.
	members, err := r.awaitMembers(ctx)
	for _, member := range slices.Backward(members) {
		node, _ := r.Cluster.Node(member.Node)
		source.Snapshot = func(ctx context.Context, to io.Writer) error { return r.Talos.Snapshot(ctx, node.Address, to) }
		if r.backupDir, err = r.Backups.Take(ctx, source); err == nil {
			r.Say("Backed up to %s; a copy of the snapshot from %s restores", r.backupDir, node.Name)
			return r.upload(ctx)
		}
		r.backupDir = ""
		if err = fmt.Errorf("from %s: %w", node.Name, err); !errors.As(err, new(backup.BadSnapshot)) || ctx.Err() != nil {
			break
		}
		r.Warn("The backup failed %v", err)
	}
	return err
}

func (r *run) upload(ctx context.Context) error {
	if !r.Backups.Uploads() {
		return nil
	}
	r.Awaiting("the backup's upload")
	err := r.Backups.Upload(ctx, r.backupDir)
	if err == nil {
		r.Say("Uploaded it as %s, and read it back", backup.NameOf(r.backupDir))
	}
	return err
}

// prune comes last in a run that went well, so that hops which keep failing never push the good backups out.
func (r *run) prune(ctx context.Context) {
	var needed []string
	for _, record := range r.Cluster.Progress {
		if record.Unfinished() || record.Trial != "" {
			needed = append(needed, backup.NameOf(record.Backup))
		}
	}
	removed, err := r.Backups.Prune(ctx, r.Cluster.ID, needed)
	if len(removed) > 0 {
		r.Say("Removed the old backups %s", spelling.Some(removed, 3, ", "))
	}
	if err != nil {
		r.Warn("Could not remove the old backups: %v", err)
	}
}

// awaitMembers gives at least one healthy member, the leader last, or else says why there is none.
func (r *run) awaitMembers(ctx context.Context) (members []cluster.Member, err error) {
	err = wait.For(ctx, r.Policy.Rollout.Timeouts.Gate, r.Awaiting, func(ctx context.Context) error {
		etcd := r.Talos.Etcd(ctx, r.Cluster.ControlPlanes())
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

func (r *run) backupFiles(ctx context.Context) (files map[string][]byte, err error) {
	workloads, err := r.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		files, err = chart.Saves(ctx, r.Kube)
		return err
	})
	if err != nil {
		return nil, err
	}
	files[backup.DiagnosticsFile] = []byte(report.Diagnostics(r.Cluster, workloads))
	return files, nil
}
