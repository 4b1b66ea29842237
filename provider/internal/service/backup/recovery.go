package backup

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
)

// page is RECOVERY.md: the remedies that hold for one hop on one cluster, mildest first, with every address filled in.
type page struct {
	Source
	text strings.Builder
}

func recovery(source Source, m Manifest) string {
	p := &page{Source: source}
	fmt.Fprintf(&p.text, "# Recovering from this backup\n\n%s\nThe mildest remedy comes first. Run the commands in this folder.\n", report.Escape(m.String()))
	p.withHop()
	if p.Undo != "" {
		p.section("Roll the release back", "For when hop cannot. Helm goes back to the revision from before the hop, and hop's gates do not watch it.", p.Undo)
	}
	if m.Encrypted {
		p.section("Decrypt", "The remedies below need this. Set KEY to the file with your age identity.",
			`find . -name '*.age' | while read -r f; do age -d -i "$KEY" -o "${f%.age}" "$f"; done`)
	}
	if slices.Contains([]cluster.Component{"", cluster.Talos, cluster.Kubernetes, cluster.MachineConfig}, p.Component) {
		p.section("Put a machine config back", "Only for a node that is broken: use its line. This also puts back the Kubernetes versions that its config names.",
			configCommands(p.Cluster.Nodes)...)
	}
	if p.Component == cluster.Talos {
		p.previousTalos()
	}
	p.restoreEtcd()
	return p.text.String()
}

func (p *page) section(title, prose string, commands ...string) {
	fmt.Fprintf(&p.text, "\n## %s\n\n%s\n", title, prose)
	if len(commands) > 0 {
		p.text.WriteString("\n" + report.Fence("sh", strings.Join(commands, "\n")))
	}
}

func (p *page) withHop() {
	switch {
	case p.OneWay != "":
		p.section("Go forward", "Fix what stopped the hop, and run `pulumi up` again. "+report.Escape(p.OneWay))
	case p.From != p.To && p.Component != cluster.MachineConfig:
		p.section("Go back with hop", fmt.Sprintf("While the Kubernetes API answers, set the version to %s in the stack config, and run `pulumi up`.", report.Escape(p.From)))
	}
}

// crossesEtcd is the one thing that makes a Talos hop one-way.
func (p *page) crossesEtcd() bool { return p.Component == cluster.Talos && p.OneWay != "" }

func (p *page) previousTalos() {
	prose := "Only for a node that `talosctl version` shows on the new version: the command switches boot entries, so a second call goes forward again. " +
		"Put its config back first. It does not drain, and does not check etcd. One node at a time."
	nodes := p.Cluster.Nodes
	if p.crossesEtcd() {
		prose += "\n\n**Do not roll a control plane back this way.** Its older etcd may not start on the data, and quorum would be lost."
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node cluster.Node) bool { return node.ControlPlane })
	}
	p.section("Boot a node's previous Talos", prose, rollbackCommands(nodes)...)
}

func (p *page) restoreEtcd() {
	prose := "**The last resort**, for when quorum is lost for good. All that was written since the snapshot is lost. " +
		"**The reset erases the EPHEMERAL partition of every control plane, with any Longhorn replicas and local volumes under /var.** " +
		"Where etcd has a volume of its own (Talos 1.14), wipe ETCD too."
	controlPlanes := p.Cluster.ControlPlanes()
	var commands []string
	if p.crossesEtcd() {
		prose += "\n\nThe control planes go back to their previous Talos first, or etcd would rewrite the snapshot's data too. " +
			"Leave out the rollback of one that never left it, and let the others reboot before the reset."
		commands = slices.Concat(configCommands(controlPlanes), rollbackCommands(controlPlanes))
	}
	for _, node := range controlPlanes {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s reset --graceful=false --reboot --system-labels-to-wipe EPHEMERAL", word(node.Address)))
	}
	for _, node := range controlPlanes {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s service etcd   # wait for the state Preparing", word(node.Address)))
	}
	if len(controlPlanes) > 0 {
		commands = append(commands, fmt.Sprintf("talosctl -e %[1]s -n %[1]s bootstrap --recover-from %s", word(controlPlanes[0].Address), SnapshotFile))
	}
	p.section("Restore etcd", prose, commands...)
}

func configCommands(nodes []cluster.Node) (commands []string) {
	for _, node := range nodes {
		if node.Config != nil {
			commands = append(commands, fmt.Sprintf("talosctl -n %s apply-config --mode auto --file %s", word(node.Address), configFile(node.Name)))
		}
	}
	return commands
}

func rollbackCommands(nodes []cluster.Node) (commands []string) {
	for _, node := range nodes {
		commands = append(commands, fmt.Sprintf("talosctl -n %s rollback   # %s ran %s", word(node.Address), fileName(node.Name), node.Talos.Tag()))
	}
	return commands
}

var unsafeInAddress = regexp.MustCompile(`[^A-Za-z0-9.:_-]`)

// word keeps an address, which a node reports itself, from being more than one word to a shell.
func word(address string) string { return unsafeInAddress.ReplaceAllString(address, "_") }
