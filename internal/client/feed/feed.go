// Package feed reads where Talos and Kubernetes announce their releases.
package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/download"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The projects' own addresses.
const (
	ImageFactory       = "https://factory.talos.dev"
	KubernetesReleases = "https://dl.k8s.io/release"
)

const (
	maxAnswer = 1 << 20
	timeout   = 30 * time.Second
)

// Talos lists what an Image Factory offers, and what it has withdrawn as broken.
func Talos(ctx context.Context, factory string) (offered, withdrawn []string, err error) {
	list := func(query string) (versions []string, err error) {
		text, err := get(ctx, factory, "versions", query)
		if err == nil && json.Unmarshal(text, &versions) != nil {
			err = errors.New("its answer is no list of versions")
		}
		return versions, err
	}
	if offered, err = list(""); err != nil {
		return nil, nil, err
	}
	withdrawn, err = list("broken=true")
	// An older factory, or a mirror of files, ignores the question and gives the same list again.
	if slices.ContainsFunc(withdrawn, func(v string) bool { return slices.Contains(offered, v) }) {
		withdrawn = nil
	}
	return offered, withdrawn, err
}

// Kubernetes lists the newest patch of each minor, from the oldest that is of interest to the newest there is.
func Kubernetes(ctx context.Context, releases string, oldest version.Line) (offered []string, err error) {
	marker := func(name string) (version.Version, error) {
		text, err := get(ctx, releases, name, "")
		if err != nil {
			return version.Version{}, err
		}
		v, err := version.Parse(string(text))
		if err != nil {
			return v, fmt.Errorf("%s holds no version", name)
		}
		return v, nil
	}
	newest, err := marker("stable.txt")
	if err != nil {
		return nil, err
	}
	// A mirror may lack the oldest minors, and the first gap ends the search.
	for line := newest.Line(); !line.Less(oldest); line.Minor-- {
		v, err := marker("stable-" + line.String() + ".txt")
		if download.Has(err, http.StatusNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		offered = append(offered, v.String())
	}
	return append(offered, newest.String()), nil
}

func get(ctx context.Context, base, name, query string) ([]byte, error) {
	address, err := url.Parse(strings.TrimSpace(base))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("its address must begin with https:// or http://")
	}
	address = address.JoinPath(name)
	address.RawQuery = query
	return download.Get(ctx, &http.Client{Timeout: timeout}, address, maxAnswer)
}
