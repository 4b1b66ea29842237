package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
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
	return s.Once(ctx, "boot-"+release.String(), func(out *parts.Tree) {
		found, _ := filepath.Glob(s.Tool("linux", "usr/lib/modules/*"))
		if len(found) != 1 {
			out.Do(func() error { return fmt.Errorf("%s should hold the modules of one kernel", s.Tool("linux", "")) })
			return
		}
		modules, linux := found[0], filepath.Base(found[0])

		root := parts.NewTree(ctx, out.Path("root"))
		s.fillMachineRoot(root, release)
		root.Copy("usr/lib/modules/"+linux, modules)
		root.Remove("usr/lib/modules/" + linux + "/" + Kernel)
		root.Run("depmod", "--basedir", ".", linux)

		early := parts.NewTree(ctx, out.Path("early"))
		early.Do(root.Err)
		s.fillInitramfs(early, release)
		addEarlyModules(ctx, early, root.Path(""), linux)
		early.Run("mksquashfs", root.Path(""), "rootfs.sqsh", "-quiet", "-comp", "zstd", "-Xcompression-level", "5", "-b", "256K")
		early.Run("sh", "-c", `find . | cpio --quiet --create --format=newc >"$0"`, out.Path(Initramfs))

		out.Do(early.Err)
		out.Copy(Kernel, filepath.Join(modules, Kernel))
		out.Remove("root", "early")
	})
}

func (s *Store) fillMachineRoot(t *parts.Tree, release Release) {
	t.Userland(s.Tool("vm-userland", ""))
	s.addTalos(t, release.Version)
	if release.Broken {
		t.Embed("etc/cri/conf.d/10-lab.part", recipe, "10-broken.part")
	}
	t.Link("udevadm", "usr/bin/systemd-udevd")
	t.Link("kmod", "usr/bin/modprobe")
	// Talos asks for the defaults of its own kernel's series.
	t.Link("lts_6.12.conf", "usr/share/xfsprogs/mkfs/lts_6.18.conf")
	// Debian's other rules run programs that are not there, which is slow under emulation.
	const storage = "usr/lib/udev/rules.d/60-persistent-storage.rules"
	t.Remove(filepath.Dir(storage), "usr/lib/grub")
	t.Copy(storage, s.Tool("vm-userland", storage))
}

func (s *Store) fillInitramfs(t *parts.Tree, release Release) {
	t.Embed("init", recipe, "vm-init")
	t.Copy("bin/busybox", s.Tool("userland", "usr/bin/busybox"))
	for _, applet := range []string{"cat", "insmod", "rm"} {
		t.Link("busybox", "bin/"+applet)
	}
	retag(t, "talos-init", s.Tool("talos", "init"), release.Version)

	// The factory marks its images with an extension that holds nothing, and whose version is the schematic.
	t.Write("extensions.yaml", fmt.Appendf(nil, "layers: [{image: schematic.sqsh, metadata: {name: schematic, version: %q}}]\n", Schematic))
	t.Mkdir("nothing")
	t.Run("mksquashfs", "nothing", "schematic.sqsh", "-quiet")
	t.Remove("nothing")
}

// addEarlyModules adds the modules, and a list of them in which each follows those that it needs.
func addEarlyModules(ctx context.Context, t *parts.Tree, root, linux string) {
	var order []string
	t.Do(func() error {
		args := append([]string{"--dirname", root, "--set-version", linux, "--config", os.DevNull, "--show-depends", "--all"}, earlyModules...)
		listed, err := exec.CommandContext(ctx, "modprobe", args...).Output()
		for line := range strings.Lines(string(listed)) {
			if words := strings.Fields(line); words[0] == "insmod" && !slices.Contains(order, filepath.Base(words[1])) {
				order = append(order, filepath.Base(words[1]))
				t.Copy("modules/"+filepath.Base(words[1]), words[1])
			}
		}
		if err != nil {
			return fmt.Errorf("listing the kernel's modules: %w", err)
		}
		return t.Err()
	})
	t.Write("modules/order", []byte(strings.Join(order, "\n")))
}
