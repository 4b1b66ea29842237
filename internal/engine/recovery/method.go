// Package recovery takes a cluster back to a backup: it shows the plan, asks, saves the present data, takes a
// distribution's steps, and keeps a journal. It needs no Kubernetes API.
package recovery

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// GivenNote is where the journal says who was given the snapshot. While it is empty, a stopped restore starts over.
const GivenNote = "founder"

// Request is a backup to go back to.
type Request struct {
	Backup *backup.Backup
	// Store takes what the cluster has now, and the journal.
	Store *backup.Store
	// Force goes ahead although etcd has a quorum, or may have one.
	Force bool
	// Confirm is shown the plan, and can stop it.
	Confirm func(ctx context.Context, shown string) error
	Log     report.Log

	// about says which backup it is.
	about string
}

// Method is how one distribution restores.
type Method interface {
	// AwaitEarlierRun waits for what a run that stopped some time ago has set off.
	AwaitEarlierRun(ctx context.Context, seen *session.Observation, ago time.Duration) error
	// Plan observes the cluster into seen, and compares it with the backup.
	Plan(ctx context.Context, seen *session.Observation) (*Plan, error)
}

// Plan is one restore, judged.
type Plan struct {
	ControlPlanes int
	Findings      []guard.Finding
	Rows          []report.Row
	// Finishing says that an earlier run has given the snapshot to Given, and that this one leaves etcd's data as it is.
	Finishing bool
	Given     string
	// EtcdHosts are those with a member, and CopyDatabase streams one's file from its disk, followed by its SHA-256.
	EtcdHosts    []cluster.Node
	CopyDatabase func(context.Context, cluster.Node, io.Writer) error
	// Saves are further files for the backup of the present data.
	Saves map[string][]byte
	// Steps use only Apply and Verify. What comes with them runs before the present data is saved, and changes nothing
	// that runs. A run that is finishing has no snapshot.
	Steps func(*backup.Raised) (prepare plan.Action, steps []plan.Step)
}

// AwaitQuorum gives an etcd that an earlier run has recovered the time to start.
func AwaitQuorum(ctx context.Context, seen *session.Observation, nodes []cluster.Node, awaiting func(string)) {
	const quorumGrace = 30 * time.Second
	if seen.Last.Notes[GivenNote] == "" {
		return
	}
	// After a timeout, the plan says how things stand.
	_ = wait.For(ctx, quorumGrace, awaiting, func(ctx context.Context) error {
		if why := seen.ObserveMachines(ctx, nodes).Etcd.Unreadable; why != "" {
			return fmt.Errorf("etcd, which the last run recovered, has no quorum yet (%s)", why)
		}
		return nil
	})
}
