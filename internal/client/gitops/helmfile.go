package gitops

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const helmfileManager cluster.Manager = "helmfile"

// helmfile holds the fields that hop reads of that tool's file.
type helmfile struct {
	Repositories []struct {
		Name, URL string
		OCI       bool
	}
	Releases []helmfileRelease
}

type helmfileRelease struct {
	Name, Namespace, Chart, Version string
	// Values are names of files, or tables.
	Values []json.RawMessage
	// hop follows none of these.
	Secrets, Set, SetString, ValuesTemplate, SetTemplate, Inherit, JSONPatches, StrategicMergePatches, Transformers json.RawMessage
}

func isHelmfile(name string) bool {
	return strings.HasPrefix(path.Base(name), "helmfile.y") || path.Base(path.Dir(name)) == "helmfile.d"
}

// helmfiles lists those of the repository, if the pull request has a file that one may read.
func (b *build) helmfiles(ctx context.Context) []string {
	if len(b.unbuilt) == 0 {
		return nil
	}
	names := slices.DeleteFunc(slices.AppendSeq(slices.Clone(b.Names(ctx)), maps.Keys(b.unbuilt)), func(name string) bool { return !isHelmfile(name) })
	slices.Sort(names)
	return slices.Compact(names)
}

// readHelmfile proposes what a helmfile says of the releases that have no other owner.
func (b *build) readHelmfile(r *Request, name string, releases []*chart.Release) {
	text, _ := b.repository.Peek(name) // A helmfile that is gone uninstalls nothing.
	var file helmfile
	plain := yaml.Unmarshal(text, &file) == nil && len(file.Releases) > 0
	for _, release := range releases {
		d := &Declaration{Owner: cluster.Claim{Manager: helmfileManager, Name: name}, Chart: release.Base().Chart, VersionAt: "the release's version in " + name}
		i := slices.IndexFunc(file.Releases, func(own helmfileRelease) bool {
			return own.Name == release.Name && cmp.Or(own.Namespace, release.Namespace) == release.Namespace
		})
		if plain && i >= 0 {
			if inputs, followed := file.declare(d, file.Releases[i], b.repository.Read); followed {
				if b.touch(inputs...) {
					d.replace(release)
					r.Proposals = append(r.Proposals, d)
				}
				continue
			}
		}
		// A template may read any file. One that is named after the release is taken to be for it.
		touched := b.touch(name) || slices.ContainsFunc(slices.Collect(maps.Keys(b.unbuilt)), func(other string) bool { return strings.Contains(other, release.Name) })
		if touched && (i >= 0 || !plain && bytes.Contains(text, []byte("name: "+release.Name))) && !r.proposes(release) {
			r.gap(d, "hop runs no helmfile, and reads only a release with plain values. Add a HelmRelease with its version and values to this command, with --file")
		}
	}
}

func (r *Request) proposes(release *chart.Release) bool {
	return slices.ContainsFunc(r.Proposals, func(d *Declaration) bool { return d.Name == release.Name && d.Namespace == release.Namespace })
}

// declare fills in a declaration, and lists the files that it comes from.
func (f helmfile) declare(d *Declaration, release helmfileRelease, read checkout.Reader) (inputs []string, followed bool) {
	d.Chart, d.Version, inputs = path.Base(release.Chart), release.Version, []string{d.Owner.Name}
	if strings.HasPrefix(release.Chart, "oci://") {
		d.Repository = release.Chart
	}
	for _, repository := range f.Repositories {
		if repository.Name == path.Dir(release.Chart) {
			if d.Repository = repository.URL; repository.OCI || !strings.Contains(d.Repository, "://") {
				d.Repository = "oci://" + strings.TrimPrefix(d.Repository, "oci://")
			}
		}
	}
	files := make([]string, len(release.Values))
	for i, entry := range release.Values {
		if json.Unmarshal(entry, &files[i]) == nil {
			files[i] = path.Join(path.Dir(d.Owner.Name), files[i])
			inputs = append(inputs, files[i])
		}
	}
	d.values = func(context.Context) (v Values, err error) {
		for i, entry := range release.Values {
			values, failure := chart.ParseValues(entry)
			if files[i] != "" {
				values, failure = readValues(read, files[i])
			}
			v.Merged, err = laid(v.Merged, values), cmp.Or(err, failure)
		}
		return v, err
	}
	written, _ := json.Marshal(release) // It was decoded from JSON.
	others := slices.Concat(release.Secrets, release.Set, release.SetString, release.ValuesTemplate, release.SetTemplate, release.Inherit,
		release.JSONPatches, release.StrategicMergePatches, release.Transformers)
	return inputs, len(others) == 0 && !helmfileTemplate.Match(written)
}

var helmfileTemplate = regexp.MustCompile(`\{\{|\.gotmpl"|"ref\+`)
