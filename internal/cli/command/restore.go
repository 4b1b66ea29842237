package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec"
)

type restoreFlags struct {
	backupSource
	yes, force, dryRun bool
	wipe               []string
}

func restoreCommand(t *terminal) *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Take the cluster back to a backup, when etcd is lost",
		Long: `Empty etcd on every control plane, and recover it from a backup's snapshot. All that was written to Kubernetes since
is lost. Volumes are kept. It shows its plan and asks first, and saves the present data as another backup. It needs
only the Talos API, or SSH on kubeadm. If it stops, run it again.

BACKUP is a folder, the name of a backup in the bucket, or "latest" for the newest there.`,
		Example: "  hop restore .hop/backups/20260105T100407Z-talos-v1.14.2 --dry-run",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("restore takes one argument, the folder of a backup")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.restore(cmd.Context(), t, args[0]) },
	}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask for the cluster's name")
	cmd.Flags().BoolVar(&f.force, "force", false, "go ahead although etcd has a quorum, or most control planes are unreachable")
	cmd.Flags().StringSliceVar(&f.wipe, "wipe", nil, "on Talos, wipe the EPHEMERAL partition of these `nodes`, with the local volumes on it")
	f.addSourceFlags(cmd)
	return cmd
}

// restored is the result of a restore, or of its dry run.
type restored struct {
	Plan string `json:"plan"`
	Done bool   `json:"done"`
	// Saved is the folder with what the cluster had before.
	Saved string `json:"saved,omitempty"`
	// Resumed says that an earlier run restored the data, and that what was written since is still there.
	Resumed bool `json:"resumed,omitempty"`
}

var errDryRun = errors.New("a dry run")

func (f *restoreFlags) restore(ctx context.Context, t *terminal, folder string) error {
	old, err := f.openVerified(ctx, t, folder)
	if err != nil {
		return err
	}
	settings, err := f.settingsFor(ctx, t, old)
	if err != nil {
		return err
	}
	store, err := settings.Store()
	if err != nil {
		return err
	}
	conn, err := settings.Open(ctx, session.ToRestore)
	if err != nil {
		return err
	}
	defer conn.Close()

	var result restored
	request := recovery.Request{Backup: old, Store: store, Force: f.force, Log: t, Confirm: func(ctx context.Context, shown string) error {
		if result.Plan = shown; f.dryRun {
			return errDryRun
		}
		t.tell("%s", shown)
		return f.confirm(ctx, t, conn)
	}}
	ended, err := spec.Restore(ctx, conn, request, f.wipe)
	if errors.Is(err, errDryRun) {
		return t.print(result.Plan, result)
	} else if err != nil {
		return err
	}
	result.Done, result.Saved, result.Resumed = true, ended.Saved, ended.Finished
	text := "The cluster is restored: its Secrets can be read, and its nodes are Ready.\n"
	if ended.Finished {
		text = "The stopped restore is finished: Secrets can be read, and the nodes are Ready.\n" +
			"This run changed no data. To lose what was written since that restore, run it again with --force.\n"
	}
	return t.print(text+"What the cluster had before is in "+result.Saved+".\n"+
		"Set the versions in your config to those that `hop status` names, before the next update.", result)
}

func (f *restoreFlags) settingsFor(ctx context.Context, t *terminal, old *backup.Backup) (spec.Settings, error) {
	settings, err := f.findSettings(ctx, t)
	if err != nil {
		return settings, err
	}
	if settings.ClusterID != "" && settings.ClusterID != old.ClusterID {
		return settings, guard.Finding{
			Guard: guard.WrongCluster, Level: guard.Refuse, Next: "Check the backup's folder, and the selected stack.",
			Seen: fmt.Sprintf("The backup is of cluster %s, but hop:clusterId allows only %s.", old.ClusterID, settings.ClusterID),
		}
	}
	// What is saved lies beside the backup, and is no less protected than that.
	settings.BackupDir = cmp.Or(settings.BackupDir, filepath.Dir(old.Folder))
	if len(settings.Backups.Recipients) == 0 {
		settings.Backups.Recipients = old.Recipients()
	}
	return settings, nil
}

func (f *restoreFlags) confirm(ctx context.Context, t *terminal, conn *session.Session) error {
	if f.yes {
		return nil
	}
	name, err := conn.Machines.ClusterName(ctx)
	if err != nil {
		return fmt.Errorf("asking for the cluster's name: %w", err)
	}
	answer, err := t.ask(ctx, bufio.NewReader(t.In), fmt.Sprintf("To go ahead, type the cluster's name (%s):", name))
	if err == nil && answer != name {
		err = exit{exitWaiting, "nothing was changed: that is not the cluster's name; type it, or pass --yes"}
	}
	return err
}
