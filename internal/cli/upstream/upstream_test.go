package upstream_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/upstream"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// refresh reads a factory with these answers.
func refresh(t *testing.T, overlay, offered, withdrawn string) (string, upstream.News) {
	t.Helper()
	factory := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"": offered, "broken=true": withdrawn}[r.URL.RawQuery])
	}))
	defer factory.Close()
	text, news, err := upstream.Feeds{Factory: factory.URL}.Refresh(t.Context(), load(t, overlay), []byte(overlay))
	require.NoError(t, err)
	return string(text), news
}

func load(t *testing.T, overlay string) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.Load([]byte(overlay))
	require.NoError(t, err)
	return cat
}

func TestALaggingMirrorTakesNothingBack(t *testing.T) {
	const overlay = `
upstream:
  read: 2099-01-01
  feeds: {talos: 2099-01-01, cilium: 2099-01-02}
  newest: {talos: [1.14.41, 1.15.41], cilium: [1.20.41]}
  withdrawn: {talos: [1.15.39]}
  known: {talos: [{version: 1.15.41, since: 2099-01-01T00:00:00Z}]}
`
	text, news := refresh(t, overlay, `["v1.14.40"]`, `["v1.14.39"]`)
	after := load(t, text).Upstream
	assert.Equal(t, "[1.14.41 1.15.41]", fmt.Sprint(after.Newest[cluster.Talos]))
	assert.Equal(t, "[1.14.39 1.15.39]", fmt.Sprint(after.Withdrawn[cluster.Talos]))
	assert.Contains(t, after.Known[cluster.Talos], load(t, overlay).Upstream.Known[cluster.Talos][0])
	assert.EqualValues(t, "2099-01-01", after.Feeds[cluster.Talos])
	assert.Contains(t, news.String(), "The feed of Talos lags: it does not list v1.15.41.")

	text, _ = refresh(t, text, `["v1.14.41", "v1.15.40"]`, `["v1.15.41"]`)
	after = load(t, text).Upstream
	assert.Equal(t, "[1.14.41 1.15.40]", fmt.Sprint(after.Newest[cluster.Talos]), "a withdrawal does take the newest back")
	assert.Equal(t, after.Read, after.Feeds[cluster.Talos])
	assert.EqualValues(t, "2099-01-02", after.Feeds[cluster.Cilium], "that feed was not read")
	assert.NotContains(t, after.Feeds, cluster.Kubernetes)
}

func TestANewMinorGetsADraft(t *testing.T) {
	minor := version.Line{Major: 1, Minor: 90}
	text, news := refresh(t, "", `["v1.90.1"]`, `[]`)
	assert.Contains(t, news.String(), "Complete its draft")
	assert.NotContains(t, load(t, text).Components[cluster.Talos].Releases, minor)
	again, news := refresh(t, text, `["v1.90.1"]`, `[]`)
	assert.Equal(t, 1, strings.Count(again, "Draft of Talos 1.90"))
	assert.True(t, news.Same)

	head, draft, _ := strings.Cut(text, "\n## Draft")
	opened := head + strings.ReplaceAll("\n## Draft"+draft, "\n#", "\n")
	_, err := catalog.Load([]byte(opened))
	require.ErrorContains(t, err, `components.talos.releases.1.90.kubernetes: "MISSING" is not a range`)

	completed := strings.NewReplacer("kubernetes: MISSING", "kubernetes: 1.40-1.45", "etcd: MISSING", "etcd: 3.9.1",
		"hosts: MISSING", "hosts: 1.88-1.91", "etcdMinors: MISSING", "etcdMinors: 3.8-3.9").Replace(opened)
	text, news = refresh(t, completed, `["v1.90.2"]`, `[]`)
	release := load(t, text).Components[cluster.Talos].Releases[minor]
	assert.Equal(t, "1.90.2 1.40 to 1.45 3.9.1", fmt.Sprint(release.Newest, release.Kubernetes, release.Etcd))
	assert.Empty(t, news.Notes)
}
