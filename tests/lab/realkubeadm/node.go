package realkubeadm

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Node is one kubeadm node.
type Node struct {
	scenario.Machine
	*rig.Power
	// Number counts the nodes from 1, control planes first.
	Number int

	cluster   *Cluster
	dir       string
	container *rig.Container
}

// Run runs a shell script as root, and returns its standard output. The script ends at the first command that fails,
// and the error then has all that it printed. Run does not go through sshd.
func (n *Node) Run(ctx context.Context, script string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := n.container.Command(ctx, "sh", "-ec", script)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, askTimeout
	if err := cmd.Run(); err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
		return stdout.String(), fmt.Errorf("on %s, %s: %w\n%s%s", n.Name, first, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Path is where a file of the node's disk is for this process, also while the node is off. /run and /tmp are not on
// the disk, and an absolute symbolic link leads to the host's file, not to the node's.
func (n *Node) Path(path string) string { return filepath.Join(n.dir, rig.Disk, path) }

// EraseEtcd empties etcd's folder.
func (n *Node) EraseEtcd() error { return os.RemoveAll(n.Path("/var/lib/etcd/member")) }

// PodSubnet has the addresses of the node's pods. It is fixed, and need not be the Node's podCIDR.
func (n *Node) PodSubnet() netip.Prefix {
	address := netip.MustParsePrefix(rig.PodCIDR).Addr().As4()
	address[2] = byte(n.Number - 1)
	return netip.PrefixFrom(netip.AddrFrom4(address), 24)
}
