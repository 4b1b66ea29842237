package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/report"
)

type backupFlags struct {
	backupSource
	folder string
}

func backupCommand(t *terminal) *cobra.Command {
	var f backupFlags
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Take a verified backup, or check an old one",
		Long: `Take the backup that a hop takes: etcd, the machine configs and the Helm values. It prints the new folder.
With --verify it checks an old backup instead, and needs neither a stack nor a cluster.`,
		Example: "  hop backup\n  hop backup --verify .hop/backups/20260105T100407Z-on-demand --identity key.txt",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("verify") {
				return f.verify(cmd.Context(), t)
			}
			return f.take(cmd.Context(), t)
		},
	}
	cmd.Flags().StringVar(&f.folder, "verify", "", "check this `backup`, a folder or a name in the bucket: each file's checksum, and that its snapshot restores")
	f.addSourceFlags(cmd)
	return cmd
}

func (f *backupFlags) take(ctx context.Context, t *terminal) error {
	if f.identity != "" || f.store != "" {
		return errors.New("--identity means nothing without --verify, and nor does --store; hop:backupRecipients and hop:backupStore say what becomes of a new backup")
	}
	_, settings, err := f.read(ctx, t)
	if err := cmp.Or(err, settings.Unresolved); err != nil {
		return err
	}
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return err
	}
	defer conn.Close()
	folder, err := runner.New(conn).BackUp(ctx, t)
	if err != nil {
		return err
	}
	taken, err := backup.Open(folder)
	if err != nil {
		return err
	}
	return t.print(folder, taken)
}

func (f *backupFlags) verify(ctx context.Context, t *terminal) error {
	if f.folder == "" {
		return errors.New("--verify needs the folder of a backup")
	}
	old, err := f.openVerified(ctx, t, f.folder)
	if err != nil {
		return err
	}
	return t.print(fmt.Sprintf("%s\nIt is whole: %s as saved, and a copy of the snapshot restores.", old, report.Count(len(old.Files), "file")), old)
}
