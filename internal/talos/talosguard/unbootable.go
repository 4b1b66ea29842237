package talosguard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// ConfigFlaws blocks a config that Talos accepts, and then cannot boot or run. A flaw that a node has already only
// warns, unless this hop reboots it.
func ConfigFlaws(configs []NodeConfig) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) (findings []guard.Finding) {
		had := config.Live.Flaws(config.Host)
		for _, flaw := range config.Wanted.Flaws(config.Host) {
			finding := guard.Finding{Guard: guard.ConfigHazard, Level: guard.Block, Subject: flaw.Field, Seen: "On {nodes}, " + flaw.Why + ".", Next: flaw.Fix}
			// Only files wait for a boot to do their harm.
			if slices.Contains(had, flaw) && (!config.Reboots || !strings.HasPrefix(flaw.Field, "machine.files")) {
				finding.Level = guard.Warn
			}
			findings = append(findings, finding)
		}
		return findings
	})
}

// ConfigPlaceholders blocks input that was never rendered, which Talos would take literally.
func ConfigPlaceholders(configs []NodeConfig) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) (findings []guard.Finding) {
		for _, field := range config.Wanted.Placeholders(config.Live) {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigHazard, Level: guard.Block, Subject: field,
				Seen: "For {nodes}, it holds a placeholder that was never filled in, such as ${NAME}, {{ .name }} or ENC[...]. Talos would take that text as the value.",
				Next: "Render or decrypt the file first. hop fills in nothing.",
			})
		}
		return findings
	})
}

// LostAddress blocks the first link document of a node that has its address from Talos's default DHCP.
func LostAddress(node cluster.Node, live, wanted *machineconfig.Config) []guard.Finding {
	fromElsewhere := node.Talos.Platform != "metal" || slices.ContainsFunc(node.Talos.KernelArgs, func(arg string) bool { return strings.HasPrefix(arg, "ip=") })
	if fromElsewhere || !live.DefaultDHCP() || wanted.DefaultDHCP() || wanted.MayGive(node.Address) {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ConfigHazard, Level: guard.Block, Subject: node.Name,
		Seen: fmt.Sprintf("Any link document turns off Talos's default DHCP, and nothing in the new config gives it %s.", node.Address),
		Next: "Add a DHCPv4Config for its link, or that address, in the same change.",
	}}
}

// UnseenStaging warns of the nodes whose Talos does not show a staged config.
func UnseenStaging(nodes []cluster.Node) []guard.Finding {
	old := slices.DeleteFunc(slices.Clone(nodes), func(n cluster.Node) bool { return !n.OS.Version.Line().Less(version.Line{Major: 1, Minor: 10}) })
	if len(old) == 0 {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ConfigHazard, Level: guard.Warn,
		Seen: fmt.Sprintf("Talos before 1.10 does not say whether a config is staged, so this hop would boot or overwrite one on %s unseen.",
			strings.Join(cluster.Names(old), ", ")),
		Next: "If someone has used `talosctl apply-config --mode=staged` there, reboot those nodes first.",
	}}
}
