package provider

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// KubernetesVersion is the Kubernetes release that the cluster runs.
type KubernetesVersion struct {
	Shared

	TargetVersion      taggedVersion       `pulumi:"targetVersion"`
	BootstrapManifests *BootstrapManifests `pulumi:"bootstrapManifests,optional"`
	Trial              bool                `pulumi:"trial,optional"`
}

var _ inputs[KubernetesVersion] = KubernetesVersion{}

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
		choice(syncManifests, "Bring them up to date, except for objects that someone else owns or has edited."),
		choice(skipManifests, "Leave them as they are. kube-proxy's image moves all the same."),
	}
}

func (KubernetesVersion) id() string { return string(cluster.Kubernetes) }

func (k KubernetesVersion) hop(edit[KubernetesVersion]) plan.Hop {
	return kubehop.Hop{Target: versionOf(k.TargetVersion), Trial: k.Trial, SkipManifests: valueOr(k.BootstrapManifests, syncManifests) == skipManifests}
}

func (KubernetesVersion) imported(ctx context.Context, conn *session.Session, _ string) (map[string]property.Value, error) {
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	if c.KubernetesVersion().IsZero() {
		return nil, errors.New("no node told its Kubernetes version; import again once one is registered")
	}
	if !c.Trial().IsZero() {
		return map[string]property.Value{targetKey: property.New(c.Progress[cluster.Kubernetes].To), trialKey: property.New(true)}, nil
	}
	target := c.Progress[cluster.Kubernetes].Destination(c.KubernetesVersion(), c.Highest(cluster.Kubernetes))
	return map[string]property.Value{targetKey: property.New(target.Tag())}, nil
}
