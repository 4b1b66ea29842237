package image

import (
	"context"
	"errors"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// Cluster returns the images that Talos pulls to run any version of Kubernetes that there is, by repository and tag.
// A mirror is not told the registry's name in its path, so there is none here.
func (s *Store) Cluster(ctx context.Context) (map[string]v1.Image, error) {
	images := map[string]v1.Image{}
	var errs []error
	add := func(reference string) func(v1.Image, error) {
		return func(image v1.Image, err error) { images[reference], errs = image, append(errs, err) }
	}
	add("pause:3.10.1")(s.App(ctx))
	add("etcd:" + Etcd)(s.etcd(ctx, "talos"))
	// Only a machine can reboot into another etcd.
	if s.Has("etcd-3.5") {
		add("etcd:" + OlderEtcd)(s.etcd(ctx, "etcd-3.5"))
	}
	for version, tool := range kubernetes {
		for _, program := range parts.Components() {
			add(program + ":" + version)(s.Program(ctx, tool, program))
		}
		const kubelet = "/usr/local/bin/kubelet"
		add("siderolabs/kubelet:" + version)(s.OnUserland(ctx, "kubelet-"+version, kubelet, func(t *parts.Tree) {
			t.Link("/run", "var/run")
			t.Copy("usr/local/libexec/kubelet", s.Tool(tool, "kubelet"))
			t.Write("usr/local/share/sysctls", []byte(parts.KubeletSysctls))
			t.Embed(kubelet, recipe, "kubelet")
		}))
	}
	return images, errors.Join(errs...)
}

func (s *Store) etcd(ctx context.Context, tool string) (v1.Image, error) {
	const etcd = "/usr/local/bin/etcd"
	only, err := s.Layer(ctx, "etcd-"+tool, func(t *parts.Tree) { t.Copy(etcd, s.Tool(tool, "server")) })
	if err != nil {
		return nil, err
	}
	return parts.Image(etcd, only)
}

// Installer returns the image that installs a release. A node pulls only the layers that it has not seen.
func (s *Store) Installer(ctx context.Context, release Release) (v1.Image, error) {
	boot, err := s.Boot(ctx, release)
	if err != nil {
		return nil, err
	}
	common, commonErr := s.Layer(ctx, "installer", func(t *parts.Tree) {
		t.Userland(s.Tool("vm-userland", ""))
		t.Link("lts_6.12.conf", "usr/share/xfsprogs/mkfs/lts_6.18.conf")
		t.Embed("usr/bin/installer", recipe, "installer")
		t.Copy("usr/install/amd64/"+Kernel, filepath.Join(boot, Kernel))
	})
	program, programErr := s.Layer(ctx, "installer-"+release.Version, func(t *parts.Tree) {
		retag(t, "usr/libexec/installer", s.Tool("talos", "installer"), release.Version)
	})
	system, systemErr := s.Layer(ctx, "initramfs-"+release.String(), func(t *parts.Tree) {
		t.Copy("usr/install/amd64/"+Initramfs, filepath.Join(boot, Initramfs))
	})
	if err := errors.Join(commonErr, programErr, systemErr); err != nil {
		return nil, err
	}
	return parts.Image("/usr/bin/installer", common, program, system)
}
