package chart

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/repo"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// ErrNoAppVersions means that a repository lists a chart's versions, but not what each installs.
var ErrNoAppVersions = errors.New("only the index of an HTTP repository tells which version each chart installs")

// Offered lists the versions of a chart as a repository spells them or, with ofApp, those of what it installs.
func Offered(ctx context.Context, repository, name string, ofApp bool) ([]string, error) {
	repository = strings.TrimSpace(repository)
	isFolder := !strings.Contains(repository, "://")
	if ofApp && (isFolder || strings.HasPrefix(repository, "oci:")) {
		return nil, ErrNoAppVersions
	}
	if isFolder {
		_, offered, err := readFolder(userfile.Path(repository), name)
		return offered, err
	}
	address, err := parseRepository(repository)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "oci" {
		return inRegistry(ctx, address, name, tags)
	}
	entry, err := repositoryEntry(address)
	if err != nil {
		return nil, err
	}
	versions, err := readIndex(ctx, address, entry, name)
	var offered []string
	for _, v := range versions {
		if ofApp {
			v.Version = v.AppVersion
		}
		offered = append(offered, v.Version)
	}
	return offered, err
}

// tags does not ask Helm, which drops those that begin with a "v".
func tags(ctx context.Context, place string, plain bool) ([]string, error) {
	web, err := httpClient(ctx, &repo.Entry{}, MaxSize)
	if err != nil {
		return nil, err
	}
	var logins credentials.Store
	if logins, err = credentials.NewStore(cli.New().RegistryConfig, credentials.StoreOptions{}); err != nil {
		return nil, fmt.Errorf("reading Helm's registry credentials: %w", err)
	}
	// As in Helm, Docker's logins come second, and are done without if they cannot be read.
	if docker, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil {
		logins = credentials.NewStoreWithFallbacks(logins, docker)
	}
	repository, err := remote.NewRepository(place)
	if err != nil {
		return nil, err
	}
	repository.PlainHTTP, repository.Client = plain, &auth.Client{Client: web, Credential: credentials.Credential(logins)}
	all, err := registry.Tags(ctx, repository)
	if err != nil {
		return nil, fmt.Errorf("cannot list oci://%s: %w", place, err)
	}
	return all, nil
}
