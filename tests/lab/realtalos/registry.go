package realtalos

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

// mirror stands in for every registry.
const mirror = gateway + ":5000"

// startMirror serves the images, and the nodes' configs for their first boot.
func (c *Cluster) startMirror(ctx context.Context) error {
	listener, err := net.Listen("tcp", mirror)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	library := registry.New(registry.WithBlobHandler(registry.NewDiskBlobHandler(c.store.Blobs())), registry.Logger(log.New(io.Discard, "", 0)))
	mux.HandleFunc("/v2/", func(w http.ResponseWriter, r *http.Request) {
		// containerd resumes a pull with an open range, which the library turns down.
		if _, digest, isBlob := strings.Cut(r.URL.Path, "/blobs/sha256:"); isBlob && r.Method == http.MethodGet {
			http.ServeFile(w, r, filepath.Join(c.store.Blobs(), "sha256", digest))
		} else {
			library.ServeHTTP(w, r)
		}
	})
	for _, n := range c.nodes {
		mux.HandleFunc("/config/"+n.Name, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(n.config) })
	}
	server := &http.Server{Handler: mux}
	c.onClose(server.Close)
	go func() { _ = server.Serve(listener) }()

	images, err := c.store.Cluster(ctx)
	if err != nil {
		return err
	}
	for reference, content := range images {
		if err := publish(ctx, reference, content); err != nil {
			return err
		}
	}
	if !c.scenario.HasVM() {
		return nil
	}
	for _, version := range []string{image.OlderTalos, image.Talos} {
		if err := c.PublishInstaller(ctx, image.Release{Version: version}); err != nil {
			return err
		}
	}
	return nil
}

// BrokenFactory is the installer repository of the broken releases. A node never pulls a tag that it has, so they cannot
// take the place of the good ones.
const BrokenFactory = "factory.talos.dev/broken"

// PublishInstaller offers a release to the nodes.
func (c *Cluster) PublishInstaller(ctx context.Context, release image.Release) error {
	installer, err := c.store.Installer(ctx, release)
	if err != nil {
		return err
	}
	if release.Broken {
		return publish(ctx, "broken/"+installerPath(release.Version), installer)
	}
	return publish(ctx, installerPath(release.Version), installer)
}

// PublishApp offers an image that runs until it is stopped. Each path, such as addon:v1.2.0, holds on any registry.
func (c *Cluster) PublishApp(ctx context.Context, paths ...string) error {
	app, err := c.store.App(ctx)
	for _, path := range paths {
		if err == nil {
			err = publish(ctx, path, app)
		}
	}
	return err
}

func installerPath(version string) string {
	return "metal-installer/" + image.Schematic + ":" + version
}

func publish(ctx context.Context, path string, content v1.Image) error {
	reference, err := name.ParseReference(mirror+"/"+path, name.Insecure)
	if err != nil {
		return err
	}
	// The default transport would follow the user's proxy settings.
	return remote.Write(reference, content, remote.WithContext(ctx), remote.WithTransport(&http.Transport{}))
}
