// Package chart is hop's side of Helm: it fetches and renders charts, reads releases, and changes them.
//
// A release stays an ordinary Helm release, written by Helm's own actions, so the helm command goes on working.
// Previews render with Helm's engine and not with its dry run, which cannot look past a pending revision or a CRD that
// is yet to come. The two cannot drift apart unnoticed: Upgrade has Helm's own rendering compared before it is applied.
package chart

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// MaxSize bounds a chart's archive. Helm stores a chart in a Secret, so ones that work stay near a megabyte.
// Unpacked, Helm's own limits hold: 100 MiB in all and 5 MiB a file.
const MaxSize = 16 << 20

// Chart is one version of a chart, checked and ready to render.
type Chart struct {
	Name    string
	Version version.Version
	// AppVersion is zero where the chart names none, or none that is a version.
	AppVersion version.Version
	// Origin is the file or address that it came from.
	Origin string
	// Defaults are the chart's own values, with those of its subcharts.
	Defaults cluster.Values

	files     []*loader.BufferedFile
	templates []*helmchart.File
	// stored stands in for the files, for a chart from a release's record.
	stored *helmchart.Chart
}

func open(archive []byte, origin string) (*Chart, error) {
	c := &Chart{Origin: origin}
	var (
		loaded *helmchart.Chart
		err    error
	)
	if c.files, err = loader.LoadArchiveFiles(bytes.NewReader(archive)); err == nil {
		loaded, err = c.load()
	}
	if err == nil {
		c.Defaults, err = defaults(loaded)
	}
	if err == nil {
		c.Version, err = version.Parse(loaded.Metadata.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid chart archive (%w): fetch it again", origin, err)
	}
	if loaded.Metadata.APIVersion == "v3" {
		return nil, fmt.Errorf("%s is a chart of apiVersion v3, which only Helm 4 renders; hop has Helm 3", origin)
	}
	c.Name, c.AppVersion, c.templates = loaded.Name(), appVersion(loaded), loaded.Templates
	return c, nil
}

// load gives a chart that nothing else uses, since Helm changes the one that it renders.
func (c *Chart) load() (*helmchart.Chart, error) {
	if c.stored == nil {
		return loader.LoadFiles(c.files)
	}
	loaded, metadata := *c.stored, *c.stored.Metadata
	loaded.Metadata, metadata.Dependencies, loaded.Templates = &metadata, nil, slices.Clone(loaded.Templates)
	return &loaded, nil
}

func defaults(loaded *helmchart.Chart) (cluster.Values, error) {
	values, err := chartutil.MergeValues(loaded, nil)
	return cluster.Values(values), err
}

func appVersion(loaded *helmchart.Chart) version.Version {
	v, _ := version.Parse(loaded.AppVersion())
	return v
}

// Mentions reports whether a template names the value.
func (c *Chart) Mentions(key cluster.ValueKey) bool { return mentions(c.templates, key) }

func mentions(templates []*helmchart.File, key cluster.ValueKey) bool {
	pattern := regexp.MustCompile(regexp.QuoteMeta(".Values."+key.String()) + `\b`)
	return slices.ContainsFunc(templates, func(file *helmchart.File) bool { return pattern.Match(file.Data) })
}

// readAtMost gives up on a stream as soon as it passes the limit.
func readAtMost(stream io.Reader, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(stream, limit+1))
	if int64(len(content)) > limit {
		return nil, tooLarge(limit)
	}
	return content, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(uint64(limit)))
}
