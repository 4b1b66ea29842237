// Package charts gives the lab Helm charts to install and to hop between.
//
// The folder cilium holds a small chart with Cilium's object names and habits; addon holds one with a CRD. Each file
// passes through text/template with [[ ]] for delimiters before it is packaged, so that one source yields charts whose
// values and defaults differ by version, as published ones do.
package charts

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

//go:embed all:cilium all:addon
var sources embed.FS

// Repository fills a folder below dir with cilium-<version>.tgz for each version, and returns it.
// A published chart is taken where the folder published has that version. Calling it again adds to the folder.
func Repository(dir, published string, versions ...string) (folder string, err error) {
	folder = filepath.Join(dir, "charts")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	for _, version := range versions {
		archive, err := readPublished(published, version)
		if errors.Is(err, fs.ErrNotExist) {
			err = Cilium(folder, version)
		} else if err == nil {
			err = os.WriteFile(Archive(folder, "cilium", version), archive, 0o644)
		}
		if err != nil {
			return "", fmt.Errorf("chart cilium %s: %w", version, err)
		}
	}
	return folder, nil
}

func readPublished(folder, version string) ([]byte, error) {
	if folder == "" {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(Archive(folder, "cilium", version))
}

// Archive is the path of a chart in a folder.
func Archive(folder, name, version string) string {
	return filepath.Join(folder, name+"-"+strings.TrimPrefix(version, "v")+".tgz")
}

// Cilium packages the lab's own Cilium chart into folder at each version.
func Cilium(folder string, versions ...string) error {
	return pack("cilium", folder, "cilium", versions)
}

// Addon packages the add-on chart into folder under any name. It has a Deployment, a ConfigMap, a Secret and a CRD
// that gains a field with each minor. As "longhorn" it runs DaemonSet longhorn-manager in place of the Deployment.
func Addon(folder, name string, versions ...string) error {
	return pack("addon", folder, name, versions)
}

// edition is what a source file may ask about the chart being packaged.
type edition struct {
	Name    string
	Version *semver.Version
}

// Since reports whether the chart is of that minor of major 1, or a later one.
func (e edition) Since(minor uint64) bool { return e.Version.Minor() >= minor }

// Before is the opposite of Since.
func (e edition) Before(minor uint64) bool { return !e.Since(minor) }

func pack(source, folder, name string, versions []string) error {
	for _, text := range versions {
		version, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
		if err != nil {
			return fmt.Errorf("%q is not a chart version: %w", text, err)
		}
		files, err := edition{name, version}.files(source)
		if err != nil {
			return err
		}
		chart, err := loader.LoadFiles(files)
		if err != nil {
			return err
		}
		if _, err := chartutil.Save(chart, folder); err != nil {
			return err
		}
	}
	return nil
}

func (e edition) files(source string) ([]*loader.BufferedFile, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(sources, source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := template.New(entry.Name()).Delims("[[", "]]").ParseFS(sources, path)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		err = file.Execute(&text, e)
		files = append(files, &loader.BufferedFile{Name: strings.TrimPrefix(path, source+"/"), Data: text.Bytes()})
		return err
	})
	return files, err
}
