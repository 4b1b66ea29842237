package rig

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
)

// Mirror stands in for every registry, and serves what is added to Files.
const Mirror = Gateway + ":5000"

func (r *Rig) startMirror() error {
	listener, err := net.Listen("tcp", Mirror)
	if err != nil {
		return err
	}
	library := registry.New(registry.WithBlobHandler(registry.NewDiskBlobHandler(r.store.Blobs())), registry.Logger(log.New(io.Discard, "", 0)))
	r.Files.HandleFunc("/v2/", func(w http.ResponseWriter, request *http.Request) {
		// containerd resumes a pull with an open range, which the library turns down. Its answer to HEAD hashes the blob.
		if _, digest, isBlob := strings.Cut(request.URL.Path, "/blobs/sha256:"); isBlob && (request.Method == http.MethodGet || request.Method == http.MethodHead) {
			http.ServeFile(w, request, filepath.Join(r.store.Blobs(), "sha256", digest))
		} else {
			library.ServeHTTP(w, request)
		}
	})
	server := &http.Server{Handler: r.Files}
	r.OnClose(server.Close)
	go func() { _ = server.Serve(listener) }()
	return nil
}

// PublishApp offers an image that runs until it is stopped. Each path, such as addon:v1.2.0, holds on any registry.
func (r *Rig) PublishApp(ctx context.Context, paths ...string) error {
	app, err := r.store.App(ctx)
	for _, path := range paths {
		if err == nil {
			err = Publish(ctx, path, app)
		}
	}
	return err
}

// Publish offers an image under a repository and tag, on any registry.
func Publish(ctx context.Context, path string, content v1.Image) error {
	reference, err := name.ParseReference(Mirror+"/"+path, name.Insecure)
	if err != nil {
		return err
	}
	// The default transport would follow the user's proxy settings.
	return remote.Write(reference, content, remote.WithContext(ctx), remote.WithTransport(&http.Transport{}))
}
