package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/progress"
)

type upFlags struct {
	several
	feedFlags
	yes  bool
	take string
}

func upCommand(t *terminal) *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use:   "up [PROJECT...]",
		Short: "Preview the hops that the config asks for, ask, and make them",
		Long: `Preview, ask, and make each hop that the stack's config or the hop.yaml asks for. If it stops, run it again.
It exits 3 if a hop waits for its window, or is paused. Several projects or stacks go in order, and the first that
fails or waits stops the rest.

With --take patches it first refreshes the catalog, and raises each version to the newest patch that has been known
for minAge. It finishes an unfinished hop before that, and never raises a minor.`,
		Example: `  hop up
  hop up --take patches --yes clusters/dev clusters/prod
  hop up --stack dev --stack prod`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch feedGiven := slices.ContainsFunc(feedFlagNames, cmd.Flags().Changed); {
			case cmd.Flags().Changed("take") && f.take != "patches":
				return fmt.Errorf("--take: %w", spelling.Unknown("value", f.take, []string{"patches"}))
			case feedGiven && f.take == "":
				return errors.New("the flags for feeds mean nothing without --take patches")
			}
			return f.up(cmd.Context(), t, args)
		},
	}
	f.addProjectFlags(cmd)
	f.addFeedFlags(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask, and tell the receivers and the heartbeat how the run has ended")
	cmd.Flags().StringVar(&f.take, "take", "", "`patches`: raise each version to its newest patch that is due")
	return cmd
}

func (f *upFlags) up(ctx context.Context, t *terminal, args []string) error {
	all, err := f.openAll(ctx, t, args, true)
	if err != nil {
		return err
	}
	u := update{terminal: t, screen: t.screen()}
	if !f.yes {
		u.answers = bufio.NewReader(t.In)
	}
	// A mistake in the last project must not show only after the first has hopped.
	for _, one := range all {
		if one.err == nil {
			one.err = one.project.Validate()
		}
		if one.err != nil {
			return f.report(ctx, u, one, one.err)
		}
	}
	for i, one := range all {
		u.project, t.about = one.project, one.project.About()
		if len(all) > 1 {
			u.screen.Say("%s== %s", strings.Repeat("\n", min(i, 1)), one.name)
		}
		before := len(u.screen.Ends())
		err = f.updateOne(ctx, u)
		if slices.ContainsFunc(u.screen.Ends()[before:], func(end progress.End) bool { return end.Result == progress.Done }) {
			u.nameStaleConfigs(ctx, one.settings)
		}
		if err = f.report(ctx, u, one, err); err == nil {
			continue
		}
		for _, later := range all[i+1:] {
			err = fmt.Errorf("%w\n%s was not updated.", err, later.name) //nolint:revive,staticcheck // a message for the operator
		}
		break
	}
	if u.screen.Summary(); t.json {
		err = errors.Join(err, t.print("", struct {
			Hops []progress.End `json:"hops"`
		}{u.screen.Ends()}))
	}
	return err
}

func (f *upFlags) updateOne(ctx context.Context, u update) error {
	if f.take != "" {
		return f.takePatches(ctx, u)
	}
	if due, err := u.prepare(ctx); !due {
		return err
	}
	return u.apply(ctx)
}

// prepare previews and asks. It reports whether there is an update to make.
func (u update) prepare(ctx context.Context) (due bool, err error) {
	r, err := u.preview(ctx)
	if err != nil || len(r.Changes) == 0 {
		return false, err
	}
	err = u.confirm(ctx, strings.TrimSpace("Update "+cmp.Or(r.Cluster, u.about.Name))+"?")
	return err == nil, err
}

// report tells the heartbeat of a run without a person that has not failed, and the receivers of one that has. It
// returns the run's error.
func (f *upFlags) report(ctx context.Context, u update, one opened, err error) error {
	// A hop tells the receivers of its own failure.
	told := slices.ContainsFunc(u.screen.Ends(), func(end progress.End) bool { return end.Result == progress.Failed && end.Cluster != "" })
	var sendErr error
	switch {
	case !f.yes || ctx.Err() != nil || told:
	case err == nil || errors.As(err, new(exit)):
		sendErr = one.settings.Heartbeat.Send(ctx)
	default:
		sendErr = one.settings.Notify.Send(u.printable(fmt.Sprintf("hop %s: %v", cmp.Or(one.name, "up"), err)))
	}
	if sendErr != nil {
		u.Warn(sendErr.Error())
	}
	return err
}
