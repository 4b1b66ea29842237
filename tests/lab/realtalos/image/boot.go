package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Schematic is the image factory's ID of the schematic that changes nothing, which QEMU machines report.
const Schematic = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"

// The files in a folder that Boot returns. Talos's installer looks for these names, and takes a plain archive too.
const (
	Kernel    = "vmlinuz"
	Initramfs = "initramfs.xz"
)

// earlyModules are needed before Talos has a root file system to load modules from, or are taken for granted by it.
var earlyModules = strings.Fields(`loop squashfs overlay xfs vfat nls_cp437 nls_ascii nls_iso8859-1 nls_utf8 configfs
	virtio_blk virtio_net virtio-rng br_netfilter veth nf_tables nf_conntrack`)

// Release is a Talos for QEMU machines.
type Release struct {
	Version string
	// Broken boots, but its Node never turns Ready.
	Broken bool
}

func (r Release) String() string {
	if r.Broken {
		return r.Version + "-broken"
	}
	return r.Version
}

// Boot returns a folder with the kernel and the initramfs of a release.
func (s *Store) Boot(ctx context.Context, release Release) (string, error) {
	return s.once(ctx, "boot-"+release.String(), func(out *tree) {
		found, _ := filepath.Glob(s.tool("linux", "usr/lib/modules/*"))
		if len(found) != 1 {
			out.err = fmt.Errorf("%s should hold the modules of one kernel", s.tools["linux"])
			return
		}
		modules, linux := found[0], filepath.Base(found[0])

		root := &tree{ctx: ctx, dir: out.path("root")}
		s.fillMachineRoot(root, release)
		root.copy("usr/lib/modules/"+linux, modules)
		root.remove("usr/lib/modules/" + linux + "/" + Kernel)
		root.run("depmod", "--basedir", ".", linux)

		early := &tree{ctx: ctx, dir: out.path("early"), err: root.err}
		s.fillInitramfs(early, release)
		addEarlyModules(early, root.dir, linux)
		early.run("mksquashfs", root.dir, "rootfs.sqsh", "-quiet", "-comp", "zstd", "-Xcompression-level", "5", "-b", "256K")
		early.run("sh", "-c", `find . | cpio --quiet --create --format=newc >"$0"`, out.path(Initramfs))

		out.err = early.err
		out.copy(Kernel, filepath.Join(modules, Kernel))
		out.remove("root", "early")
	})
}

func (s *Store) fillMachineRoot(t *tree, release Release) {
	t.userland(s.tools["vm-userland"])
	s.addTalos(t, release.Version)
	if release.Broken {
		t.own("etc/cri/conf.d/10-lab.part", "10-broken.part")
	}
	t.link("udevadm", "usr/bin/systemd-udevd")
	t.link("kmod", "usr/bin/modprobe")
	// Talos asks for the defaults of its own kernel's series.
	t.link("lts_6.12.conf", "usr/share/xfsprogs/mkfs/lts_6.18.conf")
	// Debian's other rules run programs that are not there, which is slow under emulation.
	const storage = "usr/lib/udev/rules.d/60-persistent-storage.rules"
	t.remove(filepath.Dir(storage), "usr/lib/grub")
	t.copy(storage, s.tool("vm-userland", storage))
}

func (s *Store) fillInitramfs(t *tree, release Release) {
	t.own("init", "vm-init")
	t.copy("bin/busybox", s.tool("userland", "usr/bin/busybox"))
	for _, applet := range []string{"cat", "insmod", "rm"} {
		t.link("busybox", "bin/"+applet)
	}
	t.retagged("talos-init", s.tool("talos", "init"), release.Version)

	// The factory marks its images with an extension that holds nothing, and whose version is the schematic.
	t.write("extensions.yaml", fmt.Appendf(nil, "layers: [{image: schematic.sqsh, metadata: {name: schematic, version: %q}}]\n", Schematic))
	t.mkdir("nothing")
	t.run("mksquashfs", "nothing", "schematic.sqsh", "-quiet")
	t.remove("nothing")
}

// addEarlyModules adds the modules, and a list of them in which each follows those that it needs.
func addEarlyModules(t *tree, root, linux string) {
	var order []string
	t.do(func() error {
		args := append([]string{"--dirname", root, "--set-version", linux, "--config", os.DevNull, "--show-depends", "--all"}, earlyModules...)
		listed, err := exec.CommandContext(t.ctx, "modprobe", args...).Output()
		for line := range strings.Lines(string(listed)) {
			if words := strings.Fields(line); words[0] == "insmod" && !slices.Contains(order, filepath.Base(words[1])) {
				order = append(order, filepath.Base(words[1]))
				t.copy("modules/"+filepath.Base(words[1]), words[1])
			}
		}
		if err != nil {
			return fmt.Errorf("listing the kernel's modules: %w", err)
		}
		return t.err
	})
	t.write("modules/order", []byte(strings.Join(order, "\n")))
}
