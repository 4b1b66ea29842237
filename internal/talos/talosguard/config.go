// Package talosguard has the guards that apply only to Talos: to its machine configs, its installers and its recovery.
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

// NodeConfig is the machine config that a node runs, and the one that it would get. They may be the same.
type NodeConfig struct {
	Node, Address string
	Talos         version.Version
	Live, Wanted  *machineconfig.Config
	// Staged is a config that someone else left for the node's next boot, or nil.
	Staged *machineconfig.Config
	// Rejected is the node's answer to a dry run of Wanted, as it came, or empty.
	Rejected string
	// Undoable are the fields that an unfinished hop has added, as paths.
	Undoable []string
	// Reboots is true when the hop reboots the node.
	Reboots bool
	Host    machineconfig.Host
	// EndpointProblem says why a new control plane endpoint is unreachable, or is empty.
	EndpointProblem string
	// CannotTryNetwork is true for a change to the network that Talos can neither try, nor try apart from the rest.
	// BehindEndpoint is true where hop cannot connect to the node itself.
	CannotTryNetwork, BehindEndpoint bool
}

// weigh only warns of what runs already, and stays.
func (c NodeConfig) weigh(already bool) guard.Level {
	if already && !c.Reboots {
		return guard.Warn
	}
	return guard.Block
}

func (c NodeConfig) has(process cluster.Process, flag string) bool {
	return slices.Contains(c.Live.ExtraArgs(process), flag)
}

// onNodes stands, in a finding's text, for the nodes that it holds for.
const onNodes = "{nodes}"

// acrossNodes judges each node, and makes one finding of those that differ only in the node.
func acrossNodes(configs []NodeConfig, judge func(NodeConfig) []guard.Finding) []guard.Finding {
	var findings []guard.Finding
	nodes := map[guard.Finding][]string{}
	for _, config := range configs {
		for _, finding := range judge(config) {
			if nodes[finding] == nil {
				findings = append(findings, finding)
			}
			nodes[finding] = append(nodes[finding], config.Node)
		}
	}
	for i, finding := range findings {
		names := strings.Join(slices.Compact(nodes[finding]), ", ")
		findings[i].Seen = strings.ReplaceAll(finding.Seen, onNodes, names)
	}
	return findings
}

const (
	configKeepValue   = "Put the live value back (`talosctl get machineconfig` has it). "
	configSameSecrets = "Render the configs from the secrets bundle that this cluster was made with " +
		"(`talosctl gen secrets --from-controlplane-config` recovers it). "
)

var configReinstalls = map[machineconfig.Basis]struct{ seen, next string }{
	machineconfig.InstallDisk: {
		"The install disk of {nodes} would change, and the next install would overwrite another disk.",
		configKeepValue + "To move a node to another disk, reset it and let it join again.",
	},
	machineconfig.InstallWipe: {
		"The next install would wipe the disk of {nodes}.",
		"Set this field to false.",
	},
	machineconfig.DiskEncryption: {
		"Disk encryption would change on {nodes}. A volume that no longer matches its config does not open until it is wiped.",
		configKeepValue + "Change encryption with talosctl, one node at a time.",
	},
	machineconfig.MachineType: {
		"The role of {nodes} would change, which takes a reset.",
		"Check that each node is given the config of its own role.",
	},
	machineconfig.ClusterSecret: {
		"This secret or CA would be replaced on {nodes}, and what was issued with it would stop working.",
		configSameSecrets + "To rotate a CA, use `talosctl rotate-ca`.",
	},
	machineconfig.EncryptionKeys: {
		"The keys that encrypt Secrets in etcd, or their names or order, would change on {nodes}. Stored Secrets would be unreadable.",
		"Keep each key under its name. Talos calls the legacy secretbox key key2, and the legacy aescbc key key1.",
	},
}

// ConfigReinstall refuses a config that would wipe a node, or replace the cluster's secrets or keys.
func ConfigReinstall(configs []NodeConfig) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) []guard.Finding {
		var findings []guard.Finding
		secrets := -1
		for _, replaced := range machineconfig.Replaced(config.Live, config.Wanted) {
			// Configs from another secrets bundle differ in a dozen fields, and have one remedy.
			if replaced.Basis == machineconfig.ClusterSecret {
				if secrets >= 0 {
					findings[secrets].Subject += ", " + replaced.Field
					continue
				}
				secrets = len(findings)
			}
			text := configReinstalls[replaced.Basis]
			findings = append(findings, guard.Finding{Guard: guard.Reinstall, Level: guard.Refuse, Subject: replaced.Field, Seen: text.seen, Next: text.next})
		}
		return findings
	})
}

// ConfigDrops blocks a config that lacks something which a node has now, or has staged for its next boot.
// What a failed hop has brought in may go.
func ConfigDrops(configs []NodeConfig) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) []guard.Finding {
		undoable := map[string]bool{}
		for _, path := range config.Undoable {
			undoable[path] = true
		}
		dropped := slices.DeleteFunc(machineconfig.Compare(config.Live, config.Wanted), func(c machineconfig.Change) bool {
			return c.Effect != machineconfig.Dropped || undoable[c.Path]
		})
		var findings []guard.Finding
		for _, path := range machineconfig.Paths(dropped) {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigDropped, Level: guard.Block, Subject: path,
				Seen: "It is set on {nodes} now, and would vanish.",
				Next: "If it is still needed, add it to the configs or patches.",
			})
		}
		if lost := configStagedLoss(config); len(lost) > 0 {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigDropped, Level: guard.Block, Subject: config.Node,
				Seen: fmt.Sprintf("Someone staged a config for its next boot, and this hop would discard what that changes: %s.", strings.Join(lost, ", ")),
				Next: "Reboot the node first, or add those changes to the configs or patches. If a `talosctl --mode=try` is under way, wait for it to end.",
			})
		}
		return findings
	})
}

// configStagedLoss names the staged changes that the wanted config does not make too.
func configStagedLoss(config NodeConfig) []string {
	if config.Staged == nil {
		return nil
	}
	undone := machineconfig.Compare(config.Wanted, config.Staged)
	lost := slices.DeleteFunc(machineconfig.Compare(config.Live, config.Staged), func(staged machineconfig.Change) bool {
		return !slices.ContainsFunc(undone, staged.Overlaps)
	})
	return machineconfig.Paths(lost)
}

// ConfigRejections refuses a config that its node turned down, or that brings in something which the oldest Talos in
// the cluster cannot read: while that still runs, it is what the other nodes would fall back to.
func ConfigRejections(configs []NodeConfig, oldest version.Version) []guard.Finding {
	contract := fmt.Sprintf("Render the configs for the oldest Talos that runs: `talosctl gen config --talos-version v%[1]s`, or "+
		"talosVersion v%[1]s in talhelper or pulumi-talos. Raise it only once every node has been upgraded.", oldest.Line())

	return acrossNodes(configs, func(config NodeConfig) []guard.Finding {
		had := config.Live.NewerThan(oldest.Line())
		var novelties []string
		for _, novelty := range config.Wanted.NewerThan(oldest.Line()) {
			if !slices.Contains(had, novelty) {
				novelties = append(novelties, fmt.Sprintf("%s needs Talos %s", novelty.What, novelty.Since))
			}
		}
		finding := guard.Finding{Guard: guard.ConfigRejected, Level: guard.Refuse, Next: contract}
		switch {
		case config.Rejected != "":
			answer := config.Wanted.Redact(config.Rejected)
			finding.Seen = fmt.Sprintf("Talos %s on {nodes} rejects the config: %s.", config.Talos.Tag(), strings.TrimSuffix(answer, "."))
			if len(novelties) > 0 {
				finding.Seen += "\n" + strings.Join(novelties, "; ") + "."
			} else if configUnknownWords(answer) {
				finding.Next = "Check the spelling. " + contract
			} else {
				finding.Next = "Correct the configs or patches."
			}
		case len(novelties) > 0:
			finding.Seen = fmt.Sprintf("The cluster still runs Talos %s, which would reject the config of {nodes}: %s.", oldest.Tag(), strings.Join(novelties, "; "))
		default:
			return nil
		}
		return []guard.Finding{finding}
	})
}

func configUnknownWords(answer string) bool {
	return strings.Contains(answer, "unknown keys") || strings.Contains(answer, "not registered")
}
