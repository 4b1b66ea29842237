package spec

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// KubernetesVersion is the Kubernetes release that the cluster runs.
type KubernetesVersion struct {
	Shared

	TargetVersion      TaggedVersion       `pulumi:"targetVersion"`
	BootstrapManifests *BootstrapManifests `pulumi:"bootstrapManifests,optional"`
	Trial              bool                `pulumi:"trial,optional"`
}

var _ Inputs = KubernetesVersion{}

// Annotate describes the resource.
func (k *KubernetesVersion) Annotate(a infer.Annotator) {
	a.Describe(k, "The Kubernetes release that the cluster runs. A hop moves API servers, controller managers, schedulers, "+
		"kube-proxy and then kubelets, and edits only image tags. Import it with the ID `kubernetes`.")
	a.Describe(&k.TargetVersion, "The version to run, such as `v1.36.2`: a patch, or one minor, above what runs.")
	a.Describe(&k.BootstrapManifests, "What a hop does about Talos's bootstrap manifests. Default: `sync`.")
	a.Describe(&k.Trial, "Stop a minor hop where it can still be taken back: the control plane gets the new binaries, and behaves as the old minor. "+
		"`false` then makes the hop final, and the old `targetVersion` takes it back. Patch hops are not affected. Default: `false`.")
}

// BootstrapManifests says what a hop does about Talos's bootstrap manifests.
type BootstrapManifests string

const (
	syncManifests BootstrapManifests = "sync"
	skipManifests BootstrapManifests = "skip"
)

// Values lists the choices.
func (BootstrapManifests) Values() []infer.EnumValue[BootstrapManifests] {
	return []infer.EnumValue[BootstrapManifests]{
		Choice(syncManifests, "Bring them up to date, except for objects that someone else owns or has edited."),
		Choice(skipManifests, "Leave them as they are. kube-proxy's image moves all the same."),
	}
}

// ID names what the resource adopts.
func (KubernetesVersion) ID() string { return string(cluster.Kubernetes) }

func (k KubernetesVersion) hop(Change) plan.Hop {
	return kubehop.Hop{Target: VersionOf(k.TargetVersion), Trial: k.Trial, SkipManifests: valueOr(k.BootstrapManifests, syncManifests) == skipManifests}
}
