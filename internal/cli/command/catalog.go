package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/cli/upstream"
	"github.com/hop-cluster/hop/internal/client/feed"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const defaultOverlay = "catalog.yaml"

type catalogFlags struct {
	access
	feeds        upstream.Feeds
	repositories map[string]string
}

func catalogCommand(t *terminal) *cobra.Command {
	var f catalogFlags
	update := &cobra.Command{
		Use:   "update",
		Short: "Read the newest patches and withdrawn releases into the overlay",
		Long: `Read the newest patches of Talos, Kubernetes, Cilium and the stack's add-ons, and Talos's withdrawn releases,
into the catalog overlay. Review the file and commit it. Your own entries stay, and win. If a feed fails,
the file stays as it was.`,
		Example: "  hop catalog update\n  hop catalog update --factory https://factory.example.com --repository cilium=oci://registry.example.com/charts",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.update(cmd.Context(), t) },
	}
	flags := update.Flags()
	flags.StringVarP(&f.stack, "stack", "s", "", "the stack to use (default: the selected one)")
	flags.StringVar(&f.catalog, "catalog", "", "the overlay `file` (default: hop:catalogFile, or "+defaultOverlay+")")
	flags.StringVar(&f.feeds.Factory, "factory", feed.ImageFactory, "the Image Factory's `URL`; empty leaves Talos out")
	flags.StringVar(&f.feeds.Kubernetes, "kubernetes-releases", feed.KubernetesReleases, "the `URL` under which stable.txt lies; empty leaves Kubernetes out")
	flags.StringToStringVar(&f.repositories, "repository", nil, "a chart's repository, as `name=URL`; an empty URL leaves it out")

	cmd := &cobra.Command{Use: "catalog", Short: "Keep what hop knows of upstream releases fresh", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(update)
	return cmd
}

func (f *catalogFlags) update(ctx context.Context, t *terminal) error {
	s, settings, err := f.open(ctx, t)
	if errors.Is(err, stack.ErrNone) && f.stack == "" {
		s, settings.CatalogFile = &stack.Stack{}, fromHere(f.catalog)
	} else if err != nil {
		return err
	}
	file := userfile.Path(cmp.Or(settings.CatalogFile, defaultOverlay))
	var overlay []byte
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		if overlay, err = userfile.Read(file); err != nil {
			return err
		}
		// The new file takes the old one's place, which must not be a link's.
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return err
		}
	}
	cat, err := catalog.Load(overlay)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if f.feeds.Charts, err = f.charts(cat, s.Config); err != nil {
		return err
	}
	overlay, news, err := f.feeds.Refresh(ctx, cat, overlay)
	if err == nil {
		err = atomic.WriteFile(file, bytes.NewReader(overlay))
	}
	if err != nil {
		return fmt.Errorf("%s is as it was: %w", file, err)
	}

	next := "Wrote " + file + ". Review it, and commit it."
	if s.Name != "" && s.Config["hop:catalogFile"] == "" {
		if err := s.Set(ctx, "hop:catalogFile", inProject(s.Dir, file)); err != nil {
			return err
		}
		next = "Wrote " + file + ", and set hop:catalogFile. Review both, and commit them."
	}
	return t.print(news.String()+"\n"+next, news)
}

// charts gives the repository of each component whose chart is to be looked up.
func (f *catalogFlags) charts(cat *catalog.Catalog, config stack.Config) (map[cluster.Component]string, error) {
	addons, err := config.Addons()
	if err != nil {
		return nil, err
	}
	repositories := map[cluster.Component]string{}
	for _, addon := range append(addons, stack.Addon{Chart: "cilium", Repository: config["ciliumRepository"]}) {
		repositories[cat.OfChart(addon.Chart)] = cmp.Or(addon.Repository, cat.Charts[addon.Chart].Repository)
	}
	for name, repository := range f.repositories {
		if cat.Components[cat.OfChart(name)].Chart == "" {
			return nil, fmt.Errorf("--repository: %w", spelling.Unknown("add-on", name, cat.WithCharts()))
		}
		repositories[cat.OfChart(name)] = repository
	}
	return repositories, nil
}
