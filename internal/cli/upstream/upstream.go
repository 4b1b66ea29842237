// Package upstream brings a catalog overlay up to date with what the projects have released.
package upstream

import (
	"bytes"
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
	now.Known = map[cluster.Component][]catalog.Known{}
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
			now.Newest[name], read = newest, append(read, name)
			if known := cat.Seen(name, newest, time.Now()); len(known) > 0 {
				now.Known[name] = known
			}
			// A mirror that knows nothing of withdrawals does not bring a release back.
			if gone := releases(withdrawn, oldest); len(gone) > 0 {
				now.Withdrawn[name] = gone
			}
		}
	}
	if len(read) == 0 {
		return nil, news, errors.New("every feed was left out")
	}
	const recent = 30 * 24 * time.Hour
	undated := now
	undated.Read = cat.Upstream.Read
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
	return overlay, news, nil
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
	slices.SortFunc(versions, version.Version.Compare)
	return slices.Compact(versions)
}

func newestOfEach(ascending []version.Version) (newest []version.Version) {
	for i, v := range ascending {
		if i == len(ascending)-1 || ascending[i+1].Line() != v.Line() {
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
			n.Notes = append(n.Notes, title+" is out, and no feed says what its minor works with. Describe it in the overlay, or wait for a hop that does.")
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
