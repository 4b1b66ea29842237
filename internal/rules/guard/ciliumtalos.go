package guard

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/version"
)

// SrcValidMark is the kernel parameter that breaks Cilium's DNS proxy when it is 1.
const SrcValidMark = "net.ipv4.conf.all.src_valid_mark"

// The files on a node that Cilium depends on.
const (
	SrcValidMarkFile = "/proc/sys/net/ipv4/conf/all/src_valid_mark"
	BTFFile          = "/sys/kernel/btf/vmlinux"
)

// CiliumNode is what one node offers Cilium.
type CiliumNode struct {
	Name string
	// Unreadable says why the rest is not known.
	Unreadable string
	// ForwardsDNS is true when CoreDNS's upstream is Talos's resolver on the host.
	ForwardsDNS bool
	// SrcValidMark is true when the kernel has it at 1, or the machine config would set it so.
	SrcValidMark bool
	HasBTF       bool
	// AllowsModules is true of a node that lets a container load kernel modules, which Talos does not.
	AllowsModules bool
}

// CiliumPairing is Cilium as a hop would leave it, and the nodes under it.
type CiliumPairing struct {
	Version version.Version
	Config  map[string]string
	Agent   corev1.PodSpec
	Nodes   []CiliumNode
}

func (p CiliumPairing) since(first string) bool { return !p.Version.Less(version.MustParse(first)) }

func (p CiliumPairing) nodes(affected func(CiliumNode) bool) string {
	var names []string
	for _, node := range p.Nodes {
		if node.Unreadable == "" && affected(node) {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, ", ")
}

// CiliumOnTalos blocks a pairing that is known to break, and only warns of one that runs already.
func CiliumOnTalos(before, after CiliumPairing) []Finding {
	findings, had := after.problems(), before.problems()
	for i, finding := range findings {
		if slices.Contains(had, finding) {
			findings[i].Level = Warn
		}
	}
	for _, node := range after.Nodes {
		if node.Unreadable != "" {
			findings = append(findings, Finding{
				Guard: CiliumTalos, Level: Block, Subject: node.Name, Next: "Bring it back first.",
				Seen: fmt.Sprintf("hop cannot tell whether Cilium would work on it: %s.", node.Unreadable),
			})
		}
	}
	return findings
}

func (p CiliumPairing) problems() []Finding {
	var findings []Finding
	block := func(subject, seen, next string) {
		findings = append(findings, Finding{Guard: CiliumTalos, Level: Block, Subject: subject, Seen: seen, Next: next})
	}

	// cilium/cilium#36852: BPF host routing bypasses the host's stack, where Talos's resolver listens.
	bypassesHost := p.Config["enable-bpf-masquerade"] == "true" && p.Config["enable-host-legacy-routing"] != "true"
	if nodes := p.nodes(func(n CiliumNode) bool { return n.ForwardsDNS }); nodes != "" && bypassesHost && p.since("1.16.5") {
		block("bpf.masquerade",
			fmt.Sprintf("with BPF masquerading, CoreDNS cannot reach Talos's host DNS (forwardKubeDNSToHost, on %s), and external names time out.", nodes),
			"Set bpf.hostLegacyRouting: true, or turn off bpf.masquerade or forwardKubeDNSToHost.")
	}
	allowed := len(p.Nodes) > 0 && !slices.ContainsFunc(p.Nodes, func(n CiliumNode) bool { return !n.AllowsModules && n.Unreadable == "" })
	if containers := ciliumLoadsModules(p.Agent); containers != "" && !allowed {
		block("SYS_MODULE",
			fmt.Sprintf("the agent asks for this capability (in %s), which Talos gives to no container: its pods would not start.", containers),
			"List securityContext.capabilities.ciliumAgent and cleanCiliumState in the values, without SYS_MODULE.")
	}
	// cilium/cilium#46284.
	if nodes := p.nodes(func(n CiliumNode) bool { return n.SrcValidMark }); nodes != "" && p.since("1.18.0") {
		block("src_valid_mark",
			fmt.Sprintf("net.ipv4.conf.all.src_valid_mark is 1 on %s, in the kernel or the machine config. It must be 0, or lookups time out for pods under a DNS policy.", nodes),
			"Set it to 0 in the machine config's sysctls, and find what else sets it (a VPN such as Tailscale or WireGuard may).")
	}
	// cilium/cilium#48778.
	if nodes := p.nodes(func(n CiliumNode) bool { return !n.HasBTF }); nodes != "" && p.since("1.20.0") {
		block("BTF", fmt.Sprintf("%s is missing on %s, and Cilium needs it from 1.20 on.", BTFFile, nodes),
			"Move those nodes to a kernel that has BTF first.")
	}
	return findings
}

func ciliumLoadsModules(agent corev1.PodSpec) string {
	var names []string
	for _, container := range slices.Concat(agent.InitContainers, agent.Containers) {
		if security := container.SecurityContext; security != nil && security.Capabilities != nil && slices.Contains(security.Capabilities.Add, "SYS_MODULE") {
			names = append(names, container.Name)
		}
	}
	return strings.Join(names, ", ")
}
