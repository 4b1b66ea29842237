package spec

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Waiver lets a hop pass a block.
type Waiver struct {
	Guard     Guard  `pulumi:"guard"`
	Component string `pulumi:"component"`
	Target    string `pulumi:"target"`
	Reason    string `pulumi:"reason"`
	Subject   string `pulumi:"subject,optional"`
	Problems  string `pulumi:"problems,optional"`
	Check     string `pulumi:"check,optional"`
}

// Annotate describes a waiver.
func (w *Waiver) Annotate(a infer.Annotator) {
	a.Describe(w, "Leave for one hop to pass one guard's block. A blocked preview prints the entry to paste. A refusal cannot be waived.")
	a.Describe(&w.Guard, "The guard, as its finding prints it in square brackets.")
	a.Describe(&w.Component, "`talos`, `kubernetes`, `cilium`, `machine-config` or an add-on, as the printed waiver names it.")
	a.Describe(&w.Target, "The one version that it holds for, or the printed digest of a change to config or values.")
	a.Describe(&w.Reason, "Why this hop is safe all the same. The hop's report keeps it.")
	a.Describe(&w.Subject, "Narrows it to the finding about one node, object or add-on.")
	a.Describe(&w.Problems, "Narrows a waiver of a health finding to the problems that were shown, separated by commas. "+
		"Without it, the waiver covers the problems that the hop's first run with this waiver sees.")
	a.Describe(&w.Check, "The check that stands in for the guard. `addon-window` needs one, unless a built-in gate covers the add-on.")
}

// Guard is the name of a guard.
type Guard string

// Values lists the guards.
func (Guard) Values() []infer.EnumValue[Guard] {
	var values []infer.EnumValue[Guard]
	for _, name := range guard.Names() {
		values = append(values, Choice(Guard(name), "The findings marked `["+string(name)+"]`."))
	}
	return values
}
