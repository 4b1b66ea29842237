package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/session"
)

func pauseCommand(t *terminal) *cobra.Command {
	var f access
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop the running hop after its open step",
		Long: `Ask the hop that runs now, on any machine, to finish its open step and stop. It leaves no cordon and no lock,
and goes on with the next update.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			_, settings, err := f.read(ctx, t)
			if err != nil {
				return err
			}
			conn, err := settings.Connect(ctx, session.ToChange)
			if err != nil {
				return err
			}
			defer conn.Close()
			holder, err := lock.AskPause(ctx, conn.Kube)
			if err != nil {
				return err
			}
			return t.print(fmt.Sprintf("The run of %s will pause after its open step. `hop status --watch` shows when it has.", holder.Who), struct {
				Holder string `json:"holder"`
			}{holder.Who})
		},
	}
	f.addFlags(cmd)
	return cmd
}
