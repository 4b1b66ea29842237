package talosguard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func warnOn(nodes []cluster.Node, seen, next string) []guard.Finding {
	if len(nodes) == 0 {
		return nil
	}
	return []guard.Finding{{Guard: guard.Outage, Level: guard.Warn, Seen: fmt.Sprintf(seen, strings.Join(cluster.Names(nodes), ", ")), Next: next}}
}

// StagedUpgrade warns of the nodes that install while they boot.
func StagedUpgrade(nodes []cluster.Node) []guard.Finding {
	return warnOn(nodes, "Without a drain, %s will pull the installer once more while booting, before any pod runs.",
		"Check that the registry does not run there. hop waits for rollout.timeouts.pull on top of rollout.timeouts.node.")
}

// NoForcedReboot warns of the nodes that cannot be rebooted as rollout.reboot asks.
func NoForcedReboot(nodes []cluster.Node) []guard.Finding {
	return warnOn(nodes, "rollout.reboot is force, but Talos offers that neither before 1.12 nor in its single upgrade call, so %s will reboot as usual.", "")
}
