package machineconfig

import (
	"slices"
	"strings"
)

// Takes is what has to happen for a change to take effect.
type Takes int

// What a change can take, from least to most.
const (
	// Nothing is needed: Talos acts on the change at once.
	Nothing Takes = iota
	// Restart means that Talos may restart the kubelet or a control plane pod, by itself and a moment later.
	Restart
	// Boot means that Talos reads the field only while it boots. A node may take such a change without a word and
	// without effect: one to etcd always, and the others from 1.14 on.
	Boot
)

// takes and delays go by a document's kind, or by a section of the legacy document.
var takes = map[string]Takes{
	"cluster.etcd": Boot, "machine.disks": Boot, "machine.env": Boot, "machine.files": Boot, "EnvironmentConfig": Boot, "SecurityProfileConfig": Boot,

	"machine.kubelet": Restart, "machine.controlPlane": Restart, "cluster.apiServer": Restart, "cluster.controllerManager": Restart,
	"cluster.scheduler": Restart, "cluster.controlPlane": Restart, "cluster.network": Restart, "cluster.externalCloudProvider": Restart,
	"KubeletConfig": Restart, "KubeAPIServerConfig": Restart, "KubeControllerManagerConfig": Restart, "KubeSchedulerConfig": Restart,
	"KubeAdmissionControlConfig": Restart, "KubeAuditPolicyConfig": Restart, "KubeAuthenticationConfig": Restart,
	"KubeAuthorizerConfig": Restart, "KubeClusterConfig": Restart, "KubeCredentialProviderConfig": Restart, "KubeNetworkConfig": Restart,
	"machine.features.kubePrism": Restart, "KubePrismConfig": Restart, "KubeServiceAccountConfig": Restart,
}

var restartsRuntime = map[string]bool{"machine.baseRuntimeSpecOverrides": true, "CRIBaseRuntimeSpecConfig": true, "CRICustomizationConfig": true}

// network holds, beside the kinds of link, what can put a node out of reach.
var network = map[string]bool{
	"machine.network": true, "NetworkDefaultActionConfig": true, "NetworkRuleConfig": true, "BlackholeRouteConfig": true,
	"RoutingRuleConfig": true, "LinkAliasConfig": true, "EthernetConfig": true, "KubeSpanConfig": true,
	"Layer2VIPConfig": true, "HCloudVIPConfig": true,
}

const (
	untilInstall = "the installer reads it, so it takes effect with the next Talos hop"
	untilGRUB    = "it takes effect with the next Talos hop, and only where GRUB boots the node without grubUseUKICmdline"
	untilSync    = "Talos creates the objects that are missing; those that exist follow with the next Kubernetes hop"
	untilReboot  = "a changed module parameter or registry login takes effect when the node next boots"
)

var delays = map[string]string{
	"machine.install": untilInstall, "UnattendedInstallConfig": untilInstall, "machine.install.extraKernelArgs": untilGRUB,

	"cluster.inlineManifests": untilSync, "cluster.extraManifests": untilSync, "cluster.proxy": untilSync, "cluster.coreDNS": untilSync,
	"KubeInlineManifestConfig": untilSync, "KubeExternalManifestConfig": untilSync, "KubeProxyConfig": untilSync,
	"KubeCoreDNSConfig": untilSync, "KubeFlannelCNIConfig": untilSync,

	"machine.kernel": untilReboot, "KernelModuleConfig": untilReboot,
	"machine.registries.config": untilReboot, "RegistryAuthConfig": untilReboot,
}

// change is a change at a place, still without its values.
func (p place) change(effect Effect, outermost string) Change {
	return Change{
		Effect: effect, Path: p.label, Whole: outermost, Takes: bySection(takes, p), Runtime: bySection(restartsRuntime, p),
		Network: bySection(network, p) || slices.Contains(linkKinds, p.doc.kind), Delay: bySection(delays, p),
	}
}

func bySection[V any](table map[string]V, p place) V {
	if p.doc.kind == "" {
		for depth := range slices.Backward(p.keys) {
			if value, found := table[strings.Join(p.keys[:depth+1], ".")]; found {
				return value
			}
		}
	}
	return table[p.doc.kind]
}
