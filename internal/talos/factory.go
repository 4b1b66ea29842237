package talos

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hop-cluster/hop/internal/base/download"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// LookUpSchematic asks an Image Factory for the YAML behind an ID. root is where its images start, as in "factory.talos.dev".
func LookUpSchematic(ctx context.Context, root, id string) (string, error) {
	host, _, _ := strings.Cut(root, "/")
	registry, err := name.NewRegistry(host)
	if err != nil {
		return "", err
	}
	address := &url.URL{Scheme: registry.Scheme(), Host: host, Path: "/schematics/" + id}
	text, err := download.Get(ctx, &http.Client{Timeout: probeTimeout}, address, userfile.MaxSize)
	return string(text), err
}
