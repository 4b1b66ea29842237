package gitops

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const cilium = string(cluster.Cilium)

// findUnowned looks at what the files do to the releases that neither Flux nor Argo CD has.
func (b *build) findUnowned(ctx context.Context, r *Request) error {
	fresh := slices.DeleteFunc(slices.Clone(r.Proposals), func(d *Declaration) bool { return d.Live != nil })
	helmfiles, rendered := b.helmfiles(ctx), b.unbuiltCilium()
	if r.RenderedCilium = ciliumAmong(b.builtObjects()); len(fresh)+len(helmfiles)+len(rendered) == 0 {
		return nil
	}
	releases, err := chart.All(ctx, b.present.kube)
	if apierrors.IsForbidden(err) {
		for _, d := range fresh {
			r.gap(d, "the credentials cannot read Helm's records, so hop cannot tell whether it takes over a release. Use an admin's")
		}
		return nil
	} else if err != nil {
		return err
	}
	declared, err := b.present.declarations()
	if err != nil {
		return err
	}
	// Beside a release, rendered objects serve only to bootstrap the cluster.
	if len(r.RenderedCilium) == 0 && !slices.ContainsFunc(releases, func(release *chart.Release) bool { return release.Base().Chart == cilium }) &&
		!slices.ContainsFunc(declared, func(d *Declaration) bool { return d.Chart == cilium }) {
		r.RenderedCilium = rendered
	}
	releases = slices.DeleteFunc(releases, func(release *chart.Release) bool {
		return slices.ContainsFunc(declared, func(d *Declaration) bool { return d.Name == release.Name && d.Namespace == release.Namespace })
	})
	for _, d := range fresh {
		if err := b.takeOver(ctx, r, d, releases); err != nil {
			return err
		}
	}
	for _, name := range helmfiles {
		b.readHelmfile(r, name, releases)
	}
	return nil
}

// takeOver pairs a new owner with what it would find: it upgrades a release of its name, and claims objects that exist.
func (b *build) takeOver(ctx context.Context, r *Request, d *Declaration, releases []*chart.Release) error {
	for _, release := range releases {
		// Cilium's objects have the same names in any release.
		oneCilium := d.Chart == cilium && release.Base().Chart == cilium
		if cmp.Or(d.Namespace, release.Namespace) == release.Namespace && (d.Name == release.Name || oneCilium) {
			d.replace(release)
			return nil
		} else if oneCilium {
			r.gap(d, fmt.Sprintf("it would install a second Cilium beside the Helm release %s. Give it that namespace", release))
			return nil
		}
	}
	if d.Chart != cilium || len(ciliumAmong(b.given.objects)) > 0 {
		return nil
	}
	agents, err := b.present.kube.Objects(ctx, appsv1.SchemeGroupVersion.WithResource("daemonsets"), "", "k8s-app=cilium")
	if len(agents) > 0 {
		r.gap(d, "Cilium runs without a Helm release, so hop cannot read its values. Add the new objects, as in `helm template cilium ... | hop check ... --file -`")
	}
	return err
}

// replace makes a proposal one for a release as Helm has it.
func (d *Declaration) replace(release *chart.Release) {
	base := release.Base()
	d.Name, d.Namespace, d.Storage = release.Name, release.Namespace, release.Namespace
	d.Live = &Declaration{
		Owner: d.Owner, Name: d.Name, Namespace: d.Namespace, Storage: d.Storage, Chart: base.Chart, Version: base.Version.String(), VersionAt: d.VersionAt,
		values:   func(context.Context) (Values, error) { return Values{Merged: base.Values}, nil },
		progress: func(version.Version) Progress { return Progress{} },
	}
}

func (b *build) builtObjects() (all []unstructured.Unstructured) {
	for _, id := range sortedIDs(b.made) {
		all = append(all, b.made[id].objects...)
	}
	return all
}

// unbuiltCilium looks in what the operator gave, and in the files that no owner takes, such as one of Talos's extraManifests.
func (b *build) unbuiltCilium() diff.Objects {
	var read documents
	for _, name := range slices.Sorted(maps.Keys(b.unbuilt)) {
		if bytes.Contains(b.unbuilt[name], []byte("name: cilium-config")) {
			_ = read.addText(name, b.unbuilt[name]) // A chart's template is no rendered object.
		}
	}
	return ciliumAmong(slices.Concat(read.objects, b.loose.objects, b.given.objects))
}

func ciliumAmong(objects []unstructured.Unstructured) diff.Objects {
	found := diff.Objects{}
	for _, object := range objects {
		if id := diff.Of(&object); id.Kind == "DaemonSet" && id.Name == cilium || id.Kind == "ConfigMap" && id.Name == "cilium-config" {
			found[id] = &object
		}
	}
	return found
}
