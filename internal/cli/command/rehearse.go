package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/version"
)

func rehearseCommand(t *terminal) *cobra.Command {
	var (
		f      access
		target string
	)
	cmd := &cobra.Command{
		Use:   "rehearse --kubernetes VERSION",
		Short: "Start a Kubernetes version's binaries beside the cluster, without upgrading",
		Long: `Do what a Kubernetes hop does before its first change: fetch the images and programs, and start the new binaries
with the cluster's real flags and files, in short-lived pods. Nothing that runs is changed. It exits 1 if a binary
rejects its config, if an API that is in use would go, or if the rehearsal cannot run.`,
		Example: "  hop rehearse --kubernetes 1.36.5",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			to, err := version.Parse(target)
			if err != nil {
				return fmt.Errorf("--kubernetes: %w", err)
			}
			p, settings, err := f.read(ctx, t)
			if err != nil {
				return err
			}
			config, err := specOf(p)
			if err != nil {
				return err
			}
			conn, err := settings.Connect(ctx, session.ToChange)
			if err != nil {
				return err
			}
			defer conn.Close()
			err = runner.New(conn).Prepare(ctx, runner.Request{Hop: kubehop.Hop{Target: to, OnlyRehearse: true}, Policy: config.Policy(config.Dir), Log: t})
			if err != nil {
				return err
			}
			return t.print(fmt.Sprintf("Kubernetes %s starts with this cluster's config. `hop check --kubernetes %[1]s` judges the rest of the hop.", to.Tag()), struct {
				Passed bool `json:"passed"`
			}{true})
		},
	}
	cmd.Flags().StringVar(&target, "kubernetes", "", "the `version` to rehearse")
	_ = cmd.MarkFlagRequired("kubernetes") // The flag exists.
	f.addFlags(cmd)
	return cmd
}
