package gitops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// maxRounds is more than the depth of any tree of owners. It ends those that change each other for ever.
const maxRounds = 20

// build works out what a cluster's owners would make of a pull request. It starts from the Kustomizations and
// Applications of the cluster, so that another cluster's folders in the same repository stay out.
type build struct {
	*Files
	present objects
	// owners are the Kustomizations and Applications as they are to be.
	owners map[diff.ID]unstructured.Unstructured
	// made holds what each has built, for those that the pull request reaches.
	made map[diff.ID]*product
	// given are the single files and pipes that no owner takes, and loose the folders.
	given, loose product
	// secrets are the texts that were substituted from a Secret.
	secrets []string
	// holders finds what owners have built, for those that take variables from it.
	holders map[diff.ID]*unstructured.Unstructured
	// variables keeps those that were read from the cluster.
	variables map[diff.ID]*unstructured.Unstructured
	// unbuilt holds the text of the pull request's files that no owner takes.
	unbuilt map[string][]byte
	// own holds the addresses by which Applications know this repository.
	own map[string]bool
	// reseals holds the answers of resealed, by checksum.
	reseals map[string]bool
}

// product is what was built from one folder.
type product struct {
	documents
	// from sums up all but the files that went into it, and tells when it must be built again.
	from string
	// parent is the Application that made it, as the cluster has that.
	parent  *unstructured.Unstructured
	remotes []string
	charts  []types.HelmChart
	// sealed names the sources of variables whose new content hop cannot read.
	sealed []string
}

func (f *Files) build(ctx context.Context, present objects) (*build, error) {
	b := &build{
		Files: f, present: present, owners: map[diff.ID]unstructured.Unstructured{}, made: map[diff.ID]*product{},
		given: product{documents: documents{slices.Clone(f.objects), f.others}}, variables: map[diff.ID]*unstructured.Unstructured{},
		holders: map[diff.ID]*unstructured.Unstructured{}, unbuilt: map[string][]byte{}, own: map[string]bool{}, reseals: map[string]bool{},
	}
	b.adopt(present.live)
	if f.repository != nil {
		b.recognize(ctx)
		if err := b.settle(ctx); err != nil {
			return nil, err
		}
		if err := cmp.Or(b.readUnbuilt(), b.readLoose(ctx)); err != nil {
			return nil, err
		}
		if err := b.settle(ctx); err != nil {
			return nil, err
		}
	}
	return b, cmp.Or(b.complete(ctx, b.given.objects), b.complete(ctx, b.loose.objects))
}

// nothingFound fails where the operator has named files that have no part in any release.
func (b *build) nothingFound() error {
	if len(b.typed) == 0 || len(b.made)+len(b.changed)+len(b.clusterFiles()) > 0 || b.feedsAnApplication() {
		return nil
	}
	found := documents{slices.Concat(b.given.objects, b.loose.objects), b.given.others + b.loose.others}
	if err := found.check(); err != nil {
		return fmt.Errorf("%s: %w", spelling.Some(b.typed, 3, ", "), err)
	}
	return nil
}

func (b *build) adopt(objects []unstructured.Unstructured) {
	for _, object := range objects {
		if !kustomizations.of(object) && !applications.of(object) {
			continue
		}
		// A name that fits several is refused, or left alone, where the objects are paired.
		if placed, err := b.present.placed(object); err == nil {
			b.owners[diff.Of(&placed)] = placed
		}
	}
}

// settle builds until nothing changes: one owner's product may be another owner, or its variables.
func (b *build) settle(ctx context.Context) error {
	for range maxRounds {
		b.adopt(b.loose.objects)
		b.adopt(b.given.objects)
		changed := false
		for _, id := range sortedIDs(b.owners) {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			run := b.kustomize
			if applications.of(b.owners[id]) {
				run = b.applicationsOf
			}
			made, err := run(ctx, b.owners[id])
			if err != nil {
				return fmt.Errorf("%s: %w", id, err)
			} else if made != nil {
				b.made[id], changed = made, true
				b.adopt(made.objects)
				for _, object := range made.objects {
					b.holders[diff.Of(&object)] = &object
				}
			}
		}
		if !changed {
			return nil
		}
	}
	return fmt.Errorf("the Kustomizations or Applications still change each other after %d builds", maxRounds)
}

// bothOf decodes an owner as it is to be, and as the cluster has it. There it may be missing, and is then zero.
func bothOf[T any](b *build, owner unstructured.Unstructured) (next, live T, now *unstructured.Unstructured, err error) {
	if now, err = twin(b.present.live, owner), decode(owner, &next); now != nil && err == nil {
		err = decode(*now, &live)
	}
	return next, live, now, err
}

func sortedIDs[T any](of map[diff.ID]T) []diff.ID {
	return slices.SortedFunc(maps.Keys(of), func(a, b diff.ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// readInto adds a file, or what a folder comes to by itself.
func (b *build) readInto(p *product, name string, deep bool) error {
	switch {
	case b.forAnotherTool(name):
		return nil
	case !b.repository.IsFolder(name):
		text, err := b.repository.Read(name)
		if err != nil {
			return err
		}
		return p.addText(name, text)
	case b.repository.Kustomized(name):
		built, err := b.repository.Build(name, types.Kustomization{})
		if err != nil {
			return err
		}
		return p.take(name, built)
	}
	names, err := b.repository.Listing(name, deep)
	for _, name := range names {
		err = cmp.Or(err, b.readInto(p, name, deep))
	}
	return err
}

func (p *product) take(folder string, built *checkout.Built) error {
	p.remotes, p.charts = append(p.remotes, built.Remotes...), append(p.charts, built.Charts...)
	for _, text := range built.Documents {
		if err := p.addText(folder, text); err != nil {
			return err
		}
	}
	return nil
}

// proposed lists all the objects. One that the operator has given by itself stands in for what an owner builds, and
// that stands in for what was found in a folder.
func (b *build) proposed() []unstructured.Unstructured {
	all, taken := slices.Clone(b.given.objects), map[diff.ID]bool{}
	for _, object := range all {
		taken[diff.Of(&object)] = true
	}
	built := map[diff.ID]bool{}
	for _, id := range sortedIDs(b.made) {
		for _, object := range b.made[id].objects {
			own := diff.Of(&object)
			anywhere := own
			if anywhere.Namespace = ""; !taken[own] && !taken[anywhere] && !built[own] {
				all = append(all, object)
			}
			built[own], built[anywhere] = true, true
		}
	}
	return append(all, slices.DeleteFunc(slices.Clone(b.loose.objects), func(object unstructured.Unstructured) bool { return built[diff.Of(&object)] })...)
}
