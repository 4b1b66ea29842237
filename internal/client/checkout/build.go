package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// Built is what a folder comes to.
type Built struct {
	// Documents are the objects, as YAML.
	Documents [][]byte
	// Remotes are the resources that were left out, as they are not in the repository.
	Remotes []string
	// Charts are the helmCharts that were left out.
	Charts []types.HelmChart
}

// Build runs kustomize on a folder. What its owner adds goes into the folder's own kustomization, as Flux puts it there.
func (c *Checkout) Build(folder string, added types.Kustomization) (*Built, error) {
	files := &confined{FileSystem: filesys.MakeFsOnDisk(), checkout: c, top: folder, added: added}
	// The file system confines the build. Kustomize's own limit, to a kustomization's folder, is one that Flux lifts.
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig()}
	objects, err := krusty.MakeKustomizer(options).Run(files, c.Path(folder))
	if err != nil && files.refusal == nil {
		files.refusal = errors.New(quotation.ReplaceAllString(strings.ReplaceAll(err.Error(), c.root+string(filepath.Separator), ""), ""))
	}
	if files.refusal != nil {
		return nil, fmt.Errorf("cannot build %s: %w", folder, files.refusal)
	}
	for _, object := range objects.Resources() {
		text, err := object.AsYAML()
		if err != nil {
			return nil, fmt.Errorf("cannot build %s: %s %s: %w", folder, object.GetKind(), object.GetName(), err)
		}
		files.Documents = append(files.Documents, text)
	}
	return &files.Built, nil
}

// quotation matches where kustomize's errors repeat a config or an object, which may be a Secret.
var quotation = regexp.MustCompile("(?s) with config: `.*`|\\{.*\\}|\n.*")

// confined is the repository as kustomize sees it during one build.
type confined struct {
	filesys.FileSystem
	Built
	checkout *Checkout
	top      string
	added    types.Kustomization
	// refusal is kept because kustomize takes any error for a file that is missing.
	refusal error
}

// builtinDownload matches the config of a built-in plugin that names an address, which kustomize would fetch.
var builtinDownload = regexp.MustCompile(`(?s)apiVersion\W+builtin.*https?://|https?://.*apiVersion\W+builtin`)

// ReadFile gives each kustomization under its first name, and without what hop does not run.
func (f *confined) ReadFile(file string) (text []byte, err error) {
	name, err := filepath.Rel(f.checkout.root, file)
	if err != nil {
		return nil, err
	}
	switch name = filepath.ToSlash(name); slices.Index(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
	case -1:
		// Kustomize tries each resource as a file first.
		if _, inside := f.checkout.Name(file); inside && f.checkout.IsFolder(name) {
			return nil, fs.ErrInvalid
		}
		text, err = f.checkout.Read(name)
	case 0:
		text, err = f.kustomization(path.Dir(name))
	default:
		return nil, fs.ErrNotExist
	}
	if err == nil && strings.Contains(string(text), "builtin") && builtinDownload.Match(commentLine.ReplaceAll(text, nil)) {
		err = fmt.Errorf("%s gives a plugin an address, and hop fetches nothing", name)
	}
	if err != nil {
		f.refusal = cmp.Or(f.refusal, err)
		return nil, err
	}
	return text, nil
}

var commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)

func (f *confined) kustomization(folder string) ([]byte, error) {
	k, err := Reader(f.checkout.Read).Kustomization(folder)
	switch {
	case err != nil:
	case k == nil && folder == f.top:
		k, err = f.generated()
	case k == nil:
		err = fmt.Errorf("%s is among a kustomization's resources, and has no kustomization.yaml", folder)
	}
	if err != nil {
		return nil, err
	}
	if folder == f.top {
		k.Namespace, k.NamePrefix, k.NameSuffix = cmp.Or(f.added.Namespace, k.Namespace), cmp.Or(f.added.NamePrefix, k.NamePrefix), cmp.Or(f.added.NameSuffix, k.NameSuffix)
		k.Patches, k.Components = append(k.Patches, f.added.Patches...), append(k.Components, f.added.Components...)
	}
	for i := range k.ConfigMapGenerator {
		withoutDownloads(&k.ConfigMapGenerator[i].KvPairSources)
	}
	if inputs := Inputs(k); slices.ContainsFunc(inputs, Remote.MatchString) {
		return nil, fmt.Errorf("%s needs %s, and hop fetches nothing: copy that into the repository", folder, inputs[slices.IndexFunc(inputs, Remote.MatchString)])
	}
	k.Resources = slices.DeleteFunc(k.Resources, func(name string) bool {
		if Remote.MatchString(name) {
			f.Remotes = append(f.Remotes, name)
		}
		return Remote.MatchString(name)
	})
	f.Charts, k.HelmCharts, k.HelmGlobals = append(f.Charts, k.HelmCharts...), nil, nil
	// Kustomize refuses an empty kustomization.
	k.BuildMetadata = []string{types.ManagedByLabelOption}
	return yaml.Marshal(k)
}

func (f *confined) generated() (*types.Kustomization, error) {
	k := &types.Kustomization{}
	names, err := f.checkout.Listing(f.top, true)
	for _, name := range names {
		k.Resources = append(k.Resources, "./"+strings.TrimPrefix(name, f.top+"/"))
	}
	return k, err
}

// NotFetched stands in a ConfigMap for the content of a file that is not in the repository. Most are dashboards.
const NotFetched = "not-fetched-by-hop"

func withoutDownloads(sources *types.KvPairSources) {
	sources.FileSources = slices.DeleteFunc(sources.FileSources, func(source string) bool {
		key, address, named := strings.Cut(source, "=")
		if !named {
			key, address = path.Base(source), source
		}
		if Remote.MatchString(address) {
			sources.LiteralSources = append(sources.LiteralSources, key+"="+NotFetched)
		}
		return Remote.MatchString(address)
	})
}
