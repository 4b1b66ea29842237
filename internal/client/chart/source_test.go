package chart

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	memoryregistry "github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/registry"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/charts"
)

// ownHelmHome keeps a test away from the user's Helm and Docker settings, and gives a folder of charts.
func ownHelmHome(t *testing.T) (folder string) {
	for _, name := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", helmpath.ConfigPath("repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", helmpath.ConfigPath("registry.json"))
	// With no credentials in a config, the registry client would ask the desktop's key store.
	for _, file := range []string{os.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json")} {
		require.NoError(t, os.WriteFile(file, []byte(`{"auths": {"registry.example": {}}}`), 0o600))
	}
	folder = t.TempDir()
	require.NoError(t, charts.Addon(folder, "dial", "1.1.0", "1.2.0"))
	return folder
}

func fetch(t *testing.T, repository, at string) (*Chart, error) {
	return Fetch(t.Context(), repository, "dial", version.MustParse(at))
}

func fetches(t *testing.T, repository, at string) {
	t.Helper()
	chart, err := fetch(t, repository, at)
	require.NoError(t, err)
	assert.Equal(t, "registry.example/dial:v"+at, chart.Defaults["image"])
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func withLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestFolder(t *testing.T) {
	folder := ownHelmHome(t)
	require.NoError(t, os.Rename(filepath.Join(folder, "dial-1.2.0.tgz"), filepath.Join(folder, "dial-v1.2.0.tgz")))
	fetches(t, folder, "1.1.0")
	fetches(t, folder, "1.2.0")

	sound, err := os.ReadFile(filepath.Join(folder, "dial-1.1.0.tgz"))
	require.NoError(t, err)
	for at, archive := range map[string][]byte{"2.0.0": sound, "2.1.0": sound[:len(sound)/2], "2.2.0": []byte("<html>"), "2.3.0": make([]byte, MaxSize+1)} {
		require.NoError(t, os.WriteFile(charts.Archive(folder, "dial", at), archive, 0o600))
	}
	for at, want := range map[string]string{
		"1.1.5": "has no chart dial 1.1.5: set a version that exists (nearest: 1.1.0, 1.2.0, 2.0.0)",
		"2.0.0": "dial-2.0.0.tgz holds chart dial 1.1.0, not dial 2.0.0",
		"2.1.0": "dial-2.1.0.tgz is not a valid chart archive",
		"2.2.0": "dial-2.2.0.tgz is not a valid chart archive",
		"2.3.0": "dial-2.3.0.tgz: it is larger than the limit of 16 MiB",
	} {
		_, err := fetch(t, folder, at)
		assert.ErrorContains(t, err, want)
	}
	_, err = fetch(t, filepath.Join(folder, "typo"), "1.1.0")
	assert.ErrorContains(t, err, "there is no folder")
}

func TestHTTPRepository(t *testing.T) {
	folder := ownHelmHome(t)
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "credentials stay with the repository")
		if r.URL.Path == "/huge.tgz" {
			w.Header().Set("Content-Length", strconv.Itoa(MaxSize+1))
			return
		}
		http.ServeFile(w, r, filepath.Join(folder, "dial-1.2.0.tgz"))
	}))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "index.yaml"), fmt.Appendf(nil, `
entries:
  dial:
    - {version: 1.1.0, urls: [dial-1.1.0.tgz]}
    - {version: v1.2.0, urls: [%[1]s/release.tgz]}
    - {version: 1.3.0, urls: [%[1]s/huge.tgz]}`, elsewhere.URL), 0o600))
	server := serve(t, withLogin(http.StripPrefix("/stable", http.FileServer(http.Dir(folder)))))
	address := server.URL + "/stable"

	_, err := fetch(t, strings.Replace(address, "//", "//me:wrong-marker@", 1), "1.1.0")
	assert.EqualError(t, err, "cannot fetch "+address+"/index.yaml: 401 Unauthorized; hop uses the credentials that `helm repo add` stored for this address")

	require.NoError(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), fmt.Appendf(nil, "repositories: [{name: mine, url: %s/, username: me, password: hunter2}]", address), 0o600))
	fetches(t, address, "1.1.0")
	fetches(t, address, "1.2.0")
	_, err = fetch(t, address, "1.3.0")
	assert.ErrorContains(t, err, "larger than the limit")
	_, err = fetch(t, address, "1.2.9")
	assert.EqualError(t, err, address+" has no chart dial 1.2.9: set a version that exists (nearest: 1.1.0, 1.2.0, 1.3.0)")

	cached, _ := filepath.Glob(helmpath.CachePath("hop", "*", "dial-1.2.0.tgz"))
	require.Len(t, cached, 1)
	require.NoError(t, os.Truncate(cached[0], 100))
	fetches(t, address, "1.2.0")

	server.Close()
	fetches(t, address+"/", "1.1.0")
}

func TestATokenInTheRepositorysAddress(t *testing.T) {
	folder := ownHelmHome(t)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "index.yaml"), []byte("entries: {dial: [{version: 1.1.0, urls: [dial-1.1.0.tgz]}]}"), 0o600))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "sig=1", r.URL.RawQuery, r.URL.Path) {
			http.FileServer(http.Dir(folder)).ServeHTTP(w, r)
		}
	}))
	fetches(t, server.URL+"?sig=1", "1.1.0")
}

func TestAChartForHelm4IsRefused(t *testing.T) {
	archive, err := chartutil.Save(&helmchart.Chart{Metadata: &helmchart.Metadata{APIVersion: "v3", Name: "dial", Version: "2.0.0"}}, t.TempDir())
	require.NoError(t, err)
	_, err = fetch(t, filepath.Dir(archive), "2.0.0")
	assert.ErrorContains(t, err, "only Helm 4 renders")
}

func TestOCIRegistry(t *testing.T) {
	folder := ownHelmHome(t)
	server := serve(t, withLogin(memoryregistry.New(memoryregistry.Logger(log.New(io.Discard, "", 0)))))
	host := strings.TrimPrefix(server.URL, "http://")
	pusher, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptBasicAuth("me", "hunter2"))
	require.NoError(t, err)
	for at, tag := range map[string]string{"1.1.0": "1.1.0+up7", "1.2.0": "v1.2.0"} {
		archive, err := os.ReadFile(charts.Archive(folder, "dial", at))
		require.NoError(t, err)
		_, err = pusher.Push(archive, host+"/dial/dial:"+tag, registry.PushOptStrictMode(false))
		require.NoError(t, err)
	}

	_, err = fetch(t, "oci://"+host+"/dial/dial", "1.1.0")
	assert.ErrorContains(t, err, "helm registry login")

	login := base64.StdEncoding.EncodeToString([]byte("me:hunter2"))
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, login), 0o600))
	offered, err := Offered(t.Context(), "oci://"+host+"/dial", "dial", false)
	require.NoError(t, err, "with Docker's login")
	assert.Contains(t, offered, "v1.2.0")

	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(`{"auths": {"registry.example": {}}}`), 0o600))
	require.NoError(t, os.WriteFile(os.Getenv("HELM_REGISTRY_CONFIG"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, login), 0o600))
	fetches(t, "oci://"+host+"/dial/dial", "1.1.0")
	fetches(t, "oci://"+host+"/dial", "1.2.0")
	_, err = fetch(t, "oci://"+host+"/dial/dial", "1.1.1")
	assert.ErrorContains(t, err, "has no chart dial 1.1.1: set a version that exists (nearest: 1.1.0")

	server.Close()
	fetches(t, "oci://"+host+"/dial/dial", "1.1.0")
}
