package image

import (
	"bytes"
	"context"
	"os"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// ContainerInit is the program that a container node starts with.
const ContainerInit = "/usr/bin/container-init"

// ContainerRoot returns the root file system of a container node.
func (s *Store) ContainerRoot(ctx context.Context, version string) (string, error) {
	wrapper, err := s.RuncWrapper(ctx)
	if err != nil {
		return "", err
	}
	return s.Once(ctx, "container-"+version, func(t *parts.Tree) {
		t.Userland(s.Tool("userland", ""))
		s.addTalos(t, version)
		t.Embed(ContainerInit, recipe, "container-init")
		t.Touch("usr/etc/in-container", "etc/hostname")
		t.Copy("usr/libexec/runc", s.Runc())
		t.Copy("usr/bin/runc", wrapper)
	})
}

// addTalos adds what Talos's own build puts in a root file system, and a CNI.
func (s *Store) addTalos(t *parts.Tree, version string) {
	retag(t, "usr/bin/init", s.Tool("talos", "machined"), version)
	retag(t, "etc/os-release", s.Tool("talos", "../share/os-release"), version)
	t.Link("init", "usr/bin/poweroff", "usr/bin/shutdown", "usr/bin/reboot", "usr/bin/dashboard")
	for name, source := range map[string]string{
		"usr/bin/containerd":              "containerd",
		"usr/bin/containerd-shim-runc-v2": "containerd-shim-runc-v2",
		"etc/containerd/config.toml":      "../share/containerd.toml",
		"etc/cri/containerd.toml":         "../share/cri-containerd.toml",
		"etc/cri/conf.d/00-base.part":     "../share/cri-plugin.part",
		"usr/share/zoneinfo/Etc/UTC":      "../share/UTC",
	} {
		t.Copy(name, s.Tool("talos", source))
	}
	t.Copy("usr/bin/runc", s.Runc())

	// The root is read-only, so whatever Talos mounts over has to be there.
	t.Mkdir(strings.Fields(`
		.extra boot/EFI mnt system opt/containerd/bin opt/containerd/lib
		etc/cni/net.d etc/cri/conf.d/hosts etc/kubernetes/manifests
		usr/etc usr/lib/firmware usr/lib/modules usr/libexec/kubernetes usr/local/lib/kubelet/credentialproviders usr/share/spdx`)...)
	t.Touch(strings.Fields(`
		etc/extensions.yaml etc/hosts etc/machine-id etc/nfsmount.conf etc/resolv.conf etc/ssl/certs/ca-certificates.crt
		etc/cri/conf.d/01-registries.part etc/cri/conf.d/20-customization.part etc/cri/conf.d/base-spec.json etc/cri/conf.d/cri.toml
		etc/iscsi/initiatorname.iscsi etc/nvme/hostid etc/nvme/hostnqn etc/selinux/targeted/contexts/files/file_contexts`)...)
	t.Link("/usr/share/zoneinfo/Etc/UTC", "etc/localtime")
	t.Link("ca-certificates.crt", "etc/ssl/certs/ca-certificates")
	t.Link("/etc/ssl", "etc/pki", "etc/ca-certificates", "usr/share/ca-certificates", "usr/local/share/ca-certificates")

	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		t.Copy("usr/lib/cni/"+plugin, s.Tool("cni", "usr/lib/cni/"+plugin))
	}
	t.Embed("etc/cri/conf.d/10-lab.part", recipe, "10-lab.part")
	t.Embed("usr/share/cni.template", recipe, "cni.template")
}

// retag takes a file of the one Talos build, under another version. The version is an embedded file, which no
// linker flag can set, so it is replaced where it stands.
func retag(t *parts.Tree, name, source, version string) {
	content, err := os.ReadFile(source)
	t.Do(func() error { return err })
	t.Write(name, bytes.ReplaceAll(content, []byte(Talos), []byte(version)))
}
