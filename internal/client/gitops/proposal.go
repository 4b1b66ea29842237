package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Request is what a pull request would have a cluster's owners do.
type Request struct {
	Proposals []*Declaration
	// Gaps are the changes that hop cannot judge.
	Gaps         []Gap
	Pins         []Pin
	MachineFiles []MachineFile
	// RenderedCilium holds Cilium's agent and config, where the files have them as plain manifests.
	RenderedCilium diff.Objects
	// Secrets are the texts that were substituted from a Secret.
	Secrets []string
}

// Gap is a change to a release that hop could not read.
type Gap struct {
	Chart string
	// Why is one or more sentences: what hop lacks, and what to do.
	Why string
}

func (r *Request) gap(d *Declaration, why string) {
	name := d.Chart
	if d.Live != nil {
		name = cmp.Or(name, d.Live.Chart)
	}
	r.Gaps = append(r.Gaps, Gap{Chart: name, Why: fmt.Sprintf("%s: %s.", d.Owner, why)})
}

// Request builds the files as their owners would, and pairs each release that they reach with the cluster's.
func (f *Files) Request(ctx context.Context, client *kube.Client) (*Request, error) {
	present, err := readObjects(ctx, client, kustomizations, applicationSets, gitRepositories)
	if err != nil {
		return nil, err
	}
	b, err := f.build(ctx, present)
	if err != nil {
		return nil, err
	}
	r := &Request{Secrets: b.secrets, MachineFiles: b.machineFiles(ctx)}
	future := present
	future.proposed = b.proposed()
	if r.Pins, err = b.pins(future.proposed); err != nil {
		return nil, err
	}
	declaring, inFiles, err := b.declaring(future.proposed)
	if err != nil {
		return nil, err
	}
	for i, object := range declaring {
		var declared []*Declaration
		inputs := b.inputsOf(object)
		if len(inputs) > 0 && (i < inFiles || b.touch(inputs...)) {
			declared, err = b.proposalsInGit(ctx, object, r.gap)
		} else if declared, err = future.declare(object); err == nil {
			declared = slices.DeleteFunc(declared, func(d *Declaration) bool { return i >= inFiles && len(d.proposed) == 0 })
			err = present.pair(object, declared)
		}
		if err != nil {
			return nil, err
		}
		for _, d := range declared {
			d.proposed = append(d.proposed, &object)
		}
		r.Proposals = append(r.Proposals, declared...)
	}
	if err := cmp.Or(b.findDisplaced(r, declaring[:inFiles], future.proposed), b.findUnowned(ctx, r)); err != nil {
		return nil, err
	}
	for _, d := range r.Proposals {
		b.findUnread(ctx, r, d)
	}
	if len(r.Proposals)+len(r.Gaps)+len(r.Pins)+len(r.MachineFiles)+len(r.RenderedCilium) > 0 {
		return r, nil
	}
	return r, b.nothingFound()
}

// declaring lists the HelmReleases and Applications: first those in the files, and then the cluster's others.
func (b *build) declaring(proposed []unstructured.Unstructured) (all []unstructured.Unstructured, inFiles int, err error) {
	seen := map[diff.ID]bool{}
	for _, object := range proposed {
		if helmReleases.of(object) || applications.of(object) {
			if object, err = b.present.placed(object); err != nil {
				return nil, 0, err
			} else if seen[diff.Of(&object)] {
				return nil, 0, fmt.Errorf("%s is there twice; if one patches the other, name the folder of their kustomization", diff.Of(&object))
			}
			all, seen[diff.Of(&object)] = append(all, object), true
		}
	}
	inFiles = len(all)
	for _, object := range b.present.live {
		if (helmReleases.of(object) || applications.of(object)) && !seen[diff.Of(&object)] {
			all = append(all, object)
		}
	}
	return all, inFiles, nil
}

// findUnread names what changes for a release beyond its version and the values that hop can read.
func (b *build) findUnread(ctx context.Context, r *Request, d *Declaration) {
	if d.Live == nil {
		return
	}
	decrypted := "Add that in clear to this command, as in `sops -d FILE | hop check ... --file -`"
	if b.base == "" {
		decrypted += ". If it has not changed, --changed-since tells hop so"
	}
	for _, object := range d.proposed {
		if sources, marked := object.Object[unreadVariables]; marked {
			r.gap(d, fmt.Sprintf("hop cannot read the variables of %s. %s", sources, decrypted))
		} else if b.resealed(ctx, object) {
			r.gap(d, fmt.Sprintf("%s is encrypted, and may have changed. %s", diff.Of(object), decrypted))
		}
	}
	both := map[string]string{}
	maps.Copy(both, d.hidden)
	maps.Copy(both, d.Live.hidden)
	for _, what := range slices.Sorted(maps.Keys(both)) {
		if d.hidden[what] != d.Live.hidden[what] {
			r.gap(d, "hop cannot judge a change to "+what+". Review that by hand, in a pull request of its own")
		}
	}
	// A new version that is only a digest, or a range, is answered where the version is.
	if d.Digest != "" && d.Live.Digest != "" && (d.Digest == d.Live.Digest) != (tag(d.Version) == tag(d.Live.Version)) {
		r.gap(d, "the digest overrules the tag, and only one of the two changes. Change both, or drop the digest")
	}
	if d.Repository != "" && d.Live.Repository != "" && strings.TrimRight(d.Repository, "/") != strings.TrimRight(d.Live.Repository, "/") {
		d.moved = true
	}
}

func tag(version string) string {
	before, _, _ := strings.Cut(version, "@")
	// A tag cannot hold a plus sign, so Helm writes an underscore.
	return strings.ReplaceAll(before, "_", "+")
}

// findDisplaced looks for the releases that the files take away, give to another owner, or reach where hop cannot follow.
func (b *build) findDisplaced(r *Request, inFiles, proposed []unstructured.Unstructured) error {
	for _, object := range b.present.live {
		running, err := b.present.declare(object)
		if err != nil {
			return err
		} else if len(running) == 0 {
			continue
		}
		kept, made := twin(inFiles, object) != nil, b.made[b.ownerOf(object)]
		for _, now := range running {
			replaced := false
			for _, d := range r.Proposals {
				// A cluster has room for one Cilium.
				if d.Live == nil && d.Chart == now.Chart && (d.Chart == "cilium" || made != nil && !kept || d.Name == now.Name && d.Namespace == now.Namespace) {
					d.Live, replaced = now, true
				}
			}
			switch {
			case replaced:
				r.gap(now, "the files give its chart to another owner, and removing this one may uninstall the release. Keep its name and its namespace")
			case kept:
			case made != nil && len(made.remotes) > 0:
				r.gap(now, fmt.Sprintf("it may come from %s, which hop does not build. Give hop the rendered objects with --file", spelling.Some(made.remotes, 3, ", ")))
			case made != nil:
				r.gap(now, fmt.Sprintf("%s would no longer make it, and pruning it uninstalls the release. Put it back, or review its removal by hand", b.ownerOf(object)))
			case b.losesOwner(object, proposed):
				r.gap(now, fmt.Sprintf("%s, which makes it, would be removed or lose its folder. Put that back, or review the removal by hand", b.ownerOf(object)))
			case b.regenerated(object, proposed):
				r.gap(now, "its ApplicationSet changes, and hop does not generate Applications. Give hop the result: `argocd appset generate FILE -o yaml | hop check --file -`")
			}
		}
	}
	for _, listed := range b.loose.charts {
		r.Gaps = append(r.Gaps, Gap{Chart: listed.Name, Why: fmt.Sprintf(
			"Chart %s is under helmCharts in a folder that no Application of this cluster builds. Judge its version alone: `hop check --addon %[1]s=%s`.", listed.Name, listed.Version)})
	}
	return nil
}

// ownerOf names the Kustomization or the Application that has applied an object. It is zero if there is none.
func (b *build) ownerOf(object unstructured.Unstructured) diff.ID {
	if id := builtBy(object.GetLabels()); id.Name != "" {
		return id
	}
	for id, made := range b.made {
		if made.parent != nil && tracks(*made.parent, diff.Objects{diff.Of(&object): &object}) {
			return id
		}
	}
	return diff.ID{}
}

// losesOwner reports whether a Kustomization above an object is pruned by its own, or is left without its folder.
func (b *build) losesOwner(object unstructured.Unstructured, proposed []unstructured.Unstructured) bool {
	for range maxRounds {
		id := builtBy(object.GetLabels())
		owner := named(b.present.live, kustomizations, id.Namespace, id.Name)
		if owner == nil || b.repository == nil {
			return false
		}
		written, _, _ := unstructured.NestedString(b.owners[id].Object, "spec", "path")
		if folder, found := b.repository.Locate(written); !found && b.touch(folder) && len(b.changed) > 0 {
			return true
		} else if above := builtBy(owner.GetLabels()); above != id && b.made[above] != nil {
			return len(b.made[above].remotes) == 0 && twin(proposed, *owner) == nil
		}
		object = *owner
	}
	return false
}

// regenerated reports whether the files change the ApplicationSet that made an Application.
func (b *build) regenerated(object unstructured.Unstructured, proposed []unstructured.Unstructured) bool {
	for _, reference := range object.GetOwnerReferences() {
		next, now := named(proposed, applicationSets, object.GetNamespace(), reference.Name), named(b.present.live, applicationSets, object.GetNamespace(), reference.Name)
		if next != nil && (now == nil || !reflect.DeepEqual(next.Object["spec"], now.Object["spec"])) {
			return true
		}
	}
	return false
}

// hide records something that decides the release, and of which hop can only tell whether it changes.
func (d *Declaration) hide(what string, content any) {
	if d.hidden == nil {
		d.hidden = map[string]string{}
	}
	text, _ := json.Marshal(content) // It was all decoded from JSON.
	d.hidden[what] = string(text)
}

// Unchanged reports whether a proposal tells its owner what that has been told already, as far as hop can see.
func (d *Declaration) Unchanged(ctx context.Context) (same bool, next Values, err error) {
	next, now, err := d.valuesBesideLive(ctx)
	gist := func(e *Declaration) [7]string {
		return [7]string{e.Name, e.Namespace, e.Storage, cmp.Or(e.Chart, d.Live.Chart), e.Version, e.Kubernetes, strings.Join(e.APIs, " ")}
	}
	return gist(d) == gist(d.Live) && !d.moved && next.Merged.Equal(now.Merged), next, err
}

func twin(among []unstructured.Unstructured, of unstructured.Unstructured) *unstructured.Unstructured {
	return named(among, kind{name: of.GetKind(), group: of.GroupVersionKind().Group}, of.GetNamespace(), of.GetName())
}

// placed gives an object without a namespace that of its namesake in the cluster.
func (o objects) placed(object unstructured.Unstructured) (unstructured.Unstructured, error) {
	if object.GetNamespace() != "" {
		return object, nil
	}
	var namespaces []string
	for _, live := range o.live {
		if live.GetKind() == object.GetKind() && live.GetName() == object.GetName() {
			namespaces = append(namespaces, live.GetNamespace())
		}
	}
	if len(namespaces) > 1 {
		return object, fmt.Errorf("%s names no namespace, and the cluster has one in each of %s; pass what `kubectl kustomize` makes of it",
			diff.Of(&object), strings.Join(namespaces, ", "))
	} else if len(namespaces) == 1 {
		object = *object.DeepCopy()
		object.SetNamespace(namespaces[0])
	}
	return object, nil
}

// pair sets what the cluster has in the place of each of an object's declarations.
func (o objects) pair(object unstructured.Unstructured, declared []*Declaration) error {
	live := twin(o.live, object)
	if live == nil || len(declared) == 0 {
		return nil
	}
	present, err := o.declare(*live)
	pair(declared, present)
	return err
}

// pair goes by the chart, and by the release's name where one chart is there twice.
func pair(declared, present []*Declaration) {
	for _, d := range declared {
		for _, other := range present {
			if other.Chart == d.Chart && (d.Live == nil || other.Name == d.Name) || len(present) == 1 && len(declared) == 1 {
				d.Live = other
			}
		}
	}
}
