package talos

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// LookUpSchematic asks an Image Factory for the YAML behind an ID. root is where its images start, as in "factory.talos.dev".
func LookUpSchematic(ctx context.Context, root, id string) (string, error) {
	host, _, _ := strings.Cut(root, "/")
	registry, err := name.NewRegistry(host)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry.Scheme()+"://"+host+"/schematics/"+id, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", host, response.Status)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, userfile.MaxSize))
	return string(text), err
}
