package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
)

// maxFiles is several times what a large repository has. It stops a walk through a home folder.
const maxFiles = 10000

// Kustomization reads that of a folder, and gives nil if it has none.
func (read Reader) Kustomization(folder string) (*types.Kustomization, error) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		text, err := read(path.Join(folder, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		k := &types.Kustomization{}
		if err == nil {
			err = k.Unmarshal(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path.Join(folder, name), err)
		}
		k.FixKustomization()
		return k, nil
	}
	return nil, nil
}

// Kustomized reports whether a folder has a kustomization.
func (c *Checkout) Kustomized(folder string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return c.Has(path.Join(folder, name)) })
}

// Remote matches what kustomize would download or clone.
var Remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[\w.-]+@|github\.com[/:])`)

// Inputs lists the files and folders that a kustomization names, as it writes them, but for its resources and its charts.
func Inputs(k *types.Kustomization) []string {
	all := slices.Concat(k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Repositories still use the old field.
		all = append(all, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // As above.
		all = append(all, string(patch))
	}
	for _, replacement := range k.Replacements {
		all = append(all, replacement.Path)
	}
	var sources []types.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, source := range sources {
		for _, file := range slices.Concat(source.FileSources, source.EnvSources) {
			_, afterKey, _ := strings.Cut(file, "=")
			all = append(all, cmp.Or(afterKey, file))
		}
	}
	// Some of those fields also take a document in the place of a name.
	return slices.DeleteFunc(all, func(name string) bool { return name == "" || strings.ContainsAny(name, "\n{") })
}

// Listing is what an owner takes from a folder that has no kustomization: its YAML files and, if deep, those below it.
// There a folder with a kustomization stands for its files. A chart's templates are no YAML, and are passed over.
func (c *Checkout) Listing(folder string, deep bool) (names []string, err error) {
	seen := 0
	err = fs.WalkDir(c.tree(), folder, func(name string, entry fs.DirEntry, err error) error {
		if seen++; err != nil || seen > maxFiles {
			return cmp.Or(err, fmt.Errorf("%s has more than the limit of %d files: name a folder below it", c.Path(folder), maxFiles))
		}
		switch {
		case name == folder:
		case entry.IsDir() && (!deep || strings.HasPrefix(entry.Name(), ".") || c.Has(path.Join(name, "Chart.yaml"))):
			return fs.SkipDir
		case entry.IsDir() && c.Kustomized(name):
			names = append(names, name)
			return fs.SkipDir
		case !entry.IsDir() && IsYAML(name) && !strings.HasPrefix(entry.Name(), ".") && (c.ignored == nil || !c.ignored(name)):
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// Reach lists the files and folders on which the build of a folder may depend. It costs far less than the build.
func (c *Checkout) Reach(folder string) []string {
	if known, visited := c.reaches[folder]; visited {
		return known
	}
	all := []string{folder}
	c.reaches[folder] = all
	// What cannot be read is for the build to report.
	k, _ := Reader(c.Peek).Kustomization(folder)
	var names []string
	if k == nil {
		names, _ = c.Listing(folder, true)
	} else {
		names = takenBy(folder, k)
	}
	for _, name := range names {
		if target, inside := c.Name(c.Path(name)); inside && target != name {
			all, name = append(all, name), target
		}
		if c.IsFolder(name) && !Within(name, "..") {
			all = append(all, c.Reach(name)...)
		} else {
			all = append(all, name)
		}
	}
	all = slices.DeleteFunc(all, func(name string) bool { return name != folder && Within(name, folder) && !Within(name, "..") })
	slices.Sort(all)
	c.reaches[folder] = slices.Compact(all)
	return c.reaches[folder]
}

func takenBy(folder string, k *types.Kustomization) (names []string) {
	written := slices.Concat(k.Resources, Inputs(k))
	for _, chart := range k.HelmCharts {
		written = append(append(written, chart.ValuesFile), chart.AdditionalValuesFiles...)
	}
	for _, name := range written {
		names = append(names, path.Join(folder, name))
	}
	return names
}

// Takers maps each kustomization's file, and each file that it names, to its folder.
func (c *Checkout) Takers(ctx context.Context) map[string][]string {
	takers := map[string][]string{}
	for _, file := range c.Names(ctx) {
		if !slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file)) {
			continue
		}
		folder, names := path.Dir(file), []string{file}
		// What cannot be read is for the build to report.
		if k, _ := Reader(c.Peek).Kustomization(folder); k != nil {
			names = append(names, takenBy(folder, k)...)
		}
		for _, name := range names {
			takers[name] = append(takers[name], folder)
		}
	}
	return takers
}
