package talosguard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// identityChange is one node's config on both sides, as pods, Nodes and clients know it.
type identityChange struct {
	NodeConfig
	was, now machineconfig.Identity
	findings []guard.Finding
}

func (c *identityChange) block(subject, seen, next string) {
	c.findings = append(c.findings, guard.Finding{Guard: guard.ConfigHazard, Level: guard.Block, Subject: subject, Seen: seen, Next: next})
}

// ConfigIdentity blocks a change to something that running pods, Nodes or clients hold, and that they cannot follow.
// Such a change looks healthy on the node that gets it, so no gate would stop it before the next node.
func ConfigIdentity(configs []NodeConfig, exposure Exposure) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) []guard.Finding {
		c := &identityChange{NodeConfig: config, was: config.Live.Identity(), now: config.Wanted.Identity()}
		if config.Live.ControlPlane() {
			c.tokens()
			c.apiAddresses()
		}
		c.endpoint()
		c.replacedNames("machine.certSANs", c.was.TalosNames, c.now.TalosNames, "talosctl and hop")
		c.podSettings(exposure)
		c.nodeName()
		c.nodeAddress()
		return c.findings
	})
}

func (c *identityChange) tokens() {
	// A token carries every audience, and one that is still accepted is enough.
	keepsAudience := slices.ContainsFunc(c.was.Audiences, func(audience string) bool { return slices.Contains(c.now.Audiences, audience) })
	if c.was.Issuers[0] == "" || slices.Contains(c.now.Issuers, c.was.Issuers[0]) && keepsAudience {
		return
	}
	c.block("service account tokens",
		"The API server on {nodes} would get another issuer or audience, and reject the token of every running pod. Talos derives both from the cluster's endpoint.",
		fmt.Sprintf("Keep the old ones accepted. In the API server's extraArgs, set service-account-issuer: %s and api-audiences: %s. "+
			"With KubeServiceAccountConfig, list them under accepted.", machineconfig.Printable(c.was.Issuers[0]), machineconfig.Printable(c.was.Audiences[0])))
}

func (c *identityChange) endpoint() {
	if c.was.Endpoint != c.now.Endpoint && c.EndpointProblem != "" {
		c.block("endpoint", fmt.Sprintf("The new control plane endpoint of {nodes} is unreachable from here: %s.", c.EndpointProblem),
			"Make it reach the API servers first. If only the nodes can reach it, waive this.")
	}
}

func (c *identityChange) apiAddresses() {
	c.replacedNames("certSANs of the API server", c.was.APINames, c.now.APINames, "kubeconfigs")
	oldHost, _ := c.was.EndpointAddress()
	newHost, _ := c.now.EndpointAddress()
	if oldHost != "" && !slices.Contains(slices.Concat(c.now.APINames, c.now.VIPs, []string{newHost, c.Address}), oldHost) {
		c.block(machineconfig.Printable(oldHost), "The API server's certificate on {nodes} would lose this name, which existing kubeconfigs use.",
			"Add it to the API server's certSANs.")
	}
	for _, vip := range c.was.VIPs {
		if !slices.Contains(c.now.VIPs, vip) {
			c.block(machineconfig.Printable(vip), "This virtual IP would be removed from {nodes}. Clients that use it would lose the API.",
				"Keep the VIP, or move every client to another address first.")
		}
	}
	if c.was.APIPort != c.now.APIPort {
		c.block("API server port", fmt.Sprintf("The API server on {nodes} would leave port %s, where load balancers and kubeconfigs expect it.", c.was.APIPort),
			"Keep the port.")
	}
}

// replacedNames leaves a list that gets shorter to config-dropped.
func (c *identityChange) replacedNames(field string, was, now []string, clients string) {
	for _, name := range was {
		if len(now) >= len(was) && !slices.Contains(now, name) {
			c.block(field, fmt.Sprintf("The certificate on {nodes} would lose the name %s, so %s that use it would be refused.", machineconfig.Printable(name), clients),
				"List the old name beside the new one.")
		}
	}
}

func (c *identityChange) podSettings(exposure Exposure) {
	if users := exposure.KubePrismUsers[c.was.KubePrismPort]; c.was.KubePrismPort != c.now.KubePrismPort && len(users) > 0 {
		c.block("KubePrism", fmt.Sprintf("KubePrism on {nodes} would leave port %s, through which these reach the API server: %s.", c.was.KubePrismPort, spelling.Some(users, 3, ", ")),
			"Keep KubePrism on that port, or point them at the cluster's endpoint first. In Talos 1.14's format, KubePrism is off without a KubePrismConfig.")
	}
	if c.was.DNSDomain != c.now.DNSDomain {
		c.block("dnsDomain", fmt.Sprintf("Running pods, CoreDNS and certificates use the domain %s, and new pods on {nodes} would get another.", machineconfig.Printable(c.was.DNSDomain)),
			"Keep the cluster's dnsDomain.")
	}
	for _, first := range [][2]string{{c.was.PodSubnet, c.now.PodSubnet}, {c.was.ServiceSubnet, c.now.ServiceSubnet}} {
		// One that was written down and goes is ConfigHazards' to name.
		if first[0] != first[1] && (slices.Contains(c.Wanted.Subnets(), first[0]) || !slices.Contains(c.Live.Subnets(), first[0])) {
			c.block(machineconfig.Printable(first[0]), "Pods or Services have their primary addresses from this subnet, and the config of {nodes} would not list it first.",
				"Put it first in podSubnets or serviceSubnets.")
		}
	}
	if c.Live.ForwardsKubeDNSToHost() && !c.Wanted.ForwardsKubeDNSToHost() && !exposure.BPFHostRouting {
		c.block("hostDNS.forwardKubeDNSToHost", "Running CoreDNS pods forward to the host's resolver, which would stop listening on {nodes}. External names would fail until CoreDNS restarts.",
			"Add an afterNode hook that runs `kubectl -n kube-system rollout restart deployment/coredns`, and then waive this.")
	}
	if c.now.KubeSpan && c.was.Discovery && !c.now.Discovery {
		c.block("discovery", "KubeSpan on {nodes} finds its peers through discovery, which would be turned off.", "Keep discovery on.")
	}
}

func (c *identityChange) nodeName() {
	short, domain, _ := strings.Cut(strings.ToLower(c.now.Hostname), ".")
	renamed := c.was.Hostname != c.now.Hostname && short != "" && c.Node != strings.ToLower(c.now.Hostname) && (c.now.FQDN || c.Node != short)
	// A name from DHCP or from the platform may bring a domain along.
	requalified := c.was.FQDN != c.now.FQDN && (domain != "" || short == "")
	if renamed || requalified {
		c.block(c.Node, "Its kubelet would register under another name. The Node's local volumes, labels and storage replicas would stay with the old one.",
			"Keep the hostname and registerWithFQDN. To rename a node, remove it from the cluster and let it join again.")
	}
}

func (c *identityChange) nodeAddress() {
	address, err := netip.ParseAddr(c.Address)
	if err != nil || slices.Equal(c.was.NodeSubnets, c.now.NodeSubnets) {
		return
	}
	chosen, listed := false, false
	for _, subnet := range c.now.NodeSubnets {
		subnet, excludes := strings.CutPrefix(subnet, "!")
		if prefix, err := netip.ParsePrefix(subnet); subnet == c.Address || err == nil && prefix.Contains(address) {
			chosen = !excludes
		}
		listed = listed || !excludes
	}
	if !chosen && (listed || slices.Contains(c.now.NodeSubnets, "!"+c.Address)) {
		c.block(c.Node, fmt.Sprintf("nodeIP.validSubnets would not allow its address %s, which its running pods and the CNI's peers use.", c.Address),
			"Keep a subnet that holds this address.")
	}
}

// UntriedNetwork blocks a change to the network that hop cannot try before it is saved for good.
func UntriedNetwork(configs []NodeConfig) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) (findings []guard.Finding) {
		if config.CannotTryNetwork {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigHazard, Level: guard.Block, Subject: "network",
				Seen: "The change to {nodes} needs a reboot, and Talos cannot try its network part first. A mistake there would leave the node unreachable.",
				Next: "Make the change to the network in an update of its own.",
			})
		}
		if config.BehindEndpoint && config.Wanted.RestrictsAPI(config.Live) {
			findings = append(findings, guard.Finding{
				Guard: guard.ConfigHazard, Level: guard.Block, Subject: "firewall",
				Seen: "The firewall's rules for the Talos API would change on {nodes}. hop reaches that only through an endpoint's open connection, so it cannot test them.",
				Next: "Run this from a machine that reaches the node's port 50000. Or check that the rules admit every control plane, and waive this.",
			})
		}
		return findings
	})
}
