package talosguard

import (
	"cmp"
	"fmt"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// DeniedFlags refuses a config with a flag that Talos keeps for itself. A dry run does not show that.
func DeniedFlags(configs []NodeConfig, denied catalog.DeniedFlags) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) (findings []guard.Finding) {
		processes := []cluster.Process{cluster.Kubelet}
		if config.Wanted.ControlPlane() {
			processes = append(cluster.Processes(), cluster.EtcdProcess)
		}
		for _, process := range processes {
			for _, flag := range config.Wanted.ExtraArgs(process) {
				if !denied.Denies(config.Talos, process, flag) {
					continue
				}
				finding := guard.Finding{
					Guard: guard.ConfigRejected, Level: guard.Refuse, Subject: fmt.Sprintf("%s --%s", process, flag), Next: "Take it out of extraArgs.",
					Seen: fmt.Sprintf("%s. Talos %s would take the config on {nodes}, but could not start %s with it, now or after a reboot.",
						cmp.Or(denied[process][flag].Why, "Talos sets this flag itself"), config.Talos.Line(), process),
				}
				if config.weigh(config.has(process, flag)) == guard.Warn {
					finding.Level = guard.Warn
				}
				findings = append(findings, finding)
			}
		}
		return findings
	})
}

// Unrendered blocks a hop on a node whose components run on from an earlier config. They would take no new version,
// and would not come back from a reboot.
func Unrendered(nodes []cluster.Node) (findings []guard.Finding) {
	for _, node := range nodes {
		if node.Unrendered != "" {
			findings = append(findings, guard.Finding{
				Guard: guard.NodeUnhealthy, Level: guard.Block, Subject: node.Name,
				Seen: fmt.Sprintf("Its machine config is not in effect: %s. That component would not survive a reboot.", node.Unrendered),
				Next: fmt.Sprintf("Correct the config first. `talosctl -n %s logs controller-runtime` says what Talos objects to.", node.Address),
			})
		}
	}
	return findings
}

// ContainerReboots refuses a config that takes a reboot of a container, which Talos cannot do.
func ContainerReboots(nodes []cluster.Node) (findings []guard.Finding) {
	for _, node := range nodes {
		if node.Talos.InContainer() {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigRejected, Level: guard.Refuse, Subject: node.Name,
				Seen: "This change takes a reboot, and Talos cannot reboot in a container.",
				Next: "Leave out what needs the reboot, or make the container anew with that config.",
			})
		}
	}
	return findings
}
