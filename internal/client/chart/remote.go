package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"
	"oras.land/oras-go/v2/errdef"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/download"
)

const (
	// maxIndex is several times the largest public repository's index.
	maxIndex        = 128 << 20
	answerTimeout   = 10 * time.Second
	downloadTimeout = 5 * time.Minute
)

// bounded makes requests that end with a context and within a size. Helm's own downloads know neither.
type bounded struct {
	ctx   context.Context
	limit int64
	next  http.RoundTripper
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request.WithContext(b.ctx))
	if err != nil {
		return nil, err
	}
	if response.ContentLength > b.limit {
		response.Body.Close()
		return nil, tooLarge(b.limit)
	}
	return response, nil
}

func httpClient(ctx context.Context, entry *repo.Entry, limit int64) (*http.Client, error) {
	tlsConfig, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: entry.CAFile, CertFile: entry.CertFile, KeyFile: entry.KeyFile, Insecure: entry.InsecureSkipTLSverify,
	}})
	if err != nil {
		return nil, fmt.Errorf("the TLS settings of Helm repository %s: %w", entry.Name, err)
	}
	return &http.Client{Transport: bounded{ctx, limit, &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: answerTimeout}).DialContext,
		TLSClientConfig: tlsConfig, TLSHandshakeTimeout: answerTimeout, ResponseHeaderTimeout: answerTimeout,
		// Some servers call an archive's own gzip a content encoding, and it would be undone on the way.
		DisableCompression: limit == MaxSize, DisableKeepAlives: true,
	}}}, nil
}

// repositoryEntry is what `helm repo add` stored for an address, if it was given that address.
func repositoryEntry(address *url.URL) (*repo.Entry, error) {
	file, err := repo.LoadFile(cli.New().RepositoryConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range file.Repositories {
		if strings.TrimRight(entry.URL, "/") == address.String() {
			return entry, nil
		}
	}
	password, _ := address.User.Password()
	return &repo.Entry{Username: address.User.Username(), Password: password}, nil
}

// indexed is one version of a chart in a repository's index.
type indexed struct {
	Version    string   `json:"version"`
	AppVersion string   `json:"appVersion"`
	URLs       []string `json:"urls"`
}

func readIndex(ctx context.Context, address *url.URL, entry *repo.Entry, name string) ([]indexed, error) {
	indexAddress := address.JoinPath("index.yaml")
	text, err := get(ctx, indexAddress, entry, maxIndex)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]indexed `json:"entries"`
	}
	if yaml.Unmarshal(text, &index) != nil || index.Entries == nil {
		return nil, fmt.Errorf("%s is not the index of a chart repository", download.Public(indexAddress))
	}
	return index.Entries[name], nil
}

func (w wanted) fromIndex(ctx context.Context, address *url.URL) ([]byte, error) {
	entry, err := repositoryEntry(address)
	if err != nil {
		return nil, err
	}
	versions, err := readIndex(ctx, address, entry, w.name)
	if err != nil {
		return nil, err
	}
	indexAddress := address.JoinPath("index.yaml")
	var offered, links []string
	for _, version := range versions {
		if len(version.URLs) > 0 {
			offered, links = append(offered, version.Version), append(links, version.URLs[0])
		}
	}
	i, err := w.pick(offered, download.Public(address))
	if err != nil {
		return nil, err
	}
	link, err := indexAddress.Parse(links[i])
	if err != nil {
		return nil, fmt.Errorf("%s has a broken link to %s", download.Public(indexAddress), w.file())
	}
	if !strings.Contains(links[i], "://") {
		// As in Helm, a token in the repository's address also opens its charts.
		link.RawQuery = cmp.Or(address.RawQuery, link.RawQuery)
	}
	if link.Scheme == "oci" {
		link.Path, _, _ = strings.Cut(link.Path, ":")
		return w.fromRegistry(ctx, link)
	}
	if !entry.PassCredentialsAll && (link.Scheme != address.Scheme || link.Host != address.Host) {
		entry.Username, entry.Password = "", ""
	}
	return get(ctx, link, entry, MaxSize)
}

func get(ctx context.Context, address *url.URL, entry *repo.Entry, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	client, err := httpClient(ctx, entry, limit)
	if err != nil {
		return nil, err
	}
	withUser := *address
	if entry.Username != "" {
		withUser.User = url.UserPassword(entry.Username, entry.Password)
	}
	content, err := download.Get(ctx, client, &withUser, limit)
	if download.Has(err, http.StatusUnauthorized, http.StatusForbidden) {
		return nil, fmt.Errorf("%w; hop uses the credentials that `helm repo add` stored for this address", err)
	} else if errors.As(err, new(*http.MaxBytesError)) {
		return nil, fmt.Errorf("cannot fetch %s: %w", download.Public(address), tooLarge(limit))
	}
	return content, err
}

// fromRegistry takes the address of the chart itself, or of the folder that holds it.
func (w wanted) fromRegistry(ctx context.Context, address *url.URL) ([]byte, error) {
	return inRegistry(ctx, address, w.name, w.pull)
}

// inRegistry tries a call at each place where a chart may be.
func inRegistry[T any](ctx context.Context, address *url.URL, name string, call func(ctx context.Context, place string, plain bool) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	places := []string{path.Join(address.Host, address.Path, name)}
	if path.Base(address.Path) == name {
		places = []string{address.Host + address.Path, places[0]}
	}
	var first error
	for _, place := range places {
		found, err := call(ctx, place, false)
		// As for container images, a registry on this machine may do without TLS.
		if errors.Is(err, http.ErrSchemeMismatch) && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
			found, err = call(ctx, place, true)
		}
		if err == nil {
			return found, nil
		}
		if first == nil {
			first = err
		}
	}
	return none, first
}

func (w wanted) pull(ctx context.Context, place string, plain bool) ([]byte, error) {
	var options []registry.ClientOption
	if plain {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	web, err := httpClient(ctx, &repo.Entry{}, MaxSize)
	if err != nil {
		return nil, err
	}
	client, err := registry.NewClient(append(options, registry.ClientOptHTTPClient(web), registry.ClientOptCredentialsFile(cli.New().RegistryConfig))...)
	if err != nil {
		return nil, fmt.Errorf("reading Helm's registry credentials: %w", err)
	}
	pulled, err := client.Pull(place + ":" + w.version.String())
	if errors.Is(err, errdef.ErrNotFound) {
		pulled, err = client.Pull(place + ":" + w.version.Tag())
	}
	if errors.Is(err, errdef.ErrNotFound) {
		tags, _ := client.Tags(place)
		i, missing := w.pick(tags, "oci://"+place)
		if missing != nil {
			return nil, missing
		}
		// The tag has build metadata.
		pulled, err = client.Pull(place + ":" + tags[i])
	}
	if err != nil {
		return nil, fmt.Errorf("cannot pull oci://%s %s (hop uses the credentials of `helm registry login`): %w", place, w.version, err)
	}
	return pulled.Chart.Data, nil
}
