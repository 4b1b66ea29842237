package catalog

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Removals is what Kubernetes releases remove. Each date is the first minor without the thing.
type Removals struct {
	// UpTo is the newest minor that they are known for.
	UpTo             version.Line                        `yaml:"upTo"`
	Flags            map[cluster.Process]map[string]Flag `yaml:"flags"`
	FeatureGates     map[string]FeatureGate              `yaml:"featureGates"`
	AdmissionPlugins map[string]version.Line             `yaml:"admissionPlugins"`
	// APIVersions are those that --runtime-config may no longer name.
	APIVersions map[string]version.Line `yaml:"apiVersions"`
	// APIs dates kinds, by API version and kind, over the dates in k8s.io/api.
	APIs map[string]map[string]version.Line `yaml:"apis"`
}

// Flag is a deprecated command-line flag.
type Flag struct {
	// Removed is zero while no release has removed it.
	Removed version.Line `yaml:"removed"`
	Instead string       `yaml:"instead"`
	// SetByTalos marks a flag that Talos passes only to versions that take it, so that it counts only in extraArgs.
	SetByTalos bool `yaml:"setByTalos"`
}

// FeatureGate says from when a gate is fixed at one value, and from when it is unknown. Any of them may be zero.
type FeatureGate struct {
	LockedOn  version.Line `yaml:"lockedOn"`
	LockedOff version.Line `yaml:"lockedOff"`
	Removed   version.Line `yaml:"removed"`
	// OnSince is the first minor in which it is on by default. It is given for the gates that need or are needed.
	OnSince version.Line `yaml:"onSince"`
	// Needs lists the gates without which a component does not start with this one, by the first minor that insists.
	Needs map[version.Line][]string `yaml:"needs"`
	// API is the API version that must be served while it is on, by the first minor that wants that one.
	API map[version.Line]string `yaml:"api"`
}

// APIAt is the API version that a gate needs in a minor, if any, and since when.
func (g FeatureGate) APIAt(line version.Line) (since version.Line, apiVersion string) {
	for first, wanted := range g.API {
		if since.Less(first) && !line.Less(first) {
			since, apiVersion = first, wanted
		}
	}
	return since, apiVersion
}

// API is one kind in an API version that has an end.
type API struct {
	schema.GroupVersionKind
	// Deprecated is zero for one that was never meant to last.
	Deprecated, Removed version.Line
	// Replacement is the API version to move to, where upstream names one.
	Replacement string
}

// GoneAPIs lists the kinds that one minor serves and a later one does not.
func (r Removals) GoneAPIs(from, to version.Line) []API {
	all := maps.Clone(markedAPIs())
	for apiVersion, kinds := range r.APIs {
		for kind := range kinds {
			gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
			all[gvk], _ = r.api(gvk)
		}
	}
	maps.DeleteFunc(all, func(_ schema.GroupVersionKind, api API) bool { return !from.Less(api.Removed) || to.Less(api.Removed) })
	return slices.SortedFunc(maps.Values(all), func(a, b API) int { return cmp.Compare(a.String(), b.String()) })
}

// Deprecated reports whether an API server of the given minor may count a request for the kind as deprecated.
func (r Removals) Deprecated(kind schema.GroupVersionKind, at version.Line) bool {
	api, ends := r.api(kind)
	return ends && !at.Less(api.Deprecated)
}

func (r Removals) api(kind schema.GroupVersionKind) (API, bool) {
	api, marked := markedAPIs()[kind]
	removed, listed := r.APIs[kind.GroupVersion().String()][kind.Kind]
	if listed {
		api.GroupVersionKind, api.Removed = kind, removed
	}
	return api, marked || listed
}

// lifecycle is what upstream generates on each type of a pre-release API. The API server goes by the same methods.
type lifecycle interface {
	APILifecycleDeprecated() (major, minor int)
	APILifecycleRemoved() (major, minor int)
}

var markedAPIs = sync.OnceValue(func() map[schema.GroupVersionKind]API {
	apis := map[schema.GroupVersionKind]API{}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		marked, ok := reflect.New(goType).Interface().(lifecycle)
		if !ok || strings.HasSuffix(kind.Kind, "List") {
			continue
		}
		api := API{GroupVersionKind: kind}
		api.Deprecated.Major, api.Deprecated.Minor = marked.APILifecycleDeprecated()
		api.Removed.Major, api.Removed.Minor = marked.APILifecycleRemoved()
		if replaced, ok := marked.(interface {
			APILifecycleReplacement() schema.GroupVersionKind
		}); ok {
			api.Replacement = replaced.APILifecycleReplacement().GroupVersion().String()
		}
		apis[kind] = api
	}
	return apis
})
