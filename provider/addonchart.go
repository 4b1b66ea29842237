package provider

import (
	"context"
	"errors"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
)

// AddonChart is any other Helm release.
type AddonChart struct {
	Shared
	Release

	Chart    string `pulumi:"chart"`
	SkipCRDs bool   `pulumi:"skipCrds,optional"`
}

var (
	_ inputs[AddonChart] = AddonChart{}
	_ validator          = AddonChart{}
	_ fileReader         = AddonChart{}
)

// Annotate describes the resource.
func (c *AddonChart) Annotate(a infer.Annotator) {
	a.Describe(c, "An installed Helm release. A hop renders, compares, guards and applies it as "+
		"Cilium's does, and applies changed CRDs. Import it with the ID `release`, or `namespace/release`.")
	a.Describe(&c.Chart, "The chart's name in its repository, such as `longhorn`.")
	a.Describe(&c.SkipCRDs, "Leave the CRDs of the chart's `crds` folder as they are, since you keep them yourself. Default: `false`.")
}

func (c AddonChart) id() string { return c.releaseID(c.Chart) }

func (c AddonChart) validate() error {
	if c.Chart == "" || strings.ContainsAny(c.Chart, `/\ `) {
		return errors.New("chart: write the chart's name alone, such as longhorn; where it comes from goes in repository")
	}
	return nil
}

func (c AddonChart) hop(edit edit[AddonChart]) plan.Hop {
	hop := c.chartHop(c.Chart, edit.secretValues)
	hop.SkipCRDs = c.SkipCRDs
	return hop
}

func (AddonChart) imported(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error) {
	chart, inputs, err := importRelease(ctx, conn, id)
	if err != nil {
		return nil, err
	}
	inputs["chart"] = property.New(chart)
	return inputs, nil
}
