package fake

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/restore"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

var _ restore.API = machines{}

// member is a control plane's part in etcd.
type member struct {
	// aside is where its folder was moved in this boot. A running member goes on in it.
	aside string
	empty bool
	// outdated has the data from before a recovery, and unlisted has not joined since.
	outdated, unlisted bool
}

func (n *node) hasData() bool { return n.controlPlane && !n.empty && n.aside == "" }

// booting is true of a control plane until it has joined etcd.
func (n *node) booting() bool { return n.empty }

// bootRestored is what a boot makes of a restore's changes.
func (c *Cluster) bootRestored(n *node) {
	if n.tried = nil; n.staged != nil {
		c.activate(n, n.staged)
	}
	if n.aside != "" {
		// What stopped its etcd was in the data.
		n.aside, n.empty, n.outdated, n.fault = "", true, false, ""
	}
	if slices.ContainsFunc(c.nodes, (*node).booting) {
		c.after(restartTime, c.join)
	}
}

// join has the empty members join any etcd that has a quorum, also the one that a restore is about to replace.
func (c *Cluster) join() {
	for _, n := range c.nodes {
		if !n.empty || !n.up || n.shuttingDown || !c.hasQuorum() {
			continue
		}
		if n.unlisted {
			c.voters++
		}
		n.empty, n.unlisted = false, false
		c.tellMember(n)
	}
}

// Restore is `hop restore`, in a process of its own. started gets that process before it does anything.
func (s *Stack) Restore(from *backup.Backup, force bool, started func(*Run)) (recovery.Result, error) {
	r := s.connect()
	defer r.Interrupt()
	unfenced := func(context.Context) error { return nil }
	r.component, r.session.BeforeChange, r.session.Kube.BeforeChange, r.session.Reconnect = cluster.Restore, unfenced, unfenced, r.session.Reach
	// The referee goes by the user agent of the latest change.
	s.cluster.Referee.Change(nil, "hop/restore-"+r.ID, "")
	started(r)
	return restore.Restore{Request: recovery.Request{Backup: from, Store: s.cluster.Store, Force: force, Log: &r.Log, Confirm: func(_ context.Context, shown string) error {
		r.Log.Info(shown)
		return nil
	}}}.Run(r.ctx, r.session)
}

// BackUp is `hop backup`.
func (r *Run) BackUp() error {
	defer r.Interrupt()
	return second(r.runner.BackUp(r.ctx, &r.Log))
}

func (machines) HasEtcdPartition(context.Context, string) (bool, error) { return false, nil }
func (machines) RestartKubelet(context.Context, string) error           { return nil }

func (m machines) Specs(ctx context.Context, of cluster.Node) (map[cluster.Process]cluster.Spec, error) {
	return kubeDriver(m).Specs(ctx, nil, of)
}

func (m machines) KubeletRuns(ctx context.Context, address string) (bool, error) {
	return ask(ctx, m.Run, address, (*node).ready)
}

func (m machines) InstalledSinceBoot(ctx context.Context, address string) (bool, error) {
	return ask(ctx, m.Run, address, func(n *node) bool { return n.installed })
}

func (m machines) HasFolder(ctx context.Context, address, path string) (bool, error) {
	return ask(ctx, m.Run, address, func(n *node) bool { return n.aside == path })
}

func (machines) Volumes(context.Context, string) ([]cluster.LocalVolume, error) {
	return []cluster.LocalVolume{{Path: "/var/data"}}, nil
}

func (m machines) Reset(_ context.Context, address string, _ []string) error {
	m.cluster.Referee.Object(referee.Wipe, "%s lost its volume", address)
	return errors.ErrUnsupported
}

func (m machines) EtcdService(ctx context.Context, address string) (talos.EtcdService, error) {
	return ask(ctx, m.Run, address, func(n *node) talos.EtcdService { return talos.EtcdService{HasData: n.hasData(), Waiting: n.empty} })
}

func (m machines) RecoverEtcd(ctx context.Context, address string, snapshot func(io.Writer) error) error {
	c := m.cluster
	return m.on(ctx, address, func(e *Event, n *node) func() error {
		e.Kind, e.Fails = Recover, !n.empty
		return func() error {
			if e.Fails {
				return errors.New("etcd data directory is not empty")
			}
			found, revision := decode(c.Store.Dir(), snapshot)
			if revision <= c.stored.revision {
				c.Referee.Object(referee.Wipe, "etcd went back from revision %d to %d, so watches miss changes", c.stored.revision, revision)
			}
			c.stored = objects{data: found.Data, progress: found.Progress, lease: found.Lease, revision: revision}
			for i, other := range c.nodes {
				other.cordoned, other.unlisted, other.outdated = found.Cordoned[i], other != n, other.controlPlane && !other.empty
				if other.up && other.outdated {
					c.Referee.Object(referee.SplitBrain, "%s was given the snapshot while %s has etcd's data", n.name, other.name)
				}
			}
			n.empty, c.voters, c.leader = false, 1, n
			c.after(restartTime, c.join)
			return nil
		}
	})
}
