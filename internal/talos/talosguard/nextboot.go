package talosguard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// NextBoot blocks the reboot of a node on which a Talos hop left an image installed and not booted,
// since that reboot would upgrade it unguarded.
func NextBoot(reboots []cluster.Node, progress cluster.Progress) []guard.Finding {
	var findings []guard.Finding
	for _, node := range reboots {
		if step, ok := progress[cluster.Talos].Steps[node.Address]; ok && step.BootID == node.BootID {
			findings = append(findings, guard.Finding{
				Guard: guard.NodeUnhealthy, Level: guard.Block, Subject: node.Name,
				Seen: fmt.Sprintf("An unfinished Talos hop installed %s on it, and any reboot would start that.", step.Image),
				Next: "Finish or roll back the Talos hop first.",
			})
		}
	}
	return findings
}

// StagedConfig blocks the reboot of a node that would wake up with a config which nobody reviewed with this hop.
func StagedConfig(reboots []cluster.Node) []guard.Finding {
	var findings []guard.Finding
	for _, node := range reboots {
		if node.StagedConfig != nil {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigHazard, Level: guard.Block, Subject: node.Name,
				Seen: "Its next boot has another machine config than the active one (staged, or being tried), so the reboot would change that too.",
				Next: "Apply the config that you want with `talosctl apply-config` first.",
			})
		}
	}
	return findings
}

// OlderTalos refuses to take a node down to a Talos that cannot read parts of its config, and so would not come up.
func OlderTalos(node string, target version.Version, unreadable []string) []guard.Finding {
	if len(unreadable) == 0 {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ConfigRejected, Level: guard.Refuse, Subject: node,
		Seen: fmt.Sprintf("Its machine config has %s, which Talos %s cannot read.", strings.Join(unreadable, ", "), target.Line()),
		Next: fmt.Sprintf("First apply a config rendered for Talos %s. The last hop's backup holds the one from before it.", target.Line()),
	}}
}

// StagedConfigLost warns of a config that was staged for a node's next boot when an unfinished hop began, and is not now.
func StagedConfigLost(node, backup string) guard.Finding {
	return guard.Finding{
		Guard: guard.ConfigDropped, Level: guard.Warn, Subject: node,
		Seen: "It had a config staged for its next boot when this hop began, and has none now. A run that is killed in the middle of an edit loses it.",
		Next: fmt.Sprintf("Unless you applied it yourself, take it from %s, give it the new image tags, and stage it again after the hop.", backup),
	}
}
