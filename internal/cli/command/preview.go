package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/cli/screen"
	"github.com/hop-cluster/hop/internal/engine/progress"
)

func previewCommand(t *terminal) *cobra.Command {
	var f access
	cmd := &cobra.Command{
		Use:   "preview [PROJECT]",
		Short: "Show the hops that the config asks for, and change nothing",
		Long: `Plan and judge each hop that the stack's config or the hop.yaml asks for. It exits 1 on a refusal or a block.
In a Pulumi project it runs Pulumi's preview, and applies the reinstall guard to every resource.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Path = cmp.Or(strings.Join(args, ""), f.Path)
			p, _, err := f.open(cmd.Context(), t)
			if err != nil {
				return err
			}
			u := update{terminal: t, project: p, screen: t.screen()}
			r, err := u.preview(cmd.Context())
			if r != nil && t.json {
				return errors.Join(t.print("", r), err)
			}
			return err
		},
	}
	f.addProjectFlags(cmd)
	return cmd
}

// update is the steps that hop preview, hop up and hop route --run share.
type update struct {
	*terminal
	project project.Project
	screen  *screen.Screen
	// answers is nil when the operator has said yes to everything.
	answers *bufio.Reader
}

// preview shows the plans. Its error says what stops them, and may come with the review.
func (u update) preview(ctx context.Context) (*review.Review, error) {
	r, err := u.project.Preview(ctx)
	if ctx.Err() != nil {
		return nil, errors.New("the preview was interrupted; nothing was changed")
	} else if err != nil {
		return nil, err
	}
	text := r.Text()
	if stack, ok := u.project.(interface{ Diff(context.Context) string }); ok && r.HasOtherProviders() && r.Err() == nil {
		// Only Pulumi can show the values of another provider's resources. Its diff has hop's plans too.
		text = stack.Diff(ctx)
	}
	if u.screen.Previewed(r); text != "" {
		u.screen.Say("%s", text)
	}
	return r, r.Causes()
}

func (u update) confirm(ctx context.Context, question string) error {
	if u.answers == nil {
		return nil
	}
	answer, err := u.ask(ctx, u.answers, question+" [y/N]")
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		err = exit{exitWaiting, "it was not confirmed; answer yes, or pass --yes"}
	}
	return err
}

// apply makes the hops. One that waits for its window, or is paused, gives exitWaiting.
func (u update) apply(ctx context.Context) error {
	return u.show(func() error { return u.project.Up(ctx, u.screen) })
}

func (u update) show(hops func() error) error {
	before := len(u.screen.Ends())
	err := hops()
	u.screen.Clear()
	ended := func(result progress.Result) bool {
		return slices.ContainsFunc(u.screen.Ends()[before:], func(end progress.End) bool { return end.Result == result })
	}
	if err != nil && ended(progress.Waiting) && !ended(progress.Failed) {
		return exit{exitWaiting, err.Error()}
	}
	return err
}
