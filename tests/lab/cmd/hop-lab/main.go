// Command hop-lab runs a command against a cluster in the lab.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

const exitFailure = 1

func main() {
	status := 0
	if err := command(&status).Execute(); err != nil {
		say("%v", err)
		status = max(status, exitFailure)
	}
	os.Exit(status)
}

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, "hop-lab: "+format+"\n", args...) }

func command(status *int) *cobra.Command {
	root := &cobra.Command{
		Use:               "hop-lab",
		Short:             "Run a command against a cluster in the lab",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(&cobra.Command{
		Use:   "run SCENARIO.yaml -- COMMAND...",
		Short: "Start a lab, run a command in the checkout, and tear the lab down",
		Long: `Start a lab, run a command in the checkout, and tear the lab down.

The command gets TALOSCONFIG, KUBECONFIG, HOP_LAB_DIR, a PATH with pulumi and hop, and a selected
stack of the root program that holds the scenario's versions and has not been applied.
$HOP_LAB_DIR/journal.jsonl lists what was done to simulated nodes. Kubeadm nodes have
no TALOSCONFIG, and are reached with ssh -F $HOP_LAB_DIR/ssh_config cp-1.

The exit status is the command's, or 1 if the referee objects.`,
		Example: "  bin/hop-lab run scenario.yaml -- pulumi preview --diff\n  bin/hop-lab run scenario.yaml -- bash",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("usage: hop-lab " + cmd.Use)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			*status, err = run(cmd.Context(), args[0], args[1:])
			return err
		},
	})
	for action, short := range map[string]string{
		actionStop:  "Inside a run: cut a node's power",
		actionStart: "Inside a run: power a node on, and wait for it",
	} {
		root.AddCommand(&cobra.Command{
			Use: action + " NODE", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error { return switchPower(cmd.Context(), action, args[0]) },
		})
	}
	return root
}
