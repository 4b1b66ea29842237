package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/chart"
	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/service/backup"
	"github.com/hop-cluster/hop/provider/internal/session"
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
		summary += fmt.Sprintf(" (%s, %d%% of it free: defragment first)", size(m.DBSize), 100*(m.DBSize-m.DBSizeInUse)/m.DBSize)
	} else if members := leaderLast(s.Cluster.Etcd); len(members) > 0 {
		summary += " (" + size(members[0].DBSize) + ")"
	}
	summary += ", " + report.Count(len(s.Cluster.Nodes), "machine config")
	if s.Backups.Encrypted() {
		summary += ", encrypted"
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
	if err := r.defragment(ctx); err != nil {
		return err
	}
	r.Awaiting("the backup")
	source, err := r.backupSource(ctx)
	if err != nil {
		return fmt.Errorf("the backup failed: %w", err)
	}

	// The leader has every write. Another member's copy is better than none.
	members, err := r.awaitMembers(ctx)
	for _, member := range slices.Backward(members) {
		node, _ := r.Cluster.Node(member.Node)
		source.Snapshot = func(ctx context.Context, to io.Writer) error { return r.Talos.Snapshot(ctx, node.Address, to) }
		if r.backupDir, err = r.Backups.Take(ctx, source); err == nil {
			r.Say("Backed up to %s; a copy of the snapshot from %s restores", r.backupDir, node.Name)
			return nil
		}
		r.backupDir = ""
		if err = fmt.Errorf("from %s: %w", node.Name, err); !errors.As(err, new(backup.BadSnapshot)) || ctx.Err() != nil {
			break
		}
		r.Warn("The backup failed %v", err)
	}
	return fmt.Errorf("the backup failed, and no hop runs without one: %w", err)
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

func (r *run) backupSource(ctx context.Context) (backup.Source, error) {
	workloads, err := r.Workloads(ctx)
	if err != nil {
		return backup.Source{}, err
	}
	var files map[string][]byte
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		files, err = chart.Saves(ctx, r.Kube)
		return err
	})
	if err != nil {
		return backup.Source{}, err
	}
	files["diagnostics.txt"] = []byte(report.Diagnostics(r.Cluster, workloads))
	maps.Copy(files, r.plan.Saves)
	return backup.Source{Cluster: r.Cluster, Component: r.Component, From: r.plan.From, To: r.plan.To, Files: files}, nil
}
