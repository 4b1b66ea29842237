package backup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// page is RECOVERY.md: the remedies that hold for one hop on one cluster, mildest first, with every address filled in.
// Each section stands alone, and its commands are safe to run from top to bottom.
type page struct {
	Source
	encrypted bool
	text      strings.Builder
}

func recovery(source Source, m Manifest) string {
	p := &page{Source: source, encrypted: m.Encrypted}
	fmt.Fprintf(&p.text, "# Recovering from this backup\n\n%s\nThe mildest remedy comes first. Run the commands in this folder.\n", report.Escape(m.String()))
	if m.Encrypted {
		p.text.WriteString("They need KEY set to the path of the file with your age identity.\n")
	}
	p.withHop()
	p.byHand()
	p.restore()
	return p.text.String()
}

func (p *page) section(title, prose string, commands ...string) {
	fmt.Fprintf(&p.text, "\n## %s\n\n%s\n", title, strings.TrimSpace(prose))
	if len(commands) > 0 {
		p.text.WriteString("\n" + report.Fence("sh", strings.Join(commands, "\n")))
	}
}

func (p *page) withHop() {
	if p.Component == "" {
		return
	}
	p.section("Go on", "Fix what stopped the hop, and run `"+p.Command+"` again. "+report.Escape(p.Irreversible))
	if _, err := version.Parse(p.From); err != nil || p.Irreversible != "" || p.From == p.To {
		return
	}
	prose := fmt.Sprintf("Set the version to %s in the config, and run `%s`.", report.Escape(p.From), p.Command)
	if p.Revert != "" {
		prose = "First " + report.Escape(p.Revert) + ". " + prose
	}
	if p.MovesEtcd {
		prose += " hop sees to etcd's data, and none is lost. For that, every member of etcd must be healthy."
	}
	if p.Confirms {
		prose += " If the hop has completed or is paused, first add the waiver that the preview prints."
	}
	p.section("Go back with hop", prose)
}

func (p *page) byHand() {
	const title, when = "Go back by hand", "For when hop cannot. None of its checks watch this. "
	const afterwards = "Afterwards take the change out of the config, or the next update makes it again."
	if p.Undo != "" {
		p.section(title, when+afterwards, p.Undo)
		return
	}
	var commands []string
	for _, change := range slices.Backward(p.Changes) {
		if p.Irreversible == "" && (!p.MovesEtcd || !change.Node.ControlPlane) {
			commands = append(commands, change.Undo...)
		}
	}
	if len(commands) == 0 {
		return
	}
	if p.encrypted {
		commands = slices.Insert(commands, 0, `for f in machine-configs/*.age; do age -d -i "$KEY" -o "${f%.age}" "$f"; done`)
	}
	prose := when + "Wait until each node is healthy before you go on to the next. " + afterwards
	if p.MovesEtcd {
		prose += "\n\n**The control planes are left out. Do not roll them back by hand:** their older etcd would not start on the data, and quorum would be lost."
	}
	p.section(title, prose, commands...)
}

func (p *page) restore() {
	command := "hop restore . --force"
	if p.encrypted {
		command += ` --identity "$KEY"`
	}
	p.section("Restore the backup", "**The last resort. All that was written to Kubernetes since the backup is lost.** "+
		"The command shows its plan, and asks first. With `--force` it goes ahead even though etcd still has a quorum.", command)
}
