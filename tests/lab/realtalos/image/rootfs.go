package image

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// ContainerInit is the program that a container node starts with.
const ContainerInit = "/usr/bin/container-init"

// ContainerRoot returns the root file system of a container node.
func (s *Store) ContainerRoot(ctx context.Context, version string) (string, error) {
	return s.once(ctx, "container-"+version, func(t *tree) {
		t.userland(s.tools["userland"])
		s.addTalos(t, version)
		t.own(ContainerInit, "container-init")
		t.touch("usr/etc/in-container", "etc/hostname")
		t.copy("usr/libexec/runc", s.Runc())
		t.remove("usr/bin/runc")
		t.do(func() error {
			root, err := tools.Root()
			if err != nil {
				return err
			}
			cmd := exec.CommandContext(ctx, "go", "build", "-C", root, "-o", t.path("usr/bin/runc"), "./tests/lab/realtalos/image/runc")
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
			return tools.Run(cmd)
		})
	})
}

// addTalos adds what Talos's own build puts in a root file system, and a CNI.
func (s *Store) addTalos(t *tree, version string) {
	t.retagged("usr/bin/init", s.tool("talos", "machined"), version)
	t.retagged("etc/os-release", s.tool("talos", "../share/os-release"), version)
	t.link("init", "usr/bin/poweroff", "usr/bin/shutdown", "usr/bin/reboot", "usr/bin/dashboard")
	for name, source := range map[string]string{
		"usr/bin/containerd":              "containerd",
		"usr/bin/containerd-shim-runc-v2": "containerd-shim-runc-v2",
		"etc/containerd/config.toml":      "../share/containerd.toml",
		"etc/cri/containerd.toml":         "../share/cri-containerd.toml",
		"etc/cri/conf.d/00-base.part":     "../share/cri-plugin.part",
		"usr/share/zoneinfo/Etc/UTC":      "../share/UTC",
	} {
		t.copy(name, s.tool("talos", source))
	}
	t.copy("usr/bin/runc", s.Runc())

	// The root is read-only, so whatever Talos mounts over has to be there.
	t.mkdir(strings.Fields(`
		.extra boot/EFI mnt system opt/containerd/bin opt/containerd/lib
		etc/cni/net.d etc/cri/conf.d/hosts etc/kubernetes/manifests
		usr/etc usr/lib/firmware usr/lib/modules usr/libexec/kubernetes usr/local/lib/kubelet/credentialproviders usr/share/spdx`)...)
	t.touch(strings.Fields(`
		etc/extensions.yaml etc/hosts etc/machine-id etc/nfsmount.conf etc/resolv.conf etc/ssl/certs/ca-certificates.crt
		etc/cri/conf.d/01-registries.part etc/cri/conf.d/20-customization.part etc/cri/conf.d/base-spec.json etc/cri/conf.d/cri.toml
		etc/iscsi/initiatorname.iscsi etc/nvme/hostid etc/nvme/hostnqn etc/selinux/targeted/contexts/files/file_contexts`)...)
	t.link("/usr/share/zoneinfo/Etc/UTC", "etc/localtime")
	t.link("ca-certificates.crt", "etc/ssl/certs/ca-certificates")
	t.link("/etc/ssl", "etc/pki", "etc/ca-certificates", "usr/share/ca-certificates", "usr/local/share/ca-certificates")

	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		t.copy("usr/lib/cni/"+plugin, s.tool("cni", "usr/lib/cni/"+plugin))
	}
	t.own("etc/cri/conf.d/10-lab.part", "10-lab.part")
	t.own("usr/share/cni.template", "cni.template")
}
