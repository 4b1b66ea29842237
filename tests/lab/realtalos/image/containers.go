package image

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

// Blobs is the folder of the images' layers, as a registry keeps them.
func (s *Store) Blobs() string { return filepath.Join(s.dir, "blobs") }

// Cluster returns the images that Talos pulls to run any version of Kubernetes that there is, by repository and tag.
// A mirror is not told the registry's name in its path, so there is none here.
func (s *Store) Cluster(ctx context.Context) (map[string]v1.Image, error) {
	images := map[string]v1.Image{}
	var errs []error
	add := func(reference, name string, fill func(*tree)) {
		image, err := s.image(ctx, name, fill)
		images[reference], errs = image, append(errs, err)
	}
	add("pause:3.10.1", "app", s.fillApp)
	add("etcd:"+Etcd, "etcd", func(t *tree) { t.copy("usr/local/bin/etcd", s.tool("talos", "server")) })
	// Only a machine can reboot into another etcd.
	if s.tools["etcd-3.5"] != "" {
		add("etcd:"+OlderEtcd, "etcd-"+OlderEtcd, func(t *tree) { t.copy("usr/local/bin/etcd", s.tool("etcd-3.5", "server")) })
	}
	for version, tool := range kubernetes {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
			add(program+":"+version, program+"-"+version, func(t *tree) {
				t.userland(s.tools["userland"])
				t.copy("usr/local/bin/"+program, s.tool(tool, program))
			})
		}
		add("siderolabs/kubelet:"+version, "kubelet-"+version, func(t *tree) {
			t.userland(s.tools["userland"])
			t.link("/run", "var/run")
			t.copy("usr/local/libexec/kubelet", s.tool(tool, "kubelet"))
			t.own("usr/local/bin/kubelet", "kubelet")
		})
	}
	return images, errors.Join(errs...)
}

// App returns an image that runs until it is stopped, to stand for any workload.
func (s *Store) App(ctx context.Context) (v1.Image, error) { return s.image(ctx, "app", s.fillApp) }

func (s *Store) fillApp(t *tree) {
	t.copy("bin/busybox", s.tool("userland", "usr/bin/busybox"))
	t.link("busybox", "bin/sh")
	t.own(entrypoint, "idle")
}

// Installer returns the image that installs a release. A node pulls only the layers that it has not seen.
func (s *Store) Installer(ctx context.Context, release Release) (v1.Image, error) {
	boot, err := s.Boot(ctx, release)
	if err != nil {
		return nil, err
	}
	common, commonErr := s.layer(ctx, "installer", func(t *tree) {
		t.userland(s.tools["vm-userland"])
		t.link("lts_6.12.conf", "usr/share/xfsprogs/mkfs/lts_6.18.conf")
		t.own("usr/bin/installer", "installer")
		t.copy("usr/install/amd64/"+Kernel, filepath.Join(boot, Kernel))
	})
	program, programErr := s.layer(ctx, "installer-"+release.Version, func(t *tree) {
		t.retagged("usr/libexec/installer", s.tool("talos", "installer"), release.Version)
	})
	system, systemErr := s.layer(ctx, "initramfs-"+release.String(), func(t *tree) {
		t.copy("usr/install/amd64/"+Initramfs, filepath.Join(boot, Initramfs))
	})
	if err := errors.Join(commonErr, programErr, systemErr); err != nil {
		return nil, err
	}
	return imageOf(common, program, system)
}

// entrypoint matters to the app only. Talos names the program of every other image.
const entrypoint = "/bin/idle"

func (s *Store) image(ctx context.Context, name string, fill func(*tree)) (v1.Image, error) {
	only, err := s.layer(ctx, name, fill)
	if err != nil {
		return nil, err
	}
	return imageOf(only)
}

// layer is not compressed, since unpacking is what takes a slow node longest.
func (s *Store) layer(ctx context.Context, name string, fill func(*tree)) (v1.Layer, error) {
	const described = "layer.json"
	dir, err := s.once(ctx, "layer-"+name, func(out *tree) {
		content := &tree{ctx: ctx, dir: out.path("content")}
		fill(content)
		out.do(func() error { return content.archive(out.path("layer")) })
		out.do(func() error { return s.keep(out.path("layer"), out.path(described)) })
		out.remove("content")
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

func imageOf(layers ...v1.Layer) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layers...)
}
