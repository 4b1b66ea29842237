package machineconfig

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// defaults has what Talos assumes for a field that is left out, where its own library would still write the value.
// The source is the accessors under pkg/machinery/config/types in Talos v1.13.9 and v1.14.0-rc.1.
var defaults = func() map[string]string {
	all := map[string]string{
		"machine.files.permissions":                     "0o0",
		"machine.features.kubePrism.port":               "7445",
		"cluster.controlPlane.localAPIServerPort":       "6443",
		"cluster.network.dnsDomain":                     "cluster.local",
		"cluster.discovery.registries.service.endpoint": discoveryService,
		"KubeAPIServerConfig.apiPort":                   "6443",
		"KubeNetworkConfig.dnsDomain":                   "cluster.local",
	}
	for value, fields := range map[string]string{
		"false": `debug machine.install.wipe machine.install.legacyBIOSSupport machine.time.disabled
			machine.controlPlane.controllerManager.disabled machine.controlPlane.scheduler.disabled
			machine.kubelet.defaultRuntimeSeccompProfileEnabled machine.kubelet.disableManifestsDirectory
			machine.kubelet.registerWithFQDN machine.kubelet.skipNodeRegistration
			machine.network.disableSearchDomain machine.network.interfaces.dhcp machine.network.interfaces.dummy
			machine.network.interfaces.ignore machine.network.interfaces.vlans.dhcp machine.network.kubespan.enabled
			machine.network.kubespan.advertiseKubernetesNetworks machine.network.kubespan.allowDownPeerBypass
			machine.features.stableHostname machine.features.diskQuotaSupport machine.features.kubePrism.enabled
			machine.features.kubernetesTalosAPIAccess.enabled machine.features.imageCache.localEnabled
			machine.features.hostDNS.enabled machine.features.hostDNS.forwardKubeDNSToHost machine.features.hostDNS.resolveMemberNames
			cluster.allowSchedulingOnControlPlanes cluster.allowSchedulingOnMasters cluster.coreDNS.disabled cluster.proxy.disabled
			cluster.discovery.enabled cluster.discovery.registries.kubernetes.disabled cluster.discovery.registries.service.disabled
			cluster.externalCloudProvider.enabled
			ImageCacheConfig.local.enabled KubeNodeConfig.registerWithFQDN KubeNodeConfig.skipNodeRegistration
			KubeSpanConfig.enabled KubeSpanConfig.advertiseKubernetesNetworks KubeSpanConfig.allowDownPeerBypass
			KubeletConfig.defaultRuntimeSeccompProfileEnabled RegistryMirrorConfig.skipFallback
			RegistryMirrorConfig.endpoints.overridePath RegistryTLSConfig.insecureSkipVerify
			ResolverConfig.searchDomains.disableDefault ResolverConfig.hostDNS.enabled ResolverConfig.hostDNS.forwardKubeDNSToHost
			ResolverConfig.hostDNS.resolveMemberNames SecurityProfileConfig.workloadIsolation`,
		"true": `KubeControllerManagerConfig.enabled KubeCoreDNSConfig.enabled KubeProxyConfig.enabled KubeSchedulerConfig.enabled
			TimeSyncConfig.enabled`,
	} {
		for _, name := range strings.Fields(fields) {
			all[name] = value
		}
	}
	return all
}()

const discoveryService = "https://discovery.talos.dev/"

// beyondDefaults is a canonical value without what Talos would assume anyway, or nil if that was all.
func (p place) beyondDefaults(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	if assumed, has := defaults[strings.TrimPrefix(p.doc.kind+"."+strings.Join(p.keys, "."), ".")]; has && text(node) == assumed {
		return nil
	}
	if !isMapping(node) || len(node.Content) == 0 {
		return node
	}
	rest := newMapping()
	for key, value := range entries(node) {
		if value = p.key(key.Value).beyondDefaults(value); value != nil {
			rest.Content = append(rest.Content, key, value)
		}
	}
	if len(rest.Content) == 0 {
		return nil
	}
	return rest
}
