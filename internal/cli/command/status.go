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
		f     access
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether a hop runs, how far it is, and what to do next",
		Long: `Show the state of the cluster's latest hop: idle, running, paused, interrupted or failed. It works from any
machine, needs no stack, and writes nothing. Without the Kubernetes API it shows what Talos tells, and exits 1.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, settings, err := f.read(cmd.Context(), t)
			if err != nil {
				return err
			}
			conn, err := settings.Open(cmd.Context(), session.ToRead)
			if err != nil {
				return err
			}
			defer conn.Close()
			if watch {
				return watchStatus(cmd.Context(), t, conn)
			}
			now, err := status.Read(cmd.Context(), conn)
			if now == nil {
				return err
			}
			return errors.Join(t.print(now.String(), now), err)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print it again whenever it changes, until Ctrl-C")
	f.addFlags(cmd)
	return cmd
}

// watchStatus outlasts an API that is unreachable, as it is at some point in most hops.
func watchStatus(ctx context.Context, t *terminal, conn *session.Session) error {
	for shown := ""; ; {
		now, err := status.Read(ctx, conn)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how a watch ends.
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
