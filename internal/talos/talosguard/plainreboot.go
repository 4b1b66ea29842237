package talosguard

import (
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// PlainReboot judges a reboot that is to change nothing.
func PlainReboot(node cluster.Node) []guard.Finding {
	if node.Talos.InContainer() {
		return []guard.Finding{{
			Guard: guard.NextBoot, Level: guard.Refuse, Subject: node.Name, Seen: "It runs in a container, where Talos cannot reboot.", Next: "Restart the container.",
		}}
	}
	return append(StagedConfig([]cluster.Node{node}), Unrendered([]cluster.Node{node})...)
}
