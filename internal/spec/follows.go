package spec

import (
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"
)

// Follows names the cluster that takes each version first.
type Follows struct {
	Project string   `pulumi:"project,optional"`
	Stack   string   `pulumi:"stack,optional"`
	For     duration `pulumi:"for"`
}

// Annotate describes it.
func (f *Follows) Annotate(a infer.Annotator) {
	a.Describe(f, "A hop that raises a version is blocked as `follows`, until the other cluster has run that version for some time.")
	a.Describe(&f.Project, "The folder of the other cluster's project, or its hop.yaml. Default: this project.")
	a.Describe(&f.Stack, "Its stack, which a Pulumi project needs.")
	a.Describe(&f.For, "How long every node there must have run the version, such as `48h`.")
}

// Wait is For.
func (f Follows) Wait() time.Duration { return f.For.or(0) }
