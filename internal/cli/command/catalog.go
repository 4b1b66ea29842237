package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/upstream"
	"github.com/hop-cluster/hop/internal/client/feed"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/spec"
)

const defaultOverlay = "catalog.yaml"

// feedFlags say where releases are announced.
type feedFlags struct {
	feeds        upstream.Feeds
	repositories map[string]string
}

var feedFlagNames = []string{"factory", "kubernetes-releases", "repository"}

func (f *feedFlags) addFeedFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.feeds.Factory, "factory", feed.ImageFactory, "the Image Factory's `URL`; empty leaves Talos out")
	flags.StringVar(&f.feeds.Kubernetes, "kubernetes-releases", feed.KubernetesReleases, "the `URL` under which stable.txt lies; empty leaves Kubernetes out")
	flags.StringToStringVar(&f.repositories, "repository", nil, "a chart's repository, as `name=URL`; an empty URL leaves it out")
}

type catalogFlags struct {
	access
	feedFlags
}

func catalogCommand(t *terminal) *cobra.Command {
	var f catalogFlags
	update := &cobra.Command{
		Use:   "update",
		Short: "Read the newest patches and withdrawn releases into the overlay",
		Long: `Read the newest patches of Talos, Kubernetes, Cilium and the project's add-ons, and Talos's withdrawn releases,
into the catalog overlay. Review the file and commit it. Your own entries stay, and win. If a feed fails,
the file stays as it was. A minor that the catalog does not describe gets a draft, for you to complete.`,
		Example: "  hop catalog update\n  hop catalog update --factory https://factory.example.com --repository cilium=oci://registry.example.com/charts",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.update(cmd.Context(), t) },
	}
	f.addProjectFlags(update)
	f.addFeedFlags(update)
	update.Flags().StringVar(&f.catalog, "catalog", "", "the overlay `file` (default: hop:catalogFile, or "+defaultOverlay+")")

	cmd := &cobra.Command{Use: "catalog", Short: "Keep what hop knows of upstream releases fresh", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(update)
	return cmd
}

func (f *catalogFlags) update(ctx context.Context, t *terminal) error {
	f.quiet = true
	p, settings, err := f.read(ctx, t)
	if err != nil {
		return err
	}
	config, err := specOf(p)
	if err != nil {
		return err
	}
	news, next, err := f.refresh(ctx, p, settings, config, false)
	if err != nil {
		return err
	}
	return t.print(news.String()+"\n"+next, news)
}

// refresh updates the overlay, and names it in a project that has none. p may be nil. At night it reads only the feeds of
// what the config manages, and leaves an overlay with a recent date alone if they have no news.
func (f *feedFlags) refresh(ctx context.Context, p project.Project, settings spec.Settings, config *spec.Cluster, atNight bool) (news upstream.News, next string, err error) {
	file := userfile.In(settings.Dir, cmp.Or(settings.CatalogFile, defaultOverlay))
	var overlay []byte
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		if overlay, err = userfile.Read(file); err != nil {
			return news, "", err
		}
		// The new file takes the old one's place, which must not be a link's.
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return news, "", err
		}
	}
	cat, err := catalog.Load(overlay)
	if err != nil {
		return news, "", fmt.Errorf("%s: %w", file, err)
	}
	feeds := f.feeds
	if feeds.Charts, err = f.charts(cat, config); err != nil {
		return news, "", err
	}
	if atNight {
		feeds.Only = slices.Collect(maps.Keys(config.Versions(cat)))
	}
	overlay, news, err = feeds.Refresh(ctx, cat, overlay)
	if err == nil && (!atNight || !news.Same) {
		err = atomic.WriteFile(file, bytes.NewReader(overlay))
	}
	if err != nil {
		return news, "", fmt.Errorf("%s is as it was: %w", file, err)
	}

	if p != nil {
		if own, err := p.Settings(); err == nil && own.CatalogFile == "" {
			return news, "Wrote " + file + ", and set hop:catalogFile. Review both, and commit them.", p.Set(ctx, "hop:catalogFile", inProject(settings.Dir, file))
		}
	}
	return news, "Wrote " + file + ". Review it, and commit it.", nil
}

// charts gives the repository of each component whose chart is to be looked up.
func (f *feedFlags) charts(cat *catalog.Catalog, config *spec.Cluster) (map[cluster.Component]string, error) {
	repositories := map[cluster.Component]string{cluster.Cilium: cat.Charts[string(cluster.Cilium)].Repository}
	for chart, repository := range config.Repositories {
		repositories[cat.OfChart(chart)] = cmp.Or(spec.Repository(config.Dir, repository), cat.Charts[chart].Repository)
	}
	for name, repository := range f.repositories {
		if cat.Components[cat.OfChart(name)].Chart == "" {
			return nil, fmt.Errorf("--repository: %w", spelling.Unknown("add-on", name, cat.WithCharts()))
		}
		repositories[cat.OfChart(name)] = repository
	}
	return repositories, nil
}
