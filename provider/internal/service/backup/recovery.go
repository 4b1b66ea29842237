package backup

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
)

// recovery writes Talos's disaster recovery out for this cluster, so that nobody has to fill in addresses at night.
func recovery(c *cluster.Cluster, m Manifest) string {
	var text strings.Builder
	section := func(title, prose string, commands ...string) {
		fmt.Fprintf(&text, "\n## %s\n\n%s\n\n%s", title, prose, report.Fence("sh", strings.Join(commands, "\n")))
	}
	fmt.Fprintf(&text, "# Recovering from this backup\n\nTaken %s, before %s, from cluster %s. Run the commands in this folder.\n",
		m.Taken.Format(time.DateTime+" MST"), report.Escape(fmt.Sprintf("%s %s to %s", m.Component, m.From, m.To)), report.Escape(m.ClusterID))
	text.WriteString("\nIf the Kubernetes API still answers, first try putting the old version back in the stack config: hop then rolls back under its gates.\n")

	if m.Encrypted {
		section("Decrypt", "Set KEY to the file with your age identity.",
			`find . -name '*.age' | while read -r f; do age -d -i "$KEY" -o "${f%.age}" "$f"; done`)
	}

	var configs, rollbacks []string
	for _, node := range c.Nodes {
		if node.Config != nil {
			configs = append(configs, fmt.Sprintf("talosctl -n %s apply-config --mode auto --file %s", word(node.Address), configFile(node.Name)))
		}
		rollbacks = append(rollbacks, fmt.Sprintf("talosctl -n %s rollback   # %s ran %s", word(node.Address), fileName(node.Name), node.Talos.Tag()))
	}
	if m.Component == cluster.Talos {
		section("Boot a node's previous Talos", "Only for a node that `talosctl version` shows on the new version: the command switches boot entries, "+
			"so a second call goes forward again. It does not drain, and does not check etcd. One node at a time.", rollbacks...)
	}
	section("Put a machine config back", "This also puts back the Kubernetes versions that the config names. Use the line of the node concerned.", configs...)
	section("Restore etcd", "**The last resort**, for when quorum is lost for good, or to go back across an etcd minor. "+
		"All that was written since the snapshot is lost. **The reset erases the EPHEMERAL partition of every control plane, with any Longhorn "+
		"replicas and local volumes under /var.** Where etcd has a volume of its own (Talos 1.14), wipe ETCD instead.",
		restoreCommands(c)...)
	return text.String()
}

func restoreCommands(c *cluster.Cluster) []string {
	var commands []string
	controlPlanes := c.ControlPlanes()
	for _, node := range controlPlanes {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s reset --graceful=false --reboot --system-labels-to-wipe EPHEMERAL", word(node.Address)))
	}
	for _, node := range controlPlanes {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s service etcd   # wait for the state Preparing", word(node.Address)))
	}
	if len(controlPlanes) > 0 {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s bootstrap --recover-from %s", word(controlPlanes[0].Address), SnapshotFile))
	}
	return commands
}

var unsafeInAddress = regexp.MustCompile(`[^A-Za-z0-9.:_-]`)

// word keeps an address, which a node reports itself, from being more than one word to a shell.
func word(address string) string { return unsafeInAddress.ReplaceAllString(address, "_") }
