package nodeops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
)

const (
	// downgradeNote says how far a hop has come with etcd's downgrade.
	downgradeNote = "etcd downgrade"
	begun, done   = "begun", "done"
	// storageLag outlasts the seconds between the last member's upgrade and that of the data.
	storageLag = 15 * time.Second
)

// EtcdMove is a hop's change to the etcd that control planes run, by way of Talos or of a pinned image.
type EtcdMove struct {
	// To is the oldest minor that a control plane is to boot, and zero if none reboots.
	To version.Line
	// Newest is the newest that one runs, or may run before the hop is through.
	Newest version.Line
}

// Add counts a control plane that is to boot an etcd. One whose version cannot be told is left out.
func (m *EtcdMove) Add(etcd cluster.Etcd, coming version.Version) {
	if !coming.IsZero() && (m.To == version.Line{} || coming.Line().Less(m.To)) {
		m.To = coming.Line()
	}
	for _, member := range etcd.Members {
		m.MayRun(member.Version)
	}
}

// MayRun counts an etcd that a control plane runs, or boots on the way.
func (m *EtcdMove) MayRun(v version.Version) {
	if m.Newest.Less(v.Line()) {
		m.Newest = v.Line()
	}
}

// Rollback warns off a plain rollback of control planes, where the hop takes etcd's data to a newer minor.
func (m EtcdMove) Rollback(s *session.Observation) plan.Rollback {
	return plan.Rollback{MovesEtcd: m.To != version.Line{} && m.To != s.Cluster.Etcd.Storage()}
}

// Down reports whether members go back to an older minor.
func (m EtcdMove) Down() bool { return m.To != version.Line{} && m.To.Less(m.Newest) }

// Rows say what a downgrade does, if the data needs one.
func (m EtcdMove) Rows(etcd cluster.Etcd) []report.Row {
	if !m.Down() || !m.To.Less(etcd.Storage()) {
		return nil
	}
	return []report.Row{{Label: "etcd", Text: fmt.Sprintf("downgraded from %s to %s before the first reboot; no data is lost", etcd.Storage(), m.To)}}
}

// Steps must come before the first reboot into m.To.
func (m EtcdMove) Steps(s *session.Observation) []plan.Step {
	newer := slices.IndexFunc(s.Cluster.Etcd.Members, func(member cluster.Member) bool { return member.Votes() && member.Stores().Less(member.Version.Line()) })
	switch {
	case m.Down():
		return []plan.Step{{Name: "the downgrade of etcd", Apply: m.downgrade}}
	case newer >= 0 && (s.Last.IsRollback || s.Last.Notes[downgradeNote] != ""):
		// The operator has turned round, and etcd would keep its data in the older format for good.
		return []plan.Step{{Name: "the end of etcd's downgrade", Apply: func(ctx context.Context, env plan.Env) error {
			return cancelDowngrade(ctx, env, s.Cluster.Etcd.Members[newer])
		}}}
	}
	return nil
}

func cancelDowngrade(ctx context.Context, env plan.Env, through cluster.Member) error {
	node, _ := env.Cluster.Node(through.Node)
	if err := talos.UpgraderOf(env.Machines).CancelEtcdDowngrade(ctx, node.Address); err != nil {
		return fmt.Errorf("calling off the downgrade of etcd, through %s: %w", node.Name, err)
	}
	return env.Note(ctx, downgradeNote, "")
}

// downgrade ends when every member's data is in the older format. An older etcd exits on any other.
func (m EtcdMove) downgrade(ctx context.Context, env plan.Env) error {
	var (
		asked   bool
		lowered time.Time
	)
	err := wait.For(ctx, env.Policy.Rollout.Timeouts.Gate+storageLag, env.Awaiting, func(ctx context.Context) error {
		etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes())
		if !asked && m.unnecessary(etcd, env.Last.Notes[downgradeNote]) {
			return nil
		}
		if unhealthy := etcd.UnhealthyMembers(); unhealthy != "" {
			return fmt.Errorf("every member must be healthy, but %s", unhealthy)
		}
		behind := slices.IndexFunc(etcd.Members, func(member cluster.Member) bool { return m.To.Less(member.Stores()) })
		if behind < 0 {
			// Talos does not tell a downgrade that an earlier run enabled from an upgrade that is just ending.
			if lowered = cmp.Or(lowered, time.Now()); !asked && time.Since(lowered) < storageLag {
				return fmt.Errorf("etcd's data to stay in the format of %s", m.To)
			}
			env.Say("etcd's data is in the format of %s on every member", m.To)
			return wait.Final(env.Note(ctx, downgradeNote, done))
		}
		lowered = time.Time{}
		if !asked && !slices.ContainsFunc(etcd.Members, func(member cluster.Member) bool { return member.Stores() == m.To }) {
			if err := m.enable(ctx, env, etcd.Members[behind]); err != nil {
				return err
			}
			asked = true
		}
		return fmt.Errorf("the data of etcd on %s is still in the format of %s", etcd.Members[behind].Node, etcd.Members[behind].Stores())
	})
	if err != nil {
		return fmt.Errorf("etcd was not downgraded to %s, so no control plane has moved: %w", m.To, err)
	}
	return nil
}

// unnecessary reports whether the data is in the older format, and stays so. It cannot move up while a member is old, or
// down, so an unhealthy one does not hold up the rollback that is to cure it.
func (m EtcdMove) unnecessary(etcd cluster.Etcd, earlier string) bool {
	return etcd.Unreadable == "" && !m.To.Less(etcd.Storage()) && (etcd.Runs(m.To) || earlier == done || earlier == "" && etcd.UnhealthyMembers() != "")
}

func (m EtcdMove) enable(ctx context.Context, env plan.Env, through cluster.Member) error {
	if err := env.Note(ctx, downgradeNote, begun); err != nil {
		return wait.Final(err)
	}
	node, _ := env.Cluster.Node(through.Node)
	return talos.UpgraderOf(env.Machines).EnableEtcdDowngrade(ctx, node.Address, m.To)
}
