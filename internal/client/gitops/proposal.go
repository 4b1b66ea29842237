package gitops

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// maxFiles is several times what a large repository has. It stops a walk through a home folder.
const maxFiles = 10000

// Files are the Kubernetes objects of a pull request.
type Files struct {
	objects []unstructured.Unstructured
	// others counts the documents that are no such objects.
	others int
}

// Read adds a file, or the YAML files below a folder. The templates of a chart are no YAML, and are passed over.
func (f *Files) Read(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return f.readFile(root)
	}
	seen := 0
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if seen++; err != nil || seen > maxFiles {
			return cmp.Or(err, fmt.Errorf("%s has more than the limit of %d files: name a folder below it", root, maxFiles))
		}
		full := filepath.Join(root, name)
		_, noChart := os.Stat(filepath.Join(full, "Chart.yaml"))
		switch {
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || noChart == nil):
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name))):
			return nil
		}
		return f.readFile(full)
	})
}

func (f *Files) readFile(name string) error {
	text, err := userfile.Read(name)
	if err != nil {
		return err
	}
	return f.addText(name, text)
}

// ReadStream adds what a pipe gives.
func (f *Files) ReadStream(name string, from io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(from, userfile.MaxSize+1))
	if err == nil {
		text, err = userfile.Clean(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return f.addText(name, text)
}

func (f *Files) addText(name string, text []byte) error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var content any
		if err == nil {
			err = utilyaml.Unmarshal(document, &content)
		}
		if err != nil {
			return fmt.Errorf("%s, document %d: %w", name, n, chart.SyntaxError(err, document))
		}
		f.add(content)
	}
}

func (f *Files) add(content any) {
	fields, _ := content.(map[string]any)
	object := unstructured.Unstructured{Object: fields}
	switch items, isList := fields["items"].([]any); {
	case content == nil:
	case object.GetKind() == "":
		f.others++
	case isList:
		for _, item := range items {
			f.add(item)
		}
	default:
		if strings.Contains(object.GetNamespace(), "${") {
			object.SetNamespace("")
		}
		f.objects = append(f.objects, object)
	}
}

// Check fails unless a document is of a kind that sets a chart's version.
func (f *Files) Check() error {
	count := map[string]int{}
	for _, object := range f.objects {
		if helmReleases.of(object) || ociRepositories.of(object) || applications.of(object) {
			return nil
		}
		count[strings.TrimSpace(object.GetKind()+" "+object.GetAPIVersion())]++
	}
	var found []string
	for _, name := range slices.Sorted(maps.Keys(count)) {
		kind, apiVersion, _ := strings.Cut(name, " ")
		found = append(found, fmt.Sprintf("%d %s (%s)", count[name], kind, cmp.Or(apiVersion, "no apiVersion")))
	}
	if f.others > 0 {
		found = append(found, fmt.Sprintf("%d without a kind", f.others))
	}
	return fmt.Errorf("there is no HelmRelease, OCIRepository or Application among the documents; found: %s", cmp.Or(spelling.Some(found, 8, ", "), "nothing"))
}

// Proposals lists the declarations that the files make, or whose source they change.
func (f *Files) Proposals(ctx context.Context, client *kube.Client) (proposals []*Declaration, err error) {
	present, err := readObjects(ctx, client)
	if err != nil {
		return nil, err
	}
	future, declaring := present, []unstructured.Unstructured{}
	future.proposed = f.objects
	for _, object := range f.objects {
		if helmReleases.of(object) || applications.of(object) {
			if object, err = present.placed(object); err != nil {
				return nil, err
			} else if twin(declaring, object) != nil {
				return nil, fmt.Errorf("%s is there twice; if one patches the other, pass what `kubectl kustomize` makes of them", diff.Of(&object))
			}
			declaring = append(declaring, object)
		}
	}
	inFiles := len(declaring)
	for _, object := range present.live {
		if helmReleases.of(object) && twin(declaring, object) == nil {
			declaring = append(declaring, object)
		}
	}
	for i, object := range declaring {
		declared, err := future.declare(object)
		if err == nil {
			err = present.pair(object, declared)
		}
		if err != nil {
			return nil, err
		}
		proposals = append(proposals, slices.DeleteFunc(declared, func(d *Declaration) bool { return i >= inFiles && !d.proposed })...)
	}
	return proposals, nil
}

// Unchanged reports whether a proposal tells its owner what that has been told already, as far as hop can see.
func (d *Declaration) Unchanged(ctx context.Context) (same bool, unseen []string, err error) {
	next, err := d.Values(ctx)
	if err != nil {
		return false, nil, err
	}
	now, err := d.Live.Values(ctx)
	gist := func(e *Declaration) [5]string {
		return [5]string{e.Name, e.Namespace, e.Storage, cmp.Or(e.Chart, d.Live.Chart), e.Version}
	}
	return gist(d) == gist(d.Live) && next.Merged.Equal(now.Merged), next.Unseen, err
}

func twin(among []unstructured.Unstructured, of unstructured.Unstructured) *unstructured.Unstructured {
	return named(among, kind{name: of.GetKind(), group: of.GroupVersionKind().Group}, of.GetNamespace(), of.GetName())
}

// placed gives an object without a namespace that of its namesake in the cluster.
func (o objects) placed(object unstructured.Unstructured) (unstructured.Unstructured, error) {
	var namespaces []string
	for _, live := range o.live {
		if object.GetNamespace() == "" && live.GetKind() == object.GetKind() && live.GetName() == object.GetName() {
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
	if live == nil {
		return nil
	}
	present, err := o.declare(*live)
	for _, d := range declared {
		for _, other := range present {
			if other.Chart == d.Chart || len(present) == 1 && len(declared) == 1 {
				d.Live = other
			}
		}
	}
	return err
}
