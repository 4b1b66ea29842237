package gitops

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/checkout"
)

// readLoose takes as they are the paths that no owner has read. Of Git's changes it does so only where the cluster
// knows nothing of the repository: otherwise they are not this cluster's.
func (b *build) readLoose(ctx context.Context) error {
	var names, manifests []string
	if len(b.changed) > 0 && !b.knowsRepository() {
		names, manifests = b.foldersOfChanges(ctx)
	}
	names = append(names, b.named...)
	slices.Sort(names)
	for _, name := range names {
		if b.repository.WasRead(name) || b.feeds(name) || b.forAnotherTool(name) {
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
		into := &b.given
		if b.repository.IsFolder(name) {
			into = &b.loose
		}
		if err := b.readInto(into, name, true); err != nil {
			return err
		}
	}
	for _, name := range manifests {
		if err := b.readManifest(name); err != nil {
			return err
		}
	}
	return nil
}

// forAnotherTool reports whether a file is Talos's, or that of a tool beside it, and so is no manifest.
func (b *build) forAnotherTool(name string) bool {
	return describesCluster(name) || isHelmfile(name) || forTalos(b.unbuilt[name]) && !declaresRelease.Match(b.unbuilt[name])
}

// readUnbuilt reads the files of the pull request that no owner has taken. One that is gone has no text.
func (b *build) readUnbuilt() error {
	names := slices.Clone(b.changed)
	for _, top := range b.named {
		below, err := b.repository.Below(top)
		if err != nil {
			return err
		}
		names = append(names, below...)
	}
	for _, name := range names {
		if (settingsFile.MatchString(name) || slices.Contains(b.named, name)) && !b.repository.WasRead(name) {
			b.unbuilt[name], _ = b.repository.Peek(name) // One that is too large, or a link that leads outside, is for no tool here.
		}
	}
	return nil
}

// settingsFile matches the names of YAML files, and of the templates that make them.
var settingsFile = regexp.MustCompile(`(?i)\.(ya?ml|json|patch|j2|jinja2?|tftpl|tmpl|tpl|gotmpl)$`)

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

// foldersOfChanges lists the kustomizations that take Git's changes, and the changed manifests that none takes.
func (b *build) foldersOfChanges(ctx context.Context) (folders, manifests []string) {
	takers := b.repository.Takers(ctx)
	for _, name := range b.changed {
		switch folder := b.folderOf(name); {
		case checkout.Within(name, ".github"):
		case slices.Contains(takers[name], folder) || folder != "." && checkout.IsYAML(name) && b.repository.Kustomized(folder):
			folders = append(folders, folder)
		case len(takers[name]) > 0:
			folders = append(folders, takers[name]...)
		case b.repository.Has(name) && (checkout.IsYAML(name) || path.Ext(name) == ".json"):
			manifests = append(manifests, name)
		}
	}
	return folders, manifests
}

var declaresRelease = regexp.MustCompile(`kind"?: *"?(HelmRelease|OCIRepository|Application)`)

// readManifest passes over a file that does not parse, unless it is about a release: most are for other tools.
func (b *build) readManifest(name string) error {
	text, err := b.repository.Peek(name)
	if err != nil || b.repository.WasRead(name) || !bytes.Contains(text, []byte("apiVersion")) {
		return err
	}
	if err := b.readInto(&b.loose, name, false); declaresRelease.Match(text) {
		return err
	}
	return nil
}
