package command

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hop-cluster/hop/internal/cli/stack"
)

const aboutPassphrase = "Pulumi encrypts a stack's secrets with a passphrase that you choose, and needs it for every preview and update."

func installCommand(t *terminal, version string) *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Install this executable as Pulumi's plugin",
		Long:  `Install this executable as Pulumi's plugin: on a second machine, in CI, or after you have replaced hop.`,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := stack.InstallPlugin(cmd.Context(), version); err != nil {
				return err
			}
			return t.print("The plugin hop "+version+" is installed.", struct {
				Version string `json:"version"`
			}{version})
		},
	}
}

// complete makes what the stack lacks before its config can be written.
func (f *initFlags) complete(ctx context.Context, t *terminal, site *stack.Site) error {
	if site.LacksPassphrase() {
		if err := choosePassphrase(ctx, t); err != nil {
			return fmt.Errorf("nothing was written: %w", err)
		}
	}
	if site.NewProject {
		if err := stack.InstallPlugin(ctx, t.version); err != nil {
			return err
		}
	}
	if err := site.Create(ctx); err != nil {
		return err
	}
	if site.NewProject {
		t.tell("Wrote Pulumi.yaml, and installed hop %s as Pulumi's plugin.", t.version)
	}
	if site.NewStack {
		t.tell("Created and selected the stack %s.", site.Name)
	}
	return nil
}

// choosePassphrase asks here, since each of the Pulumi commands that follow would ask again.
func choosePassphrase(ctx context.Context, t *terminal) error {
	in, _ := t.In.(*os.File)
	keyboard := int(in.Fd())
	echoing, err := term.GetState(keyboard)
	if err != nil {
		return fmt.Errorf("there is no passphrase. %s Set %s or %[2]s_FILE, and run this again", aboutPassphrase, stack.PassphraseVariable)
	}
	defer func() { _ = term.Restore(keyboard, echoing) }()

	t.tell("%s It asks each time, unless %s holds it.", aboutPassphrase, stack.PassphraseVariable)
	var answers [2]string
	for i, question := range []string{"Passphrase:", "Once more:"} {
		answers[i], err = t.await(ctx, question, func() string {
			typed, _ := term.ReadPassword(keyboard)
			fmt.Fprintln(t.Err)
			return string(typed)
		})
		if err != nil {
			return err
		}
	}
	if answers[0] == "" || answers[0] != answers[1] {
		return errors.New("the passphrase must be the same both times, and not empty")
	}
	return os.Setenv(stack.PassphraseVariable, answers[0])
}
