package spec

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
)

const ciliumChart = "cilium"

// CiliumChart is the Helm release of Cilium.
type CiliumChart struct {
	Shared
	Release
}

var (
	_ Inputs     = CiliumChart{}
	_ fileReader = CiliumChart{}
)

// Annotate describes the resource.
func (c *CiliumChart) Annotate(a infer.Annotator) {
	a.Describe(c, "The Cilium release that Helm or cilium-cli installed. A hop renders the target chart, shows how it differs from "+
		"the live release, applies it and waits for every agent. Import it with the ID `cilium`, or `namespace/release`.")
}

// ID names what the resource adopts.
func (c CiliumChart) ID() string { return c.releaseID(ciliumChart) }

func (c CiliumChart) hop(change Change) plan.Hop {
	return c.chartHop(ciliumChart, change)
}
