package spec

import (
	"errors"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
)

// AddonChart is any other Helm release.
type AddonChart struct {
	Shared
	Release

	Chart    string `pulumi:"chart"`
	SkipCRDs bool   `pulumi:"skipCrds,optional"`
}

var (
	_ Inputs     = AddonChart{}
	_ validator  = AddonChart{}
	_ fileReader = AddonChart{}
)

// Annotate describes the resource.
func (c *AddonChart) Annotate(a infer.Annotator) {
	a.Describe(c, "An installed Helm release. A hop renders, compares, guards and applies it as "+
		"Cilium's does, and applies changed CRDs. Import it with the ID `release`, or `namespace/release`.")
	a.Describe(&c.Chart, "The chart's name in its repository, such as `longhorn`.")
	a.Describe(&c.SkipCRDs, "Leave the CRDs of the chart's `crds` folder as they are, since you keep them yourself. Default: `false`.")
}

// ID names what the resource adopts.
func (c AddonChart) ID() string { return c.releaseID(c.Chart) }

func (c AddonChart) validate(string) error {
	if c.Chart == "" || strings.ContainsAny(c.Chart, `/\ `) {
		return errors.New("chart: write the chart's name alone, such as longhorn; where it comes from goes in repository")
	}
	return nil
}

func (c AddonChart) hop(change Change) plan.Hop {
	hop := c.chartHop(c.Chart, change)
	hop.SkipCRDs = c.SkipCRDs
	return hop
}
