package command

import (
	"bufio"
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/reboothop"
)

type rebootFlags struct {
	access
	around      string
	yes, dryRun bool
}

func rebootCommand(t *terminal) *cobra.Command {
	var f rebootFlags
	cmd := &cobra.Command{
		Use:   "reboot [NODE...]",
		Short: "Reboot nodes, one at a time",
		Long: `Reboot the named nodes, or all, with the lock, backup, quorum check, drain and gates of any hop. In a project it
keeps to that project's rollout, checks, hooks and waivers. If it stops, run it again with the same nodes and flags.

With --around, sh runs your command while each node is drained, with HOP_NODE and HOP_NODE_ADDRESS set. hop then
waits until the node answers, and reboots it unless your command has.`,
		Example: `  hop reboot worker-1 worker-2
  hop reboot --around 'ssh hypervisor ./resize "$HOP_NODE"'`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.reboot(cmd.Context(), t, args) },
	}
	cmd.Flags().StringVar(&f.around, "around", "", "a shell `command` to run while each node is drained")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
	f.addFlags(cmd)
	return cmd
}

func (f *rebootFlags) reboot(ctx context.Context, t *terminal, names []string) error {
	p, settings, err := f.read(ctx, t)
	if err := cmp.Or(err, settings.Unresolved); err != nil {
		return err
	}
	config, err := specOf(p)
	if err == nil && p != nil {
		err = p.Validate()
	}
	if err != nil {
		return err
	}
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return err
	}
	defer conn.Close()
	c, err := conn.Observe(ctx)
	if err != nil {
		return err
	}
	var around []string
	again := append([]string{"hop reboot"}, names...)
	if f.around != "" {
		// The command may hold a secret, and the advice goes to the receivers too.
		around, again = []string{"sh", "-c", f.around}, append(again, "--around COMMAND")
	}
	hop, err := reboothop.New(c, names, around, fromHere("."))
	if err != nil {
		return err
	}
	r, request := settings.NewRunner(conn, t.version), runner.Request{
		Hop: hop, Policy: config.Policy(config.Dir), Requester: "hop reboot", Command: strings.Join(again, " "),
		Mask: secret.NewMask(t.secrets), Log: t,
	}
	outcome, err := r.Preview(ctx, request)
	if err != nil || f.dryRun || outcome.Shown == nil {
		return err
	}
	u, previewed := update{terminal: t, screen: t.screen()}, review.New()
	previewed.AddPlan("", outcome.Shown.String())
	u.screen.Previewed(previewed)
	if !f.yes {
		u.answers = bufio.NewReader(t.In)
	}
	if err := u.confirm(ctx, "Reboot these nodes of "+cmp.Or(c.Name, "the cluster")+"?"); err != nil {
		return err
	}
	request.Log, request.Watch = u.screen, u.screen.Event
	return u.show(func() error {
		_, err := r.Apply(ctx, request)
		return err
	})
}
