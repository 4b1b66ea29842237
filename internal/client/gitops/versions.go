package gitops

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Pin is a version of Talos or Kubernetes that a file asks for.
type Pin struct {
	Component cluster.Component
	// Version is as it is written, and At says where.
	Version, At string
	// Cluster is empty where the file names none.
	Cluster string
}

// tuppr maps the kinds of that controller to what they upgrade, which is also the field that holds the version.
var tuppr = map[kind]cluster.Component{
	{name: "TalosUpgrade", group: "tuppr.home-operations.com"}:      cluster.Talos,
	{name: "KubernetesUpgrade", group: "tuppr.home-operations.com"}: cluster.Kubernetes,
}

func pinOf(object unstructured.Unstructured) (Pin, bool) {
	component, found := tuppr[kind{name: object.GetKind(), group: object.GroupVersionKind().Group}]
	written, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", string(component), "version")
	return Pin{Component: component, Version: fmt.Sprint(written), At: diff.Of(&object).String()}, found
}

// clusterFiles are talhelper's and topf's. Both have the same three keys.
var clusterFiles = []string{"talconfig.yaml", "talconfig.yml", "topf.yaml", "topf.yml"}

// variableFiles are where talhelper finds what fills in its file.
var variableFiles = []string{"talenv.yaml", "talenv.yml"}

func describesCluster(name string) bool {
	return slices.Contains(clusterFiles, path.Base(name)) || slices.Contains(variableFiles, path.Base(name))
}

// pins lists the versions in the objects, and in the files of talhelper and topf that the pull request touches.
func (b *build) pins(proposed []unstructured.Unstructured) (all []Pin, err error) {
	for _, object := range proposed {
		if pin, found := pinOf(object); found {
			all = append(all, pin)
		}
	}
	for _, name := range b.clusterFiles() {
		var file struct{ ClusterName, TalosVersion, KubernetesVersion string }
		variables := map[string]any{}
		err := readYAML(b.repository, name, &file)
		for _, beside := range variableFiles {
			if failure := readYAML(b.repository, path.Join(path.Dir(name), beside), &variables); !errors.Is(failure, fs.ErrNotExist) {
				err = cmp.Or(err, failure)
			}
		}
		if err != nil {
			return nil, err
		}
		fill := func(text string) string {
			return os.Expand(text, func(variable string) string { return fmt.Sprint(cmp.Or[any](variables[variable], "${"+variable+"}")) })
		}
		for component, written := range map[cluster.Component]string{cluster.Talos: file.TalosVersion, cluster.Kubernetes: file.KubernetesVersion} {
			if written != "" {
				all = append(all, Pin{Component: component, Version: fill(written), At: name, Cluster: fill(file.ClusterName)})
			}
		}
	}
	all = append(all, b.omniPins()...)
	slices.SortStableFunc(all, func(a, b Pin) int { return cmp.Compare(a.Component, b.Component) })
	return all, nil
}

func (f *Files) clusterFiles() (names []string) {
	for _, touched := range slices.Concat(f.named, f.changed) {
		folder := touched
		if describesCluster(touched) {
			folder = path.Dir(touched)
		}
		for _, base := range clusterFiles {
			if name := path.Join(folder, base); f.repository.Has(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func readYAML(repository *checkout.Checkout, name string, into any) error {
	text, err := repository.Read(name)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", name, chart.SyntaxError(err, text))
	}
	return nil
}

// omniCluster is the document of an Omni cluster template that holds the versions.
type omniCluster struct {
	APIVersion, Kind, Name string
	Talos, Kubernetes      struct{ Version string }
}

var clusterKind = regexp.MustCompile(`(?m)^kind: *Cluster\s*$`)

func omniTemplate(text []byte) (c omniCluster, found bool) {
	if !clusterKind.Match(text) {
		return c, false
	}
	var read documents
	_ = read.addText("", text) // A file that does not parse is no such template.
	for _, object := range read.objects {
		if object.GetKind() == "Cluster" && decode(object, &c) == nil && c.APIVersion == "" && c.Talos.Version != "" {
			return c, true
		}
	}
	return c, false
}

func (b *build) omniPins() (all []Pin) {
	for _, name := range slices.Sorted(maps.Keys(b.unbuilt)) {
		if c, found := omniTemplate(b.unbuilt[name]); found {
			all = append(all, Pin{cluster.Talos, c.Talos.Version, name, c.Name}, Pin{cluster.Kubernetes, c.Kubernetes.Version, name, c.Name})
		}
	}
	return all
}
