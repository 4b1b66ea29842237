package parts

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// KubeletSysctls are the values that the kubelet insists on, as words for a shell. In a container node they are the
// host's, so the kubelet is shown files that hold them.
const KubeletSysctls = "vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 " +
	"kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000"

// Components lists the programs of Kubernetes that run in pods.
func Components() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
}

// Blobs is the folder of the images' layers, as a registry keeps them.
func (s *Store) Blobs() string { return filepath.Join(s.dir, "blobs") }

// App returns an image that runs until it is stopped, to stand for any workload and for pause. Its shell is BusyBox.
func (s *Store) App(ctx context.Context) (v1.Image, error) {
	const idle = "/bin/idle"
	only, err := s.Layer(ctx, "app", func(t *Tree) {
		t.Copy("bin/busybox", s.Tool("userland", "usr/bin/busybox"))
		t.Link("busybox", "bin/sh")
		t.Embed(idle, ownRecipe, "idle")
	})
	if err != nil {
		return nil, err
	}
	return Image(idle, only)
}

// OnUserland returns an image of two layers: libc, a shell and iptables, and what fill builds.
func (s *Store) OnUserland(ctx context.Context, name, entrypoint string, fill func(*Tree)) (v1.Image, error) {
	base, baseErr := s.Layer(ctx, "userland", func(t *Tree) { t.Userland(s.Tool("userland", "")) })
	own, err := s.Layer(ctx, name, fill)
	if err := errors.Join(baseErr, err); err != nil {
		return nil, err
	}
	return Image(entrypoint, base, own)
}

// Program returns the image of one program of a tool.
func (s *Store) Program(ctx context.Context, tool, program string) (v1.Image, error) {
	path := "/usr/local/bin/" + program
	return s.OnUserland(ctx, tool+"-"+program, path, func(t *Tree) { t.Copy(path, s.Tool(tool, program)) })
}

// Layer returns the layer that fill builds. It is not compressed, since unpacking is what takes a slow node longest.
func (s *Store) Layer(ctx context.Context, name string, fill func(*Tree)) (v1.Layer, error) {
	const described = "layer.json"
	dir, err := s.Once(ctx, "layer-"+name, func(out *Tree) {
		content := NewTree(ctx, out.Path("content"))
		fill(content)
		out.Do(func() error { return content.archive(out.Path("layer")) })
		out.Do(func() error { return s.keep(out.Path("layer"), out.Path(described)) })
		out.Remove("content")
	})
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, described))
	if err != nil {
		return nil, err
	}
	stored := layer{blobs: s.Blobs()}
	if err := json.Unmarshal(text, &stored.Descriptor); err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(stored)
}

// Image puts layers together.
func Image(entrypoint string, layers ...v1.Layer) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layers...)
}
