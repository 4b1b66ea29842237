package command

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/program/reinstall"
)

func reviewCommand(t *terminal) *cobra.Command {
	var (
		f    access
		rule reinstall.Rule
	)
	cmd := &cobra.Command{
		Use:   "review [FILE]",
		Short: "Turn a preview into Markdown for a pull request",
		Long: `Read the output of "pulumi preview --json", from a file or standard input, and print its hops,
diffs and findings as Markdown. With a hop.yaml, or with nothing to read, it runs the preview itself.

It also applies the reinstall guard to every resource, whatever the program's language, with the
stack's "reinstall" config and the flags. It exits 1 if that refuses, or if the preview failed.`,
		Example: "  pulumi preview --json | hop review > comment.md",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := f.review(cmd.Context(), t, strings.Join(args, ""), rule)
			if err != nil {
				return err
			}
			return errors.Join(t.print(r.Markdown(), r), r.Err())
		},
	}
	cmd.Flags().StringArrayVar(&rule.Tasks, "task", nil, "a further resource `type` for which any change is a reinstall")
	cmd.Flags().StringArrayVar(&rule.Hosts, "host", nil, "a resource `type` of servers or VMs, which may not be replaced or deleted")
	cmd.Flags().StringArrayVar(&rule.Allow, "allow", nil, "the `name` or URN of a resource that may change all the same")
	f.addProjectFlags(cmd)
	return cmd
}

func (a *access) review(ctx context.Context, t *terminal, name string, rule reinstall.Rule) (*review.Review, error) {
	keyboard, _ := t.In.(*os.File)
	hopFile, _, _ := a.Locate()
	switch {
	case name == "-" || name == "" && hopFile == "" && a.Ref == project.Ref{} && !term.IsTerminal(int(keyboard.Fd())):
		return review.Read(t.In, rule)
	case name != "":
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return review.Read(file, rule)
	case len(rule.Tasks)+len(rule.Hosts)+len(rule.Allow) > 0:
		return nil, errors.New("--task, --host and --allow need the output of `pulumi preview --json`")
	}
	p, _, err := a.open(ctx, t)
	if err != nil {
		return nil, err
	}
	return p.Preview(ctx)
}
