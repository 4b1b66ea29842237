package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// maxBases ends a cycle of kustomizations.
const maxBases = 20

// folder is that of a source in Git, and empty for any other.
func (s argoSource) folder() string {
	if s.chart() != "" || s.Path == "" {
		return ""
	}
	return path.Join(".", path.Join("/", s.Path))
}

// valuesFile gives the path in the repository of one of valueFiles. It is empty for a file inside a published chart.
func (s argoSource) valuesFile(written string) string {
	if _, rest, found := strings.Cut(written, "/"); found && (written[0] == '/' || written[0] == '$') {
		return path.Clean(rest)
	} else if s.folder() == "" || checkout.Remote.MatchString(written) {
		return ""
	}
	return path.Join(s.folder(), written)
}

// helmSecrets matches what that plugin has before the path of an encrypted values file.
var helmSecrets = regexp.MustCompile(`^secrets(\+[\w-]+)?://(.*\?)?`)

// unmerged lists the files of the repository that go into a source's values, and of which hop can only tell whether they change.
func (s argoSource) unmerged() (names []string) {
	for _, file := range s.Helm.ValueFiles {
		if helmSecrets.MatchString(file) {
			names = append(names, s.valuesFile(helmSecrets.ReplaceAllString(file, "")))
		}
	}
	for _, parameter := range s.Helm.FileParameters {
		names = append(names, s.valuesFile(parameter.Path))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (d *Declaration) hideUnmerged(source argoSource) {
	for _, name := range source.unmerged() {
		if source.read != nil {
			text, _ := source.read(name) // A file that appears or goes is a change as well.
			d.hide("the file "+name, text)
		}
	}
}

// recognize finds the addresses of this repository among those of Applications whose path is a root.
func (b *build) recognize(ctx context.Context) {
	for _, owner := range b.present.live {
		var app application
		if !applications.of(owner) || decode(owner, &app) != nil {
			continue
		}
		synced := app.synced()
		for i, source := range app.Spec.all() {
			revision := synced.Revision
			if i < len(synced.Revisions) {
				revision = synced.Revisions[i]
			}
			if source.folder() == "." && !b.own[source.RepoURL] {
				b.own[source.RepoURL] = b.repository.Holds(ctx, revision) || b.repository.ComesFrom(ctx, source.RepoURL)
			}
		}
	}
}

// folderIn is empty for a source that is not in this repository. Every repository has a root, so there the address tells.
func (b *build) folderIn(source argoSource) string {
	if folder := source.folder(); folder != "" && b.repository.IsFolder(folder) && (folder != "." || b.own[source.RepoURL]) {
		return folder
	}
	return ""
}

// inputsOf lists what an Application for this cluster takes from the repository.
func (b *build) inputsOf(owner unstructured.Unstructured) (paths []string) {
	var app application
	if b.repository == nil || !applications.of(owner) || decode(owner, &app) != nil || !b.present.isLocal(app) {
		return nil
	}
	for _, source := range app.Spec.all() {
		if folder := b.folderIn(source); folder != "" {
			paths = append(paths, b.repository.Reach(folder)...)
		}
		names := source.unmerged()
		for _, file := range source.Helm.ValueFiles {
			names = append(names, source.valuesFile(file))
		}
		for _, name := range names {
			if name != "" && b.repository.IsFolder(path.Dir(name)) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// feeds reports whether an Application's chart is made from a path that the operator named.
func (b *build) feeds(name string) bool {
	for _, owner := range b.owners {
		if slices.ContainsFunc(b.inputsOf(owner), func(input string) bool { return checkout.Within(name, input) || checkout.Within(input, name) }) {
			// A file beside the Application's own may still be one that it does not take.
			var read documents
			text, err := b.repository.Peek(name)
			return err != nil || read.addText(name, text) != nil || read.check() != nil
		}
	}
	return false
}

func (b *build) feedsAnApplication() bool {
	return slices.ContainsFunc(b.present.live, func(owner unstructured.Unstructured) bool { return b.touch(b.inputsOf(owner)...) })
}

// applicationsOf builds an Application that makes other Applications. It gives nil if that would bring nothing new.
func (b *build) applicationsOf(_ context.Context, owner unstructured.Unstructured) (*product, error) {
	app, live, now, err := bothOf[application](b, owner)
	if err != nil || !live.makesOwners() || !b.touch(b.inputsOf(owner)...) {
		return nil, err
	}
	from, err := json.Marshal(app.Spec.all())
	if before := b.made[diff.Of(&owner)]; err != nil || before != nil && before.from == string(from) {
		return nil, err
	}
	made := &product{from: string(from), parent: now}
	for _, source := range app.Spec.all() {
		switch folder := b.folderIn(source); {
		case folder == "":
		case b.repository.Has(path.Join(folder, "Chart.yaml")) || source.Plugin != nil:
			made.remotes = append(made.remotes, "the chart or plugin of "+folder)
		default:
			if err := b.readDirectory(made, folder, source.Directory); err != nil {
				return nil, err
			}
		}
	}
	for i := range made.objects {
		made.objects[i].SetNamespace(cmp.Or(made.objects[i].GetNamespace(), app.Spec.Destination.Namespace))
	}
	return made, nil
}

// readDirectory adds the files that Argo CD takes from a folder.
func (b *build) readDirectory(p *product, folder string, directory argoDirectory) error {
	if b.repository.Kustomized(folder) || directory.Include+directory.Exclude == "" {
		return b.readInto(p, folder, directory.Recurse)
	}
	// In Argo CD a pattern that does not compile matches nothing, and a star takes in slashes.
	matches := func(pattern, name string) bool {
		compiled, err := glob.Compile(pattern)
		return err == nil && compiled.Match(name)
	}
	names, err := b.repository.Below(folder)
	for _, name := range names {
		inside := strings.TrimPrefix(name, folder+"/")
		if checkout.IsYAML(name) && (directory.Recurse || path.Dir(name) == folder) && matches(cmp.Or(directory.Include, "*"), inside) && !matches(directory.Exclude, inside) {
			err = cmp.Or(err, b.readInto(p, name, false))
		}
	}
	return err
}

// fromGit declares an Application's charts with what the repository says of them.
func (a application) fromGit(owner cluster.Claim, sources argoSources, read checkout.Reader) (all []*Declaration, err error) {
	for _, source := range sources.all() {
		var found []*Declaration
		source.read = read
		if folder := source.folder(); source.chart() != "" {
			found = []*Declaration{a.declare(owner, source)}
		} else if folder != "" {
			found, err = a.fromFolder(owner, source, folder, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", owner, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (a application) fromFolder(owner cluster.Claim, source argoSource, folder string, depth int) (all []*Declaration, err error) {
	text, err := source.read(path.Join(folder, "Chart.yaml"))
	if err == nil && depth == 0 {
		return a.fromUmbrella(owner, source, text)
	}
	k, err := source.read.Kustomization(folder)
	if k == nil || depth > maxBases {
		return nil, err
	}
	for _, listed := range k.HelmCharts {
		d := a.declare(owner, argoSource{RepoURL: listed.Repo, Chart: listed.Name, TargetRevision: listed.Version})
		d.Name, d.Namespace = cmp.Or(listed.ReleaseName, "release-name"), cmp.Or(listed.Namespace, k.Namespace, d.Namespace)
		d.Kubernetes, d.APIs = listed.KubeVersion, listed.ApiVersions
		d.VersionAt = "the version under helmCharts in " + folder
		if !listed.IncludeCRDs {
			d.SkipsCRDs = "helmCharts does not set includeCRDs"
		}
		d.values = func(context.Context) (Values, error) { return inflated(source.read, folder, listed) }
		all = append(all, d)
	}
	for _, name := range slices.Concat(k.Resources, k.Components) {
		if checkout.Remote.MatchString(name) || checkout.IsYAML(name) {
			continue
		}
		below, err := a.fromFolder(owner, source, path.Join(folder, name), depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, below...)
	}
	// Kustomize alters what a chart renders in ways that hop does not follow.
	edits := []any{k.Patches, k.Images, k.Replacements, k.Namespace, k.NamePrefix, k.NameSuffix, k.Labels, k.Components, k.Transformers, source.Kustomize}
	for _, name := range checkout.Inputs(&types.Kustomization{Patches: k.Patches, Replacements: k.Replacements, Transformers: k.Transformers, PatchesStrategicMerge: k.PatchesStrategicMerge}) { //nolint:staticcheck // Repositories still use the old field.
		text, _ := source.read(path.Join(folder, name)) // A file that appears or goes is a change as well.
		edits = append(edits, text)
	}
	for _, d := range all {
		d.hide("what the kustomization of "+folder+" does to the chart's objects", edits)
	}
	return all, nil
}

// inflated merges the values of one of helmCharts as kustomize does.
func inflated(read checkout.Reader, folder string, listed types.HelmChart) (v Values, err error) {
	file := func(name string) cluster.Values {
		if name == "" {
			return nil
		}
		values, failure := readValues(read, path.Join(folder, name))
		err = cmp.Or(err, failure)
		return values
	}
	switch v.Merged = file(listed.ValuesFile); {
	case listed.ValuesMerge == "merge":
		v.Merged = laid(listed.ValuesInline, v.Merged)
	case listed.ValuesMerge == "replace" && len(listed.ValuesInline) > 0:
		v.Merged = listed.ValuesInline
	default:
		v.Merged = laid(v.Merged, listed.ValuesInline)
	}
	for _, name := range listed.AdditionalValuesFiles {
		v.Merged = laid(v.Merged, file(name))
	}
	return v, err
}

func readValues(read checkout.Reader, name string) (cluster.Values, error) {
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	values, err := chart.ParseValues(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return values, nil
}

// fromUmbrella declares the dependencies of a chart in the repository, each with its part of the values.
func (a application) fromUmbrella(owner cluster.Claim, source argoSource, text []byte) (all []*Declaration, err error) {
	file := path.Join(source.folder(), "Chart.yaml")
	var umbrella helmchart.Metadata
	if err := yaml.Unmarshal(text, &umbrella); err != nil {
		return nil, fmt.Errorf("%s: %w", file, chart.SyntaxError(err, text))
	}
	for _, dependency := range umbrella.Dependencies {
		if dependency == nil || !strings.Contains(dependency.Repository, "://") || strings.HasPrefix(dependency.Repository, "file:") {
			continue
		}
		published := source
		published.RepoURL, published.Chart, published.TargetRevision = dependency.Repository, dependency.Name, dependency.Version
		d := a.declare(owner, published)
		d.hideUnmerged(source)
		d.VersionAt = "the dependency's version in " + file
		d.hide("the dependency's alias, condition or imports in "+file, []any{dependency.Alias, dependency.Condition, dependency.Tags, dependency.ImportValues})
		d.values = func(context.Context) (Values, error) {
			defaults, err := readValues(source.read, path.Join(source.folder(), "values.yaml"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return Values{}, err
			}
			v, err := source.values()
			whole := laid(defaults, v.Merged)
			own, _ := whole[cmp.Or(dependency.Alias, dependency.Name)].(map[string]any)
			if v.Merged = laid(nil, own); whole["global"] != nil {
				v.Merged = laid(v.Merged, cluster.Values{"global": whole["global"]})
			}
			return v, err
		}
		all = append(all, d)
	}
	return all, nil
}

// proposalsInGit declares an Application's charts from the working tree, each beside what the synced commit has.
func (b *build) proposalsInGit(ctx context.Context, owner unstructured.Unstructured, gap func(*Declaration, string)) ([]*Declaration, error) {
	app, live, now, err := bothOf[application](b, owner)
	if err != nil {
		return nil, err
	}
	claim := cluster.Claim{Manager: cluster.ArgoApplication, Namespace: owner.GetNamespace(), Name: owner.GetName()}
	next, err := app.fromGit(claim, app.Spec.argoSources, b.repository.Read)
	if err != nil || now == nil {
		return next, err
	}
	read := b.applied(ctx, *now)
	if read == nil && len(b.inputsOf(*now)) > 0 {
		for _, d := range next {
			gap(d, "the clone lacks the commit that Argo CD last synced, so hop cannot tell what runs. Fetch the whole history (in GitHub Actions, fetch-depth: 0)")
		}
		return nil, nil
	} else if read == nil {
		return next, b.present.pair(owner, next)
	}
	running, err := live.fromGit(claim, live.synced(), read)
	for _, d := range running {
		d.Synced = d
	}
	pair(next, running)
	for _, d := range running {
		if !slices.ContainsFunc(next, func(other *Declaration) bool { return other.Live == d }) {
			gap(d, "the files no longer install chart "+d.Chart+", and pruning removes its objects. Put it back, or review its removal by hand")
		}
	}
	return next, err
}
