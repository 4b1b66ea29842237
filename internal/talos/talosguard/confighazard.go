package talosguard

import (
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Exposure is what a cluster runs that a machine config could break.
type Exposure struct {
	Longhorn, Cilium bool
	// DNSPolicies names the Cilium policies that send lookups through its DNS proxy.
	DNSPolicies []string
	// BPFHostRouting is true when Cilium's packets bypass the host's network stack.
	BPFHostRouting bool
	// KubePrismUsers names the workloads that reach the API server through KubePrism, by its port.
	KubePrismUsers map[string][]string
}

// ConfigHazards blocks a setting that is known to break something which the cluster runs. A setting that a node has
// already is a warning, so a hop that leaves the configs alone can pass each node's as both Live and Wanted.
func ConfigHazards(configs []NodeConfig, exposure Exposure) []guard.Finding {
	hazards := []func(*machineconfig.Config, Exposure) (guard.Finding, bool){hazardIsolation, hazardSrcValidMark, hazardHostDNS}
	return acrossNodes(configs, func(config NodeConfig) []guard.Finding {
		var findings []guard.Finding
		for _, hazard := range hazards {
			finding, found := hazard(config.Wanted, exposure)
			if !found {
				continue
			}
			if _, already := hazard(config.Live, exposure); already {
				finding.Level = guard.Warn
			}
			findings = append(findings, finding)
		}
		return slices.Concat(findings, hazardFlannel(config, exposure), hazardSubnets(config))
	})
}

func hazardIsolation(config *machineconfig.Config, exposure Exposure) (guard.Finding, bool) {
	return guard.Finding{
		Guard: guard.ConfigHazard, Level: guard.Block, Subject: "SecurityProfileConfig.workloadIsolation",
		Seen: "With workload isolation on {nodes}, Longhorn cannot reach the host's iSCSI daemon, and its volumes do not attach.",
		Next: "Set workloadIsolation: false. Configs generated for Talos 1.14 turn it on.",
	}, exposure.Longhorn && config.WorkloadIsolation()
}

func hazardSrcValidMark(config *machineconfig.Config, exposure Exposure) (guard.Finding, bool) {
	finding := guard.Finding{
		Guard: guard.ConfigHazard, Level: guard.Warn, Subject: guard.SrcValidMark,
		Seen: "With this sysctl at 1 on {nodes}, IPv4 lookups time out for pods under a Cilium DNS policy. There is no such policy yet.",
		Next: "Set it to 0.",
	}
	if policies := exposure.DNSPolicies; len(policies) > 0 {
		finding.Level = guard.Block
		finding.Seen = "With this sysctl at 1 on {nodes}, IPv4 lookups time out for pods under a Cilium DNS policy: " + spelling.Some(policies, 1, ", ") + "."
	}
	return finding, exposure.Cilium && strings.TrimSpace(config.Sysctl(guard.SrcValidMark)) == "1"
}

func hazardHostDNS(config *machineconfig.Config, exposure Exposure) (guard.Finding, bool) {
	return guard.Finding{
		Guard: guard.ConfigHazard, Level: guard.Block, Subject: "hostDNS.forwardKubeDNSToHost",
		Seen: "CoreDNS on {nodes} forwards to the host's resolver, which Cilium's BPF host routing cannot reach: external names time out.",
		Next: "Set forwardKubeDNSToHost: false, or give Cilium bpf.hostLegacyRouting: true first.",
	}, exposure.BPFHostRouting && config.ForwardsKubeDNSToHost()
}

func hazardFlannel(config NodeConfig, exposure Exposure) []guard.Finding {
	if !exposure.Cilium || config.Live.DeploysFlannel() || !config.Wanted.DeploysFlannel() {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ConfigHazard, Level: guard.Block, Subject: "flannel",
		Seen: "The config of {nodes} would have Talos deploy Flannel beside Cilium.",
		Next: "Set cluster.network.cni.name: none, or delete the KubeFlannelCNIConfig document.",
	}}
}

func hazardSubnets(config NodeConfig) []guard.Finding {
	wanted := config.Wanted.Subnets()
	var findings []guard.Finding
	for _, subnet := range config.Live.Subnets() {
		// A config that names none is config-dropped's business.
		if len(wanted) > 0 && !slices.Contains(wanted, subnet) {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigHazard, Level: guard.Block, Subject: subnet,
				Seen: "Pods or Services have their addresses from this subnet, and the config of {nodes} would no longer list it.",
				Next: "Keep the cluster's podSubnets and serviceSubnets.",
			})
		}
	}
	return findings
}
