package chart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"

	"github.com/hop-cluster/hop/internal/base/download"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Fetch gets a chart from an HTTP repository, an oci:// registry or a folder of <name>-<version>.tgz files.
// Remote charts are kept in Helm's cache folder, so an update applies the very bytes that its preview showed.
func Fetch(ctx context.Context, repository, name string, v version.Version) (*Chart, error) {
	want := wanted{name, v}
	repository = strings.TrimSpace(repository)
	if !strings.Contains(repository, "://") {
		return want.fromFolder(userfile.Path(repository))
	}
	address, err := parseRepository(repository)
	if err != nil {
		return nil, err
	}

	cached := helmpath.CachePath("hop", fmt.Sprintf("%.8x", sha256.Sum256([]byte(download.Public(address)))), want.file())
	if archive, err := readArchive(cached); err == nil {
		if chart, err := want.open(archive, download.Public(address)); err == nil {
			return chart, nil
		}
	}
	fetch := want.fromIndex
	if address.Scheme == "oci" {
		fetch = want.fromRegistry
	}
	archive, err := fetch(ctx, address)
	if err != nil {
		return nil, err
	}
	chart, err := want.open(archive, want.file()+" from "+download.Public(address))
	if err != nil {
		return nil, err
	}
	chart.Origin = download.Public(address)
	// Without a cache hop is only slower, and a file that was cut short is fetched again.
	if os.MkdirAll(filepath.Dir(cached), 0o700) == nil {
		_ = os.WriteFile(cached, archive, 0o600)
	}
	return chart, nil
}

func parseRepository(repository string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimRight(repository, "/"))
	if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme) {
		// The text is not repeated, as it may hold a password.
		return nil, errors.New("repository is not an https:// or oci:// address, nor a folder")
	}
	return address, nil
}

type wanted struct {
	name    string
	version version.Version
}

func (w wanted) file() string { return w.name + "-" + w.version.String() + ".tgz" }

func (w wanted) open(archive []byte, origin string) (*Chart, error) {
	chart, err := open(archive, origin)
	if err == nil && (chart.Name != w.name || chart.Version != w.version) {
		return nil, fmt.Errorf("%s holds chart %s %s, not %s %s", origin, chart.Name, chart.Version, w.name, w.version)
	}
	return chart, err
}

// pick finds the wanted version among those on offer, however it is spelt there.
func (w wanted) pick(offered []string, where string) (int, error) {
	var others []version.Version
	for i, text := range offered {
		v, err := version.Parse(text)
		if v == w.version {
			return i, nil
		}
		if err == nil && v.Pre == "" {
			others = append(others, v)
		}
	}
	if len(others) == 0 {
		return 0, fmt.Errorf("%s has no chart %s: check repository and chart", where, w.name)
	}
	slices.SortFunc(others, version.Version.Compare)
	at, _ := slices.BinarySearchFunc(others, w.version, version.Version.Compare)
	var nearest []string
	for _, v := range others[max(at-2, 0):min(at+2, len(others))] {
		nearest = append(nearest, v.String())
	}
	return 0, fmt.Errorf("%s has no chart %s %s: set a version that exists (nearest: %s)", where, w.name, w.version, strings.Join(nearest, ", "))
}

// readFolder gives a folder's files, and for each the version of the chart that it is named after, if any.
func readFolder(folder, name string) ([]os.DirEntry, []string, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("there is no folder %s: repository is an https:// or oci:// address, or a folder of chart archives", folder)
	} else if err != nil {
		return nil, nil, fmt.Errorf("repository must be a folder of chart archives: %w", err)
	}
	offered := make([]string, len(entries))
	for i, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), name+"-"); ok && strings.HasSuffix(rest, ".tgz") {
			offered[i] = strings.TrimSuffix(rest, ".tgz")
		}
	}
	return entries, offered, nil
}

func (w wanted) fromFolder(folder string) (*Chart, error) {
	entries, offered, err := readFolder(folder, w.name)
	if err != nil {
		return nil, err
	}
	i, err := w.pick(offered, folder)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(folder, entries[i].Name())
	archive, err := readArchive(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return w.open(archive, path)
}

func readArchive(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, MaxSize)
}
