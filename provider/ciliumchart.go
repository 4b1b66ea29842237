package provider

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
)

const ciliumChart = "cilium"

// CiliumChart is the Helm release of Cilium.
type CiliumChart struct {
	Shared
	Release
}

var (
	_ inputs[CiliumChart] = CiliumChart{}
	_ fileReader          = CiliumChart{}
)

// Annotate describes the resource.
func (c *CiliumChart) Annotate(a infer.Annotator) {
	a.Describe(c, "The Cilium release that Helm or cilium-cli installed. A hop renders the target chart, shows how it differs from "+
		"the live release, applies it and waits for every agent. Import it with the ID `cilium`, or `namespace/release`.")
}

func (c CiliumChart) id() string { return c.releaseID(ciliumChart) }

func (c CiliumChart) hop(edit edit[CiliumChart]) plan.Hop {
	return c.chartHop(ciliumChart, edit.secretValues)
}

func (CiliumChart) imported(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error) {
	chart, inputs, err := importRelease(ctx, conn, id)
	if err == nil && chart != ciliumChart {
		return nil, fmt.Errorf("release %s runs the chart %s, not Cilium's; import it as an AddonChart", id, chart)
	}
	return inputs, err
}
