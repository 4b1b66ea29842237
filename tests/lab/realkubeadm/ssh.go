package realkubeadm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

const (
	// SSHConfigFile is the name of Cluster.SSHConfig in the lab's folder.
	SSHConfigFile = "ssh_config"
	// User logs in to every node, and has sudo without a password.
	User = "ops"
)

// clientSettings keep ssh from the user's keys, agent and known hosts.
const clientSettings = `Host *
  User %s
  IdentityFile %q
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %q
  GlobalKnownHostsFile none
  StrictHostKeyChecking yes
  UpdateHostKeys no
`

func (c *Cluster) sshFile(name string) string { return filepath.Join(c.dir, "ssh", name) }

// makeSSHKeys makes a key for User and one for each node, and writes the client's files.
func (c *Cluster) makeSSHKeys(ctx context.Context) error {
	t := parts.NewTree(ctx, c.sshFile(""))
	t.Mkdir(".")
	generate := func(name string) { t.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", name) }
	generate(User)
	var config, known []byte
	for _, n := range c.nodes {
		generate(n.Name)
		key, err := os.ReadFile(t.Path(n.Name + ".pub"))
		t.Do(func() error { return err })
		known = fmt.Appendf(known, "%s,%s %s", n.Name, n.Address, key)
		config = fmt.Appendf(config, "Host %s\n  HostName %s\n\n", n.Name, n.Address)
	}
	t.WriteMode("known_hosts", known, 0o600)
	config = fmt.Appendf(config, clientSettings, User, t.Path(User), t.Path("known_hosts"))
	return errors.Join(t.Err(), os.WriteFile(c.SSHConfig, config, 0o600))
}

func (n *Node) addSSHKeys(t *parts.Tree) {
	t.Copy("etc/ssh/ssh_host_ed25519_key", n.cluster.sshFile(n.Name))
	t.Copy("etc/ssh/ssh_host_ed25519_key.pub", n.cluster.sshFile(n.Name+".pub"))
	t.Copy("etc/ssh/authorized_keys/"+User, n.cluster.sshFile(User+".pub"))
}

// CutSSH ends the node's SSH connections and refuses new ones, also after a reboot. A command that ran over a
// connection loses its input and output, and is not killed.
func (n *Node) CutSSH(ctx context.Context) error {
	// A masked unit has lost its KillMode, and stopping it would end the commands too.
	_, err := n.Run(ctx, `systemctl stop ssh.service; systemctl mask ssh.service
for pid in $(ss -Htnp 'sport = :22' | grep -o 'pid=[0-9]*' | cut -d= -f2); do kill -KILL "$pid" || true; done`)
	return err
}

// RestoreSSH undoes CutSSH, and returns when sshd listens.
func (n *Node) RestoreSSH(ctx context.Context) error {
	_, err := n.Run(ctx, "systemctl unmask ssh.service; systemctl start ssh.service")
	return err
}
