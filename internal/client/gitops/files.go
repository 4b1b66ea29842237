package gitops

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
)

// Files are what a pull request touches.
type Files struct {
	// documents came through a pipe, or from a file outside the repository.
	documents
	repository *checkout.Checkout
	// named are the paths in the repository that the operator gave, and changed those that Git did.
	named, changed []string
	// typed is all that the operator named.
	typed []string
	// base is the commit from which Git's changes are counted.
	base string
	// streamed are Talos's files among the documents.
	streamed []MachineFile
}

// Read adds a file or a folder. The first one decides which repository is meant.
func (f *Files) Read(name string) error {
	f.typed = append(f.typed, name)
	info, err := os.Stat(name)
	if err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		folder := name
		if !info.IsDir() {
			folder = filepath.Dir(name)
		}
		if err := f.open(folder); err != nil {
			return err
		}
		if inRepository, inside := f.repository.Name(name); inside {
			f.named = append(f.named, inRepository)
			return nil
		} else if info.IsDir() {
			return fmt.Errorf("%s is outside %s: judge one repository at a time", name, f.repository.Path("."))
		}
	}
	text, err := userfile.Read(name)
	if err != nil {
		return err
	}
	return f.addGiven(MachineFile{Name: name, Text: text, Piped: info == nil || !info.Mode().IsRegular()})
}

// addGiven takes a text that is no file of the repository.
func (f *Files) addGiven(file MachineFile) error {
	err := f.addText(file.Name, file.Text)
	if !forTalos(file.Text) {
		return err
	}
	file.Given = true
	f.streamed = append(f.streamed, file)
	return nil
}

// ReadChanges adds what has changed in the repository around a folder since it parted from ref.
func (f *Files) ReadChanges(ctx context.Context, folder, ref string) (err error) {
	if err = f.open(folder); err == nil {
		f.base, f.changed, err = f.repository.ChangedSince(ctx, ref)
	}
	return err
}

func (f *Files) open(folder string) (err error) {
	if f.repository == nil {
		f.repository, err = checkout.Around(folder)
	}
	return err
}

// ReadStream adds what a pipe gives.
func (f *Files) ReadStream(name string, from io.Reader) error {
	f.typed = append(f.typed, name)
	text, err := io.ReadAll(io.LimitReader(from, userfile.MaxSize+1))
	if err == nil {
		text, err = userfile.Clean(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return f.addGiven(MachineFile{Name: name, Text: text, Piped: true})
}

// touch reports whether the pull request holds any of the paths, or a file below one.
func (f *Files) touch(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		meets := func(name string) bool {
			if folder, file := filepath.Split(name); file == checkout.IgnoreFile {
				name = filepath.ToSlash(filepath.Clean(folder))
			}
			return checkout.Within(name, path) || checkout.Within(path, name)
		}
		return slices.ContainsFunc(f.named, meets) || slices.ContainsFunc(f.changed, meets)
	})
}

// documents are Kubernetes objects as they were read.
type documents struct {
	objects []unstructured.Unstructured
	// others counts the documents that are no such objects.
	others int
}

func (d *documents) addText(name string, text []byte) error {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for n := 1; ; n++ {
		document, err := reader.Read()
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
		d.add(content)
	}
}

func (d *documents) add(content any) {
	fields, _ := content.(map[string]any)
	object := unstructured.Unstructured{Object: fields}
	switch items, isList := fields["items"].([]any); {
	case content == nil:
	case object.GetKind() == "":
		d.others++
	case isList:
		for _, item := range items {
			d.add(item)
		}
	default:
		if strings.Contains(object.GetNamespace(), "${") {
			object.SetNamespace("")
		}
		d.objects = append(d.objects, object)
	}
}

// check fails unless a document is of a kind that sets a chart's version.
func (d *documents) check() error {
	count := map[string]int{}
	for _, object := range d.objects {
		if _, pins := pinOf(object); pins || helmReleases.of(object) || ociRepositories.of(object) || applications.of(object) || applicationSets.of(object) {
			return nil
		}
		count[strings.TrimSpace(object.GetKind()+" "+object.GetAPIVersion())]++
	}
	var found []string
	for _, name := range slices.Sorted(maps.Keys(count)) {
		kind, apiVersion, _ := strings.Cut(name, " ")
		found = append(found, fmt.Sprintf("%d %s (%s)", count[name], kind, cmp.Or(apiVersion, "no apiVersion")))
	}
	if d.others > 0 {
		found = append(found, fmt.Sprintf("%d without a kind", d.others))
	}
	return fmt.Errorf("there is no HelmRelease, OCIRepository or Application among the documents; found: %s", cmp.Or(spelling.Some(found, 8, ", "), "nothing"))
}
