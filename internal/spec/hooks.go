package spec

import (
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// Hook is a command to run during a hop.
type Hook struct {
	At      Moment   `pulumi:"at"`
	Command []string `pulumi:"command"`
	Timeout duration `pulumi:"timeout,optional"`
}

// Annotate describes a hook.
func (h *Hook) Annotate(a infer.Annotator) {
	a.Describe(h, "A command that runs on your machine at one moment of a hop. A preview never runs it. Its environment has "+
		"`HOP_EVENT`, `HOP_COMPONENT`, `HOP_FROM`, `HOP_TO`, `HOP_NODE`, `HOP_NODE_ADDRESS`, `HOP_BACKUP_DIR` and `HOP_RESULT`.")
	a.Describe(&h.At, "When it runs.")
	a.Describe(&h.Command, "The program and its arguments. No shell reads them.")
	a.Describe(&h.Timeout, fmt.Sprintf("How long it may take. Default: `%.0fm`.", hook.DefaultTimeout.Minutes()))
}

// Moment is a point in a hop.
type Moment string

// Values lists the moments.
func (Moment) Values() []infer.EnumValue[Moment] {
	return []infer.EnumValue[Moment]{
		Choice(Moment(policy.BeforeHop), "Once, before the first change."),
		Choice(Moment(policy.BeforeNode), "Before each node is drained or changed."),
		Choice(Moment(policy.AfterDrain), "Between a node's drain and its change."),
		Choice(Moment(policy.AfterNode), "After each node is back."),
		Choice(Moment(policy.AfterHop), "Once, after the last gates have passed."),
		Choice(Moment(policy.AfterFailure), "When a run has failed, or was stopped by Ctrl-C."),
		Choice(Moment(policy.Finally), "Last in every run that got past its guards, however it ended."),
	}
}
