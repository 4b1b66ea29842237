// Package gitops reads what Flux and Argo CD are told to run, and how far they have come. It never writes.
package gitops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Declaration is a Helm release as a HelmRelease or an Application has it.
type Declaration struct {
	Owner cluster.Claim
	// Name and Namespace are the release's. Storage is the namespace of Helm's record, and empty where there is none.
	Name, Namespace, Storage string
	// Chart and Repository are empty where the source does not tell them.
	Chart, Repository string
	// Version is as it is written, and so may be a range. VersionAt says where that is.
	Version, VersionAt string
	// Labels and Annotations are what the owner adds to every object.
	Labels, Annotations map[string]string
	// SkipsCRDs says why the chart's crds folder is not applied, or is empty.
	SkipsCRDs string
	// RollsBack is true where the owner undoes a failed upgrade by itself, and Preserves where it keeps old values.
	RollsBack, Preserves bool
	// Uninstalls is true where the owner answers a failed upgrade by uninstalling the release.
	Uninstalls bool
	// Synced is what Argo CD last applied, if it tells.
	Synced *Declaration
	// Live is what the cluster has in the place of a proposal. It is nil for a new one.
	Live *Declaration

	values   func(context.Context) (Values, error)
	progress func(target version.Version) Progress
	// proposed is true when it, or the source that holds its version, comes from a file.
	proposed bool
}

// Exact is the version, or zero where it is a range.
func (d *Declaration) Exact() version.Version {
	// Renovate pins a digest after the tag.
	tag, _, _ := strings.Cut(d.Version, "@")
	exact, _ := version.Parse(tag)
	return exact
}

// Progress is how far an owner has come towards a version. It is done when neither text is set.
type Progress struct {
	// HasTarget is true once the owner is to run that version.
	HasTarget bool
	// Waiting and Failure each follow the owner's name in a sentence.
	Waiting, Failure string
}

// Progress goes by the status that was read with the declaration.
func (d *Declaration) Progress(target version.Version) Progress { return d.progress(target) }

type kind struct{ name, group, resource string }

var (
	helmReleases     = kind{"HelmRelease", "helm.toolkit.fluxcd.io", "helmreleases.helm.toolkit.fluxcd.io"}
	helmRepositories = kind{"HelmRepository", "source.toolkit.fluxcd.io", "helmrepositories.source.toolkit.fluxcd.io"}
	helmCharts       = kind{"HelmChart", "source.toolkit.fluxcd.io", "helmcharts.source.toolkit.fluxcd.io"}
	ociRepositories  = kind{"OCIRepository", "source.toolkit.fluxcd.io", "ocirepositories.source.toolkit.fluxcd.io"}
	applications     = kind{"Application", "argoproj.io", "applications.argoproj.io"}
	secrets          = kind{name: "Secret"}
)

func (k kind) of(object unstructured.Unstructured) bool {
	return object.GetKind() == k.name && object.GroupVersionKind().Group == k.group
}

// objects are those of a cluster, under those that files propose.
type objects struct {
	kube           *kube.Client
	live, proposed []unstructured.Unstructured
}

func readObjects(ctx context.Context, client *kube.Client) (o objects, err error) {
	o.kube = client
	for _, k := range []kind{helmReleases, helmRepositories, helmCharts, ociRepositories, applications} {
		found, err := client.Named(ctx, k.resource, "")
		if err != nil {
			return o, err
		}
		o.live = append(o.live, found...)
	}
	return o, nil
}

// named matches in any namespace where a file leaves that to its kustomization.
func named(among []unstructured.Unstructured, k kind, namespace, name string) *unstructured.Unstructured {
	i := slices.IndexFunc(among, func(object unstructured.Unstructured) bool {
		return k.of(object) && object.GetName() == name && (object.GetNamespace() == namespace || object.GetNamespace() == "")
	})
	if i < 0 {
		return nil
	}
	return &among[i]
}

// get decodes an object, which stays zero if there is none.
func (o objects) get(k kind, namespace, name string, into any) (proposed bool, err error) {
	object := named(o.proposed, k, namespace, name)
	if proposed = object != nil; !proposed {
		object = named(o.live, k, namespace, name)
	}
	if object == nil {
		return false, nil
	}
	return proposed, decode(*object, into)
}

func decode(object unstructured.Unstructured, into any) error {
	text, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a YAML %s; if it is meant as text, put quotes around it", mistyped.Field, mistyped.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", diff.Of(&object), err)
	}
	return nil
}

// declare gives none for an object that installs no chart in this cluster.
func (o objects) declare(object unstructured.Unstructured) ([]*Declaration, error) {
	switch {
	case helmReleases.of(object):
		return o.flux(object)
	case applications.of(object):
		return argo(object)
	}
	return nil, nil
}

// Declarations lists those of a cluster.
func Declarations(ctx context.Context, client *kube.Client) (all []*Declaration, err error) {
	var o objects
	if err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		o, err = readObjects(ctx, client)
		return err
	}); err != nil {
		return nil, err
	}
	for _, object := range o.live {
		declared, err := o.declare(object)
		if err != nil {
			return nil, err
		}
		all = append(all, declared...)
	}
	return all, nil
}
