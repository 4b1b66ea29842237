package realtalos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

const (
	qemu     = "qemu-system-x86_64"
	diskSize = 16 << 30
)

// vmNode is a QEMU machine without acceleration. It starts with a blank disk, and installs Talos there.
type vmNode struct {
	*Node
	// bootFiles is the folder with the kernel and the initramfs for the first boot.
	bootFiles string
}

func (c *Cluster) buildVM(ctx context.Context, n *Node) (rig.Hardware, error) {
	bootFiles, err := c.store.Boot(ctx, image.Release{Version: n.Talos})
	if err != nil {
		return nil, err
	}
	if err := rig.IP("tuntap add %s mode tap\nlink set %[1]s master %s up", n.Name, rig.Bridge); err != nil {
		return nil, err
	}
	c.OnClose(func() error { return rig.IP("link delete %s", n.Name) })
	node := &vmNode{Node: n, bootFiles: bootFiles}
	return node, errors.Join(os.WriteFile(node.disk(), nil, 0o600), os.Truncate(node.disk(), diskSize))
}

func (n *vmNode) disk() string { return filepath.Join(n.dir, "disk") }

// installed looks for the boot sector's signature, since a first boot can end in a panic.
func (n *vmNode) installed() bool {
	disk, err := os.Open(n.disk())
	if err != nil {
		return false
	}
	defer disk.Close()
	signature := make([]byte, 2)
	_, err = disk.ReadAt(signature, 510)
	return err == nil && string(signature) == "\x55\xaa"
}

func (n *vmNode) Boot() *exec.Cmd {
	address := n.Address.As4()
	args := []string{
		// Talos needs x86-64-v2. -no-reboot ends QEMU in place of a reset, so that the second boot can be from the disk.
		"-accel", "tcg,thread=multi", "-smp", "2", "-cpu", "Nehalem", "-m", "3G", "-no-reboot", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-drive", "if=virtio,format=raw,cache=unsafe,file=" + strings.ReplaceAll(n.disk(), ",", ",,"),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + n.Name,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=net,romfile=,mac=02:00:00:01:%02x:%02x", address[2], address[3]),
		"-device", "virtio-rng-pci",
	}
	if !n.installed() {
		args = append(args, "-kernel", filepath.Join(n.bootFiles, image.Kernel), "-initrd", filepath.Join(n.bootFiles, image.Initramfs),
			"-append", strings.Join([]string{
				"talos.platform=metal slab_nomerge pti=on console=ttyS0 net.ifnames=0 sysctl.kernel.kexec_load_disabled=1",
				"talos.dashboard.disabled=1 talos.auditd.disabled=1 nopti mitigations=off panic=-1",
				fmt.Sprintf("ip=%s::%s:255.255.0.0:%s:eth0:off:%[2]s::%[2]s", n.Address, rig.Gateway, n.Name),
				fmt.Sprintf("talos.config=http://%s/config/%s", rig.Mirror, n.Name),
			}, " "))
	}
	return exec.Command(qemu, args...)
}

func (*vmNode) Cut(running *tools.Child) { running.Kill() }
