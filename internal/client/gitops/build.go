package gitops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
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
	// loose is what was named, and no owner builds.
	loose product
	// secrets are the texts that were substituted from a Secret.
	secrets []string
	// holders finds what owners have built, for those that take variables from it.
	holders map[diff.ID]*unstructured.Unstructured
	// variables keeps those that were read from the cluster.
	variables map[diff.ID]*unstructured.Unstructured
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
		loose: product{documents: documents{slices.Clone(f.objects), f.others}}, variables: map[diff.ID]*unstructured.Unstructured{},
		holders: map[diff.ID]*unstructured.Unstructured{},
	}
	b.adopt(present.live)
	if f.repository != nil {
		if err := b.settle(ctx); err != nil {
			return nil, err
		}
		if err := b.readLoose(); err != nil {
			return nil, err
		}
		if err := b.settle(ctx); err != nil {
			return nil, err
		}
	}
	if len(b.made)+len(b.loose.charts)+len(f.clusterFiles()) == 0 && len(f.given) > 0 && len(f.changed) == 0 && !b.feedsAnApplication() {
		if err := b.loose.check(); err != nil {
			return nil, fmt.Errorf("%s: %w", spelling.Some(f.given, 3, ", "), err)
		}
	}
	return b, b.completeLoose(ctx)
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

func sortedIDs[T any](of map[diff.ID]T) []diff.ID {
	return slices.SortedFunc(maps.Keys(of), func(a, b diff.ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// readLoose takes as they are the paths that no owner has read. Of Git's changes it does so only where the cluster
// knows nothing of the repository: otherwise they are not this cluster's.
func (b *build) readLoose() error {
	names := slices.Clone(b.named)
	if !b.knowsRepository() {
		for _, name := range b.changed {
			if folder := b.folderOf(name); checkout.IsYAML(name) && folder != "." && path.Dir(folder) != ".github" && b.repository.IsFolder(folder) {
				names = append(names, folder)
			}
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if b.repository.WasRead(name) || b.feeds(name) || describesCluster(name) {
			continue
		}
		if !b.repository.IsFolder(name) && b.repository.Kustomized(b.folderOf(name)) {
			// A values file or a patch means something only in its folder's build.
			with := b.loose
			if err := b.readInto(&with, b.folderOf(name), true); err != nil {
				return err
			} else if b.repository.WasRead(name) || len(with.charts) > len(b.loose.charts) {
				b.loose = with
				continue
			}
		}
		if err := b.readInto(&b.loose, name, true); err != nil {
			return err
		}
	}
	return nil
}

// folderOf is the nearest folder above a file that has a kustomization, or else the file's own.
func (b *build) folderOf(name string) string {
	for folder := path.Dir(name); ; folder = path.Dir(folder) {
		if b.repository.Kustomized(folder) {
			return folder
		} else if folder == "." {
			return path.Dir(name)
		}
	}
}

func (b *build) knowsRepository() bool {
	return slices.ContainsFunc(b.present.live, func(owner unstructured.Unstructured) bool {
		if kustomizations.of(owner) {
			var k kustomization
			return decode(owner, &k) == nil && b.folder(k) != ""
		}
		return len(b.inputsOf(owner)) > 0
	})
}

// readInto adds a file, or what a folder comes to by itself.
func (b *build) readInto(p *product, name string, deep bool) error {
	switch {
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

// proposed lists all the objects. What an owner builds stands in for the same file as it was read by itself.
func (b *build) proposed() (all []unstructured.Unstructured) {
	built := map[diff.ID]bool{}
	for _, id := range sortedIDs(b.made) {
		for _, object := range b.made[id].objects {
			if own := diff.Of(&object); !built[own] {
				all, built[own] = append(all, object), true
				own.Namespace = ""
				built[own] = true
			}
		}
	}
	for _, object := range b.loose.objects {
		if !built[diff.Of(&object)] {
			all = append(all, object)
		} else if slices.ContainsFunc(b.objects, func(piped unstructured.Unstructured) bool { return diff.Of(&piped) == diff.Of(&object) }) {
			// Both were asked for, and the pairing refuses an object that is there twice.
			all = append(all, object)
		}
	}
	return all
}
