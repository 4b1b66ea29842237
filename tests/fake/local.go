package fake

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// backups is the store of one run. It keeps nothing, unless the cluster has a Store.
type backups struct{ *Run }

func (backups) CheckRoom(int64) error                                     { return nil }
func (backups) Encrypted() bool                                           { return false }
func (backups) Uploads() bool                                             { return false }
func (backups) Upload(context.Context, string) error                      { return errors.ErrUnsupported }
func (backups) Attach(string, string, []byte) error                       { return nil }
func (backups) Report(string, []string, func([]byte) []byte) error        { return nil }
func (backups) Prune(context.Context, string, []string) ([]string, error) { return nil, nil }
func (backups) Newest(string, string) string                              { return "" }

func (b backups) Take(ctx context.Context, source backup.Source) (string, error) {
	slow := false
	err := b.change(ctx, func(e *Event) (func() error, error) {
		e.Kind, e.Fails, slow = Backup, b.cluster.has(BackupFails), b.cluster.has(SlowBackup)
		return failsIf(e.Fails, "the disk is full"), nil
	})
	if err == nil && slow {
		err = sleep(ctx, SlowTime)
	}
	if err == nil && b.cluster.Store != nil {
		return b.cluster.Store.Take(ctx, source)
	}
	return "backups/" + b.ID, err
}

// Moments lists those at which every stack has a hook.
var Moments = []policy.Moment{policy.BeforeHop, policy.BeforeNode, policy.AfterDrain, policy.AfterNode, policy.AfterHop, policy.AfterFailure, policy.Finally}

func (r *Run) runHook(ctx context.Context, hooks []policy.Hook, told hook.Event) error {
	if command := hooks[0].Command; len(command) > 0 {
		return r.runAround(ctx, Around(command[0]), told.Node)
	}
	c, slow := r.cluster, false
	err := r.act(ctx, func(e *Event) (func() error, error) {
		e.Kind, e.Moment, e.Node, e.Result = Hook, told.At, told.Node, told.Result
		e.Fails, slow = c.faults[HookFails] == string(told.At), c.faults[SlowHook] == string(told.At)
		if e.Fails || !c.shape.Escorted || e.Component != Chart || told.At != policy.BeforeHop {
			return failsIf(e.Fails, "exit status 1"), nil
		}
		e.From, e.To = c.chart.told, version.MustParse(told.To)
		return func() error {
			c.tellOwner(e.To)
			return nil
		}, nil
	})
	if err == nil && slow {
		err = sleep(ctx, SlowTime)
	}
	return err
}

// Log keeps lines. It drops the live status.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Info keeps the text.
func (l *Log) Info(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, text)
}

// Warn keeps the text.
func (l *Log) Warn(text string) { l.Info("warning: " + text) }

// Status does nothing.
func (*Log) Status(string) {}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "\n")
}
