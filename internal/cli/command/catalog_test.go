package command_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestCatalogUpdate(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HELM_REPOSITORY_CONFIG", "none.yaml")
	t.Setenv("HELM_REGISTRY_CONFIG", "none.json")
	answers := map[string]string{
		"/versions":                `["v1.2.0", "v1.13.11", "v1.13.33", "v1.14.8", "v1.15.0", "v1.16.0", "v1.17.0-alpha.1"]`,
		"/versions?broken=true":    `["v1.13.32", "v1.14.9"]`,
		"/release/stable.txt":      "v1.37.3\n",
		"/release/stable-1.37.txt": "v1.37.3\n",
		"/release/stable-1.36.txt": "v1.36.29",
		"/index.yaml": `entries:
  cilium: [{version: 1.21.2}, {version: 1.20.9}, {version: 1.20.10}, {version: 1.20.11-rc.1}, {version: 1.19.20}, {version: 1.18.1}]
  kyverno: [{version: 3.5.9, appVersion: v1.15.7}]`,
		"/v2/rook/rook-ceph/tags/list":              `{"tags": ["latest", "v1.19.1"]}`,
		"/v2/rook/rook-ceph/tags/list?last=v1.19.1": `{"tags": ["v1.19.40", "sha256-1.sig"]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[r.URL.RequestURI()]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		} else if strings.HasSuffix(r.URL.RequestURI(), "/list") {
			w.Header().Set("Link", "<"+r.URL.Path+`?last=v1.19.1>; rel="next"`)
		}
		fmt.Fprint(w, answer)
	}))
	defer server.Close()
	update := fmt.Sprintf("catalog update --factory %s --kubernetes-releases %[1]s/release/ --repository cilium=%[1]s,kyverno=%[1]s,rook=oci://%s/rook",
		server.URL, server.Listener.Addr())
	file := func() string {
		text, err := os.ReadFile("catalog.yaml")
		require.NoError(t, err)
		return string(text)
	}
	routeEnd := func(from string) string {
		status, out, errOut := hop(t, "", "route --json --catalog catalog.yaml --from "+from)
		require.Zero(t, status, errOut)
		var route struct{ Hops []struct{ To string } }
		require.NoError(t, json.Unmarshal([]byte(out), &route))
		return route.Hops[len(route.Hops)-1].To
	}

	const own = "# Ours.\ncomponents:\n  cilium:\n    releases:\n      1.19: {newest: 1.19.8} # the mirror has no more\n      1.21: {kubernetes: 1.34-1.37}\n"
	require.NoError(t, os.WriteFile("catalog.yaml", []byte("\ufeff"+strings.ReplaceAll(own, "\n", "\r\n")), 0o600))
	status, out, errOut := hop(t, "", update)
	require.Zero(t, status, errOut)
	for _, line := range []string{
		"Cilium 1.20.10 is now the newest", "Kubernetes v1.36.29 is now", "Kyverno 1.15.7 is now", "Rook 1.19.40 is now", "Talos v1.13.33 is now",
		"Talos v1.13.32 was withdrawn", "Talos v1.16.0 is out, and no feed says", "Cilium 1.19.20 is out, and your own entry keeps the newest at 1.19.8",
	} {
		assert.Contains(t, out, line)
	}
	assert.NotContains(t, out, "1.18.1", "a mirror that lags takes nothing back")
	assert.True(t, strings.Contains(file(), "---\n"+own+"\n## Draft of Talos 1.16."), file())
	assert.Equal(t, "1.21.2", routeEnd("cilium=1.20.3"))
	_, out, _ = hop(t, "", "route --catalog catalog.yaml --from talos=1.13.5")
	assert.Contains(t, out, "v1.13.33 -> v1.14.8", "1.14.9 was withdrawn")
	_, out, _ = hop(t, "", "route --catalog catalog.yaml --from talos=1.13.5 --talos 1.13.32")
	assert.Contains(t, out, "[known-bad]")

	cat, err := catalog.LoadFile("catalog.yaml")
	require.NoError(t, err)
	assert.Empty(t, cat.Stale(time.Now().AddDate(0, 0, 89), cluster.Talos))
	assert.Contains(t, cat.Stale(time.Now().AddDate(0, 0, 92), cluster.Talos), "Run `hop catalog update`")

	written := strings.Replace(file(), "---\n", "# Ours too.\netcd: {}\n---\n", 1)
	require.NoError(t, os.WriteFile("catalog.yaml", []byte(strings.ReplaceAll(written, "\n", "\r")), 0o600))
	answers["/versions?broken=true"] = answers["/versions"]
	_, out, _ = hop(t, "", update)
	assert.Contains(t, out, "No newer patch, and nothing withdrawn.", "an older factory ignores the question")
	assert.Equal(t, written, file())

	answers["/release/stable-1.36.txt"] = "v1.36.30"
	for path, want := range map[string]string{
		"/versions": "the releases of Talos: its answer is no list", "/release/stable.txt": "stable.txt holds no version",
		"/index.yaml": "is not the index of a chart repository", "/v2/rook/rook-ceph/tags/list": "the releases of Rook: cannot list",
	} {
		sound := answers[path]
		answers[path] = "<html>Please log in"
		status, _, errOut = hop(t, "", update)
		assert.Equal(t, 1, status, path)
		assert.Contains(t, errOut, want)
		assert.Equal(t, written, file())
		answers[path] = sound
	}
}
