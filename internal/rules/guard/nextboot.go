package guard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// NextBoot blocks the reboot of a node on which a Talos hop left an image installed and not booted,
// since that reboot would upgrade it unguarded.
func NextBoot(reboots []cluster.Node, progress cluster.Progress, by cluster.Component) []Finding {
	var findings []Finding
	for _, node := range reboots {
		if step, ok := progress[cluster.Talos].Steps[node.Address]; ok && by != cluster.Talos && step.BootID == node.BootID {
			findings = append(findings, Finding{
				Guard: NodeUnhealthy, Level: Block, Subject: node.Name,
				Seen: fmt.Sprintf("An unfinished Talos hop installed %s on it, and any reboot would start that.", step.Image),
				Next: "Finish or roll back the Talos hop first.",
			})
		}
	}
	return findings
}

// StagedConfig blocks the reboot of a node that would wake up with a config which nobody reviewed with this hop.
func StagedConfig(reboots []cluster.Node) []Finding {
	var findings []Finding
	for _, node := range reboots {
		if node.StagedConfig != nil {
			findings = append(findings, Finding{
				Guard: ConfigHazard, Level: Block, Subject: node.Name,
				Seen: "Its next boot has another machine config than the active one (staged, or being tried), so the reboot would change that too.",
				Next: "Apply the config that you want with `talosctl apply-config` first.",
			})
		}
	}
	return findings
}

// OlderTalos refuses to take a node down to a Talos that cannot read parts of its config, and so would not come up.
func OlderTalos(node string, target version.Version, unreadable []string) []Finding {
	if len(unreadable) == 0 {
		return nil
	}
	return []Finding{{
		Guard: ConfigRejected, Level: Refuse, Subject: node,
		Seen: fmt.Sprintf("Its machine config has %s, which Talos %s cannot read.", strings.Join(unreadable, ", "), target.Line()),
		Next: fmt.Sprintf("First apply a config rendered for Talos %s. The last hop's backup holds the one from before it.", target.Line()),
	}}
}
