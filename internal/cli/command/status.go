package command

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/session"
)

const watchPause = 2 * time.Second

func statusCommand(t *terminal) *cobra.Command {
	var (
		f     several
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "status [PROJECT...]",
		Short: "Say whether a hop runs, how far it is, and what to do next",
		Long: `Show the state of the cluster's latest hop: idle, running, paused, interrupted or failed. It works from any
machine, needs no project, and writes nothing. Without the Kubernetes API it shows what Talos tells, and exits 1.
For several projects or stacks it prints one table.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			all, err := f.openAll(ctx, t, args, false)
			switch {
			case err != nil:
				return err
			case len(all) > 1 && watch:
				return errors.New("--watch takes one project")
			case len(all) > 1:
				return askAll(t, all, func(one opened) (*status.Status, error) { return readStatus(ctx, one) }, status.Header, (*status.Status).Cells)
			case all[0].err != nil:
				return all[0].err
			case watch:
				return watchStatus(ctx, t, all[0])
			}
			now, err := readStatus(ctx, all[0])
			if now == nil {
				return err
			}
			return errors.Join(t.print(now.String(), now), err)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print it again whenever it changes, until Ctrl-C")
	f.addProjectFlags(cmd)
	f.addSettingFlags(cmd)
	return cmd
}

func readStatus(ctx context.Context, one opened) (*status.Status, error) {
	conn, err := one.settings.Open(ctx, session.ToRead)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return status.Read(ctx, conn, wordsOf(one.project))
}

// watchStatus outlasts an API that is unreachable, as it is at some point in most hops.
func watchStatus(ctx context.Context, t *terminal, one opened) error {
	conn, err := one.settings.Open(ctx, session.ToRead)
	if err != nil {
		return err
	}
	defer conn.Close()
	for shown := ""; ; {
		now, err := status.Read(ctx, conn, wordsOf(one.project))
		switch {
		case ctx.Err() != nil:
			return nil // Ctrl-C is how a watch ends.
		case now == nil:
			return err
		case now.WithoutTimers() != shown:
			if shown = now.WithoutTimers(); err != nil {
				t.Warn(err.Error())
			}
			if err := t.print(time.Now().Format(time.TimeOnly)+" "+now.String()+"\n", now); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchPause):
		}
	}
}
