// Package upstream brings a catalog overlay up to date with what the projects have released.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/feed"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

// Feeds say where to look. What has no address is left as the overlay has it.
type Feeds struct {
	Factory, Kubernetes string
	Charts              map[cluster.Component]string
	// Only, if set, leaves out every other component.
	Only []cluster.Component
}

// News is what a refresh found, a sentence for each thing.
type News struct {
	Changes []string `json:"changes"`
	// Notes are what is left to a person.
	Notes []string `json:"notes"`
	// Same is true if only the date would change, and that is recent.
	Same bool `json:"-"`
}

func (n News) String() string {
	if len(n.Changes) == 0 {
		n.Changes = []string{"No newer patch, and nothing withdrawn."}
	}
	return strings.Join(slices.Concat(n.Changes, n.Notes), "\n")
}

// Refresh returns the overlay's new text. The catalog is the one that its old text gives.
func (f Feeds) Refresh(ctx context.Context, cat *catalog.Catalog, overlay []byte) ([]byte, News, error) {
	news := News{Changes: []string{}, Notes: []string{}}
	now := catalog.Upstream{
		Read:   catalog.Day(time.Now().UTC().Format(time.DateOnly)),
		Newest: map[cluster.Component][]version.Version{}, Withdrawn: map[cluster.Component][]version.Version{},
	}
	now.Known, now.Feeds = map[cluster.Component][]catalog.Known{}, map[cluster.Component]catalog.Day{}
	for name := range cat.Upstream.Newest {
		if day := cat.FreshAsOf(name); day != "" {
			now.Feeds[name] = day
		}
	}
	maps.Copy(now.Known, cat.Upstream.Known)
	maps.Copy(now.Newest, cat.Upstream.Newest)
	maps.Copy(now.Withdrawn, cat.Upstream.Withdrawn)
	addresses := map[cluster.Component]string{cluster.Talos: f.Factory, cluster.Kubernetes: f.Kubernetes}
	maps.Copy(addresses, f.Charts)
	var read []cluster.Component
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		component := cat.Components[name]
		if addresses[name] == "" || len(component.Releases) == 0 || f.Only != nil && !slices.Contains(f.Only, name) {
			continue
		}
		offered, withdrawn, err := ask(ctx, name, component, addresses[name])
		oldest := component.Lines()[0]
		switch newest := newestOfEach(releases(offered, oldest)); {
		case errors.Is(err, chart.ErrNoAppVersions):
			news.Notes = append(news.Notes, fmt.Sprintf("%s was left out: %v.", component.Title, err))
		case err != nil:
			return nil, news, fmt.Errorf("the releases of %s: %w", component.Title, err)
		case len(newest) == 0:
			return nil, news, fmt.Errorf("the releases of %s: its feed lists none from %s on", component.Title, oldest)
		default:
			read = append(read, name)
			news.Notes = append(news.Notes, record(&now, cat, name, newest, releases(withdrawn, oldest))...)
		}
	}
	if len(read) == 0 {
		return nil, news, errors.New("every feed was left out")
	}
	const recent = 30 * 24 * time.Hour
	undated := now
	undated.Read, undated.Feeds = cat.Upstream.Read, cat.Upstream.Feeds
	if same, err := catalog.WithUpstream(overlay, undated); err == nil {
		news.Same = bytes.Equal(same, overlay) && time.Since(undated.Read.Time()) < recent
	}
	overlay, err := catalog.WithUpstream(overlay, now)
	if err != nil {
		return nil, news, err
	}
	after, err := catalog.Load(overlay)
	if err != nil {
		return nil, news, err
	}
	for _, name := range read {
		news.compare(name, cat, after)
	}
	drafted := withDrafts(overlay, after, read)
	news.Same = news.Same && len(drafted) == len(overlay)
	return drafted, news, nil
}

// record adds what a feed lists to what was known. A mirror may lag, or know nothing of withdrawals, so nothing is
// forgotten. The feed's date stays where it has no news and lacks a release that is known.
func record(now *catalog.Upstream, cat *catalog.Catalog, name cluster.Component, listed, withdrawn []version.Version) (notes []string) {
	gone := ascending(slices.Concat(now.Withdrawn[name], withdrawn))
	if len(gone) > 0 {
		now.Withdrawn[name] = gone
	}
	standing := func(versions []version.Version) []version.Version {
		return newestOfEach(slices.DeleteFunc(ascending(versions), func(v version.Version) bool { return slices.Contains(gone, v) }))
	}
	before := slices.Clone(now.Newest[name])
	now.Newest[name] = standing(slices.Concat(before, listed))
	if known := cat.Seen(name, now.Newest[name], time.Now()); len(known) > 0 {
		now.Known[name] = known
	}

	for _, release := range cat.Components[name].Releases {
		if !release.Newest.IsZero() {
			before = append(before, release.Newest)
		}
	}
	best := standing(slices.Concat(before, listed))
	// A mirror need not keep the old minors.
	lacking := slices.DeleteFunc(slices.Clone(best), func(v version.Version) bool { return slices.Contains(listed, v) || v.Less(listed[0]) })
	if len(lacking) == 0 || !slices.Equal(best, standing(before)) {
		now.Feeds[name] = now.Read
		return nil
	}
	now.Feeds[name] = cmp.Or(cat.FreshAsOf(name), now.Read)
	return []string{fmt.Sprintf("The feed of %s lags: it does not list %s.", cat.Title(name), name.Spell(lacking[len(lacking)-1]))}
}

func withDrafts(overlay []byte, cat *catalog.Catalog, read []cluster.Component) []byte {
	for _, name := range read {
		for _, v := range cat.Upstream.Newest[name] {
			if _, described := cat.Components[name].Releases[v.Line()]; !described {
				overlay = cat.WithDraft(overlay, name, v)
			}
		}
	}
	return overlay
}

func ask(ctx context.Context, name cluster.Component, component catalog.Component, address string) (offered, withdrawn []string, err error) {
	switch name {
	case cluster.Talos:
		return feed.Talos(ctx, address)
	case cluster.Kubernetes:
		offered, err = feed.Kubernetes(ctx, address, component.Lines()[0])
	default:
		offered, err = chart.Offered(ctx, address, component.Chart, component.ChartNumberedApart)
	}
	return offered, nil, err
}

// releases leaves out pre-releases, tags that are no version, and minors older than the catalog's.
func releases(spelt []string, oldest version.Line) (versions []version.Version) {
	for _, text := range spelt {
		if v, err := version.Parse(text); err == nil && v.Pre == "" && !v.Line().Less(oldest) {
			versions = append(versions, v)
		}
	}
	return ascending(versions)
}

func ascending(versions []version.Version) []version.Version {
	return slices.Compact(slices.SortedFunc(slices.Values(versions), version.Version.Compare))
}

func newestOfEach(sorted []version.Version) (newest []version.Version) {
	for i, v := range sorted {
		if i == len(sorted)-1 || sorted[i+1].Line() != v.Line() {
			newest = append(newest, v)
		}
	}
	return newest
}

func (n *News) compare(name cluster.Component, before, after *catalog.Catalog) {
	was, is := before.Components[name], after.Components[name]
	for _, v := range after.Upstream.Newest[name] {
		release, described := is.Releases[v.Line()]
		switch title := compat.Name(after, name, v); {
		case !described:
			n.Notes = append(n.Notes, title+" is out, and no feed says what its minor works with. Complete its draft at the end of the overlay, or wait for a hop that describes it.")
		case release.Newest.Less(v):
			n.Notes = append(n.Notes, fmt.Sprintf("%s is out, and your own entry keeps the newest at %s.", title, name.Spell(release.Newest)))
		case release.Newest != was.Releases[v.Line()].Newest:
			n.Changes = append(n.Changes, title+" is now the newest patch of its minor.")
		}
	}
	for _, v := range after.Upstream.Withdrawn[name] {
		_, known := was.Bad(v)
		if _, bad := is.Bad(v); bad && !known {
			n.Changes = append(n.Changes, compat.Name(after, name, v)+" was withdrawn.")
		}
	}
}
