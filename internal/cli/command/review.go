package command

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/program/reinstall"
)

func reviewCommand(t *terminal) *cobra.Command {
	var rule reinstall.Rule
	cmd := &cobra.Command{
		Use:   "review [FILE]",
		Short: "Turn a Pulumi preview into Markdown for a pull request",
		Long: `Read the output of "pulumi preview --json", from a file or standard input, and print its hops,
diffs and findings as Markdown.

It also applies the reinstall guard to every resource, whatever the program's language, with the
stack's "reinstall" config and the flags. It exits 1 if that refuses, or if the preview failed.`,
		Example: "  pulumi preview --json | hop review > comment.md",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			input := t.In
			if len(args) == 1 && args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				input = file
			} else if file, ok := input.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				return errors.New("there is no preview to read: run `pulumi preview --json | hop review`, or name a file")
			}
			r, err := review.Read(input, rule)
			if err != nil {
				return err
			}
			return errors.Join(t.print(r.Markdown(), r), r.Err())
		},
	}
	cmd.Flags().StringArrayVar(&rule.Tasks, "task", nil, "a further resource `type` for which any change is a reinstall")
	cmd.Flags().StringArrayVar(&rule.Hosts, "host", nil, "a resource `type` of servers or VMs, which may not be replaced or deleted")
	cmd.Flags().StringArrayVar(&rule.Allow, "allow", nil, "the `name` or URN of a resource that may change all the same")
	return cmd
}
