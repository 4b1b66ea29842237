package realkubeadm

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// maskedUnits would change the host's kernel, need hardware, or act on their own during a test.
var maskedUnits = strings.Fields(`
	systemd-sysctl.service systemd-modules-load.service kmod-static-nodes.service modprobe@.service systemd-binfmt.service
	proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount systemd-udevd.service systemd-udev-trigger.service
	systemd-pstore.service systemd-journald-audit.socket systemd-random-seed.service systemd-remount-fs.service
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount
	getty.target console-getty.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service`)

// wire makes each node's container, with a route to the pods of every other node.
func (c *Cluster) wire(context.Context) (err error) {
	for _, n := range c.nodes {
		if n.container, err = c.NewContainer(n.Machine, n.dir); err != nil {
			return err
		}
		n.Power = c.NewPower(n.container, n.dir+".log")
		var routes strings.Builder
		// A pod that dials a Service before kube-proxy has made its rules would otherwise wait 30 seconds for an answer.
		fmt.Fprintf(&routes, "rule add from %s to %s unreachable\n", rig.PodCIDR, rig.ServiceCIDR)
		for _, other := range c.nodes {
			if other != n {
				fmt.Fprintf(&routes, "route add %s via %s\n", other.PodSubnet(), other.Address)
			}
		}
		if err := n.container.IP("%s", &routes); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) install(ctx context.Context) error { return onEach(ctx, c.nodes, (*Node).install) }

// install boots the node, and leaves it as an operator would just before kubeadm.
func (n *Node) install(ctx context.Context) error {
	if err := n.fillDisk(ctx); err != nil {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	err := n.container.Install(rig.System{
		Root: specs.Root{Path: n.Path("/")},
		Init: "/usr/local/sbin/lab-init",
		Env:  []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "container=hop-lab"},
	})
	if err != nil {
		return err
	}
	n.PowerOn()
	if err := n.await(ctx, func(ctx context.Context) error { _, err := n.BootID(ctx); return err }); err != nil {
		return err
	}
	script, err := n.render("setup/install.sh")
	if err == nil {
		_, err = n.Run(ctx, string(script))
	}
	return err
}

// fillDisk copies the root, so that no remount inside the node can reach the host's disk.
func (n *Node) fillDisk(ctx context.Context) error {
	c := n.cluster
	wrapper, err := c.store.RuncWrapper(ctx)
	if err != nil {
		return err
	}
	t := parts.NewTree(ctx, n.Path("/"))
	t.Copy(".", c.store.Debian())
	t.Copy("usr/local/sbin/runc", wrapper)
	t.Link("/usr/sbin/runc", "usr/libexec/runc")
	for _, unit := range maskedUnits {
		t.Link(os.DevNull, "etc/systemd/system/"+unit)
	}
	machineID := make([]byte, 16)
	rand.Read(machineID)
	t.WriteMode("etc/machine-id", fmt.Appendf(nil, "%x\n", machineID), 0o444)
	t.Remove("var/lib/dbus/machine-id")
	n.addSSHKeys(t)
	n.overlay(t, "every")
	n.overlay(t, string(c.scenario.Layout))
	if !c.kubespray() {
		return t.Err()
	}
	for _, program := range supply.Programs() {
		t.Copy("usr/local/bin/"+program, c.store.Binary(n.Kubernetes, program))
	}
	if n.ControlPlane {
		n.overlay(t, "kubespray-control-plane")
		c.addExternalEtcd(t)
	}
	return t.Err()
}
