package spec

import (
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/hops/charthop"
)

// Release holds the inputs that both kinds of chart have.
type Release struct {
	TargetVersion BareVersion    `pulumi:"targetVersion"`
	Repository    string         `pulumi:"repository,optional"`
	Values        map[string]any `pulumi:"values,optional"`
	ValuesFiles   []string       `pulumi:"valuesFiles,optional"`
	ReleaseName   string         `pulumi:"releaseName,optional"`
	Namespace     string         `pulumi:"namespace,optional"`
	AppliedBy     *AppliedBy     `pulumi:"appliedBy,optional"`
}

// AppliedBy says who writes a release.
type AppliedBy string

const (
	appliedByHop   AppliedBy = "hop"
	appliedByOwner AppliedBy = "owner"
)

// Values lists the choices.
func (AppliedBy) Values() []infer.EnumValue[AppliedBy] {
	return []infer.EnumValue[AppliedBy]{
		Choice(appliedByHop, "hop upgrades the release, and refuses one that Flux, Argo CD or Talos manages."),
		Choice(appliedByOwner, "hop judges the hop, backs up, waits for Flux or Argo CD to apply it, and verifies it. It never writes the release."),
	}
}

// Annotate describes the inputs.
func (r *Release) Annotate(a infer.Annotator) {
	a.Describe(&r.TargetVersion, "The chart version to run, such as `1.19.6`.")
	a.Describe(&r.Repository, "Where the chart comes from: a URL, an `oci://` reference, or a folder of `<name>-<version>.tgz` files. "+
		"Default for Cilium: its own repository.")
	a.Describe(&r.Values, "Helm values, laid over those of the files. A leaf that is secret is masked wherever it renders. "+
		"With no values and no files, the release keeps the values that its user supplied.")
	a.Describe(&r.ValuesFiles, "Values files, as for `helm upgrade -f`. Editing one is a change.")
	a.Describe(&r.ReleaseName, "The name of the Helm release. Default: the chart's name.")
	a.Describe(&r.Namespace, "The release's namespace. Default: the one namespace with a release of that name.")
	a.Describe(&r.AppliedBy, "Who applies a hop. With `owner`, the repository, the values and the release's name are read from the "+
		"HelmRelease or the Application, and any given values are laid over those for the judgement alone. Default: `hop`.")
}

func (r Release) files() []string { return r.ValuesFiles }

func (r Release) chartHop(chart string, change Change) charthop.Hop {
	return charthop.Hop{
		Dir: change.Dir, Chart: chart, Repository: Repository(change.Dir, r.Repository), ReleaseName: r.ReleaseName, Namespace: r.Namespace,
		Target: VersionOf(r.TargetVersion), Values: r.Values, ValuesFiles: r.ValuesFiles, SecretValues: change.SecretValues,
		ByOwner: valueOr(r.AppliedBy, appliedByHop) == appliedByOwner,
	}
}

// releaseID is "name", or "namespace/name".
func (r Release) releaseID(chart string) string {
	name := r.ReleaseName
	if name == "" {
		name = chart
	}
	return strings.TrimPrefix(r.Namespace+"/"+name, "/")
}

// Repository anchors a folder of charts in the project's folder, and leaves a URL as it is.
func Repository(dir, repository string) string {
	if repository = strings.TrimSpace(repository); repository == "" || strings.Contains(repository, "://") {
		return repository
	}
	return userfile.In(dir, repository)
}
