package charthop

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// notes is what a run that resumes could not learn from the release. It is stored, so fields may be added but not changed.
type notes struct {
	// Fallback is the revision that ran before the hop.
	Fallback int `json:"fallback,omitempty"`
	// Restart lists the workloads that need a restart, which is done once they carry Stamp.
	Restart []diff.ID `json:"restart,omitempty"`
	Stamp   string    `json:"stamp,omitempty"`
	// UnreadyBefore lists the workloads that were not ready before the hop.
	UnreadyBefore []diff.ID `json:"sick,omitempty"`
}

func (st *releaseState) notesKey() string { return cluster.ReleaseNote + st.release.String() }

// notes are those of an unfinished hop, and otherwise empty.
func (st *releaseState) notes(s *session.Observation) (n notes) {
	if s.Last.Unfinished() && json.Unmarshal([]byte(s.Last.Notes[st.notesKey()]), &n) != nil {
		return notes{}
	}
	return n
}

func (p *rollout) note(ctx context.Context, env plan.Env, n notes) error {
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return env.Note(ctx, p.notesKey(), string(text))
}

// fallback is the revision to return to if the hop fails. There is none when that is what the hop itself returns to.
func (p *rollout) fallback(s *session.Observation) (chart.Revision, bool) {
	revision, ok := p.release.Revision(p.notes(s).Fallback)
	if !ok {
		revision, ok = p.base, p.base.Deployed()
	}
	return revision, ok && !p.isTarget(revision)
}

func stamp() string { return time.Now().UTC().Format(time.RFC3339Nano) }
