// Package gitops reads what Flux and Argo CD are told to run, and how far they have come. It never writes.
package gitops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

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
	// Digest pins an OCI artifact, whatever the version says.
	Digest string
	// Labels and Annotations are what the owner adds to every object.
	Labels, Annotations map[string]string
	// SkipsCRDs says why the chart's crds folder is not applied, or is empty.
	SkipsCRDs string
	// RollsBack is true where the owner undoes a failed upgrade by itself, and Preserves where it keeps old values.
	RollsBack, Preserves bool
	// Uninstalls is true where the owner answers a failed upgrade by uninstalling the release.
	Uninstalls bool
	// Reinstalls is true where the owner answers another chart's name by uninstalling the release.
	Reinstalls bool
	// SkipsSchema is true where the owner does not check the values against the chart's schema.
	SkipsSchema bool
	// Kubernetes and APIs, if set, are what the owner tells the chart of the cluster.
	Kubernetes string
	APIs       []string
	// Synced is what Argo CD last applied, if it tells.
	Synced *Declaration
	// Live is what the cluster has in the place of a proposal. It is nil for a new one.
	Live *Declaration

	values   func(context.Context) (Values, error)
	progress func(target version.Version) Progress
	// proposed are those of its sources, of the chart or of values, that come from a file.
	proposed []*unstructured.Unstructured
	// hidden holds what hop cannot judge, by its description.
	hidden map[string]string
	// built is true for one that Flux has built, or hop in its place: its variables are filled in already.
	built bool
	// moved is true where a proposal takes the chart from another repository.
	moved bool
}

// Exact is the version, or zero where it is a range.
func (d *Declaration) Exact() version.Version {
	// Renovate pins a digest after the tag.
	exact, _ := version.Parse(tag(d.Version))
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
	gitRepositories  = kind{"GitRepository", "source.toolkit.fluxcd.io", "gitrepositories.source.toolkit.fluxcd.io"}
	applications     = kind{"Application", "argoproj.io", "applications.argoproj.io"}
	applicationSets  = kind{"ApplicationSet", "argoproj.io", "applicationsets.argoproj.io"}
	kustomizations   = kind{"Kustomization", "kustomize.toolkit.fluxcd.io", "kustomizations.kustomize.toolkit.fluxcd.io"}
	secrets          = kind{name: "Secret"}
)

func (k kind) of(object unstructured.Unstructured) bool {
	return object.GetKind() == k.name && object.GroupVersionKind().Group == k.group
}

// objects are those of a cluster, under those that files propose.
type objects struct {
	kube           *kube.Client
	live, proposed []unstructured.Unstructured
	// localNames are those under which Argo CD has registered the cluster that it runs in.
	localNames []string
}

func readObjects(ctx context.Context, client *kube.Client, more ...kind) (o objects, err error) {
	o.kube = client
	for _, k := range append(more, helmReleases, helmRepositories, helmCharts, ociRepositories, applications) {
		found, err := client.Named(ctx, k.resource, "")
		if err != nil {
			return o, err
		}
		o.live = append(o.live, found...)
	}
	o.localNames, err = o.registeredAsLocal(ctx)
	return o, err
}

// named matches in any namespace where a file leaves that to its kustomization.
func named(among []unstructured.Unstructured, k kind, namespace, name string) *unstructured.Unstructured {
	i := slices.IndexFunc(among, func(object unstructured.Unstructured) bool {
		return object.GetName() == name && k.of(object) && (object.GetNamespace() == namespace || object.GetNamespace() == "")
	})
	if i < 0 {
		return nil
	}
	return &among[i]
}

// get decodes a source of a declaration. It stays zero if there is none.
func (o objects) get(d *Declaration, k kind, namespace, name string, into any) error {
	object := named(o.proposed, k, namespace, name)
	if object != nil {
		d.proposed = append(d.proposed, object)
	} else if object = named(o.live, k, namespace, name); object == nil {
		return nil
	}
	return decode(*object, into)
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
		return o.argo(object)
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
	return o.declarations()
}

func (o objects) declarations() (all []*Declaration, err error) {
	for _, object := range o.live {
		declared, err := o.declare(object)
		if err != nil {
			return nil, err
		}
		all = append(all, declared...)
	}
	return all, nil
}
