package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/provider/internal/base/userfile"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/runner"
	"github.com/hop-cluster/hop/provider/internal/service/backup"
	"github.com/hop-cluster/hop/provider/internal/session"
)

type backupFlags struct {
	access
	folder, identity string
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
	cmd.Flags().StringVar(&f.folder, "verify", "", "check the backup in this `folder`: each file's checksum, and that its snapshot restores")
	cmd.Flags().StringVar(&f.identity, "identity", "", "age identity `file`, for checking an encrypted backup")
	f.addFlags(cmd)
	return cmd
}

func (f *backupFlags) take(ctx context.Context, t *terminal) error {
	if f.identity != "" {
		return errors.New("--identity means nothing without --verify; hop:backupRecipients says whom a new backup is encrypted to")
	}
	_, settings, err := f.read(ctx, t)
	if err != nil {
		return err
	}
	conn, err := session.Connect(ctx, settings)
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
	old, err := openVerified(ctx, f.folder, f.identity)
	if err != nil {
		return err
	}
	return t.print(fmt.Sprintf("%s\nIt is whole: %s as saved, and a copy of the snapshot restores.", old, report.Count(len(old.Files), "file")), old)
}

func openVerified(ctx context.Context, folder, identity string) (*backup.Backup, error) {
	old, err := backup.Open(userfile.Path(fromHere(folder)))
	if err != nil {
		return nil, err
	}
	if old.Encrypted {
		if identity == "" {
			return nil, errors.New("the backup is encrypted: pass --identity with the file that has your age key")
		}
		if strings.Contains(identity, "AGE-SECRET-KEY-") {
			return nil, errors.New("--identity takes the file that has the key, and not the key")
		}
		if err := old.Unlock(fromHere(identity)); err != nil {
			return nil, fmt.Errorf("--identity: %w", err)
		}
	}
	return old, old.Verify(ctx)
}
