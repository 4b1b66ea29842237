package recovery

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// savedNote is where a restore's journal names the folder with what the cluster had before.
const savedNote = "saved"

// saveCurrentData makes the backup with which the restore can be taken back. Every run does, since the cluster may have
// been used since the last one stopped. The note names the latest data, which an earlier run may have saved.
func (r *run) saveCurrentData(ctx context.Context, planned *Plan) error {
	r.Awaiting("a copy of the present data")
	earlier := r.Last.Notes[savedNote]
	saved, err := r.saveLatestMember(ctx, planned)
	switch before, _ := backup.Open(earlier); {
	case err != nil:
		return err
	case before != nil && (saved == nil || saved.Etcd.Revision < before.Etcd.Revision):
		r.Say("An earlier run saved the latest data, as the backup %s", earlier)
		return nil
	case saved != nil:
		return r.Note(ctx, savedNote, saved.Folder)
	}
	remains, err := r.store.KeepRemains(r.Cluster, planned.EtcdHosts, func(node cluster.Node, to io.Writer) error {
		return planned.CopyDatabase(ctx, node, to)
	})
	if err != nil {
		return err
	}
	for name, content := range planned.Saves {
		if err := r.store.Attach(remains, name, content); err != nil {
			return err
		}
	}
	r.Warn("No control plane has data that restores. What could be read, and the nodes' configs, are in %s", remains)
	return r.Note(ctx, savedNote, cmp.Or(earlier, remains))
}

// saveLatestMember takes the leader's data. Without a leader, any member may be the one that was written to last.
// It gives nil if no member's data restores.
func (r *run) saveLatestMember(ctx context.Context, planned *Plan) (latest *backup.Backup, err error) {
	nodes, leader, from := slices.Clone(planned.EtcdHosts), r.Cluster.Etcd.Leader(), ""
	if i := slices.IndexFunc(nodes, func(node cluster.Node) bool { return node.Name == leader }); i > 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	for _, node := range nodes {
		saved, err := r.saveMember(ctx, planned, node)
		switch {
		case errors.As(err, new(backup.BadSnapshot)) && ctx.Err() == nil:
			continue
		case err != nil:
			return nil, err
		case latest == nil || latest.Etcd.Revision < saved.Etcd.Revision:
			latest, saved, from = saved, latest, node.Name
		}
		if saved != nil {
			if err := os.RemoveAll(saved.Folder); err != nil {
				return nil, err
			}
		}
		if node.Name == leader {
			break
		}
	}
	if latest != nil {
		r.Say("Saved the present data, from %s, as the backup %s", from, latest.Folder)
	}
	return latest, nil
}

func (r *run) saveMember(ctx context.Context, planned *Plan, node cluster.Node) (*backup.Backup, error) {
	files := map[string][]byte{backup.DiagnosticsFile: []byte(report.Diagnostics(r.Cluster, &cluster.Workloads{}))}
	maps.Copy(files, planned.Saves)
	folder, err := r.store.Take(ctx, backup.Source{
		Cluster: r.Cluster, BeforeRestore: true,
		Files: files,
		Snapshot: func(ctx context.Context, to io.Writer) error {
			if member, _ := r.Cluster.Etcd.On(node.Name); member.ID != 0 && member.Votes() {
				return r.Etcd.Snapshot(ctx, member, to)
			}
			return planned.CopyDatabase(ctx, node, to)
		},
	})
	if err != nil {
		return nil, err
	}
	return backup.Open(folder)
}
