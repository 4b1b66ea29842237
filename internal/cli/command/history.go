package command

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func historyCommand(t *terminal) *cobra.Command {
	var f access
	cmd := &cobra.Command{
		Use:   "history [PROJECT]",
		Short: "List the cluster's last hops",
		Long:  `List the last hops, the newest first, from the record in the cluster. --json adds each run, the checks and the waivers.`,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Path = cmp.Or(strings.Join(args, ""), f.Path)
			return f.history(cmd.Context(), t)
		},
	}
	f.addFlags(cmd)
	return cmd
}

func (a *access) history(ctx context.Context, t *terminal) error {
	_, settings, err := a.read(ctx, t)
	if err != nil {
		return err
	}
	conn, err := settings.Connect(ctx, session.ToRead)
	if err != nil {
		return err
	}
	defer conn.Close()
	latest, _, progressErr := conn.Kube.Progress(ctx)
	earlier, err := conn.Kube.History(ctx)
	if err := cmp.Or(progressErr, err); err != nil {
		return cmp.Or(conn.Denied(err), err)
	}
	hops := append(cluster.History{}, earlier.With(latest)...)
	slices.Reverse(hops)

	rows := [][]string{{"STARTED (UTC)", "HOP", "RESULT", "TOOK", "BY", "COMMIT"}}
	for _, hop := range hops {
		title := hop.Component.Hop(hop.From, hop.To)
		if hop.Rollback {
			title += " (rollback)"
		}
		if len(hop.LeftOut) > 0 {
			hop.Result += ", but for " + report.Count(len(hop.LeftOut), "node")
		}
		var took string
		var last cluster.Run
		if len(hop.Runs) > 0 {
			took, last = report.Took(hop.Account), hop.Runs[len(hop.Runs)-1]
		}
		rows = append(rows, []string{hop.Started.UTC().Format("2006-01-02 15:04"), title, hop.Result, took, last.Operator, last.Commit})
	}
	text := report.Table(rows)
	if len(hops) == 0 {
		text = "It has made no hop yet."
	}
	name := conn.ClusterName(ctx)
	return t.print(report.Heading(name)+text, struct {
		Cluster string          `json:"cluster"`
		Hops    cluster.History `json:"hops"`
	}{name, hops})
}
