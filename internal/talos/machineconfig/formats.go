package machineconfig

import (
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// kind is what hop knows of a kind of document.
type kind struct {
	// since is the first Talos that reads it. It is zero for those that every supported Talos reads.
	since version.Line
	// open says that its values may be shown, but for those that look secret.
	open bool
}

// kinds comes from the registrations under pkg/machinery/config/types in Talos v1.11.6, v1.12.6, v1.13.9 and
// v1.14.0-rc.1. A kind that is missing here still works: its values are hidden, and only the node judges it.
var kinds = func() map[string]kind {
	all := map[string]kind{}
	add := func(since version.Line, open, closed string) {
		for _, name := range strings.Fields(open) {
			all[name+"Config"] = kind{since: since, open: true}
		}
		for _, name := range strings.Fields(closed) {
			all[name+"Config"] = kind{since: since}
		}
	}
	add(version.Line{},
		`Ethernet EventSink ExistingVolume KmsgLog KubeSpanEndpoints NetworkDefaultAction NetworkRule PCIDriverRebind
		RawVolume SwapVolume UserVolume Volume WatchdogTimer Zswap`,
		`ExtensionService SideroLink TrustedRoots`)
	add(talos(12),
		`Bond Bridge DHCPv4 DHCPv6 DummyLink HCloudVIP Hostname Layer2VIP LinkAlias Link OOM RegistryMirror Resolver
		StaticHost TimeSync VLAN`,
		`RegistryAuth RegistryTLS Wireguard`)
	add(talos(13),
		`BlackholeRoute ExternalVolume ImageVerification KubeSpan RoutingRule TCPProbe VRF`,
		`Environment`)
	add(talos(14),
		`BGPInstance DiscoveryService FilesystemScrub FilesystemTrim HTTPProbe ImageCache KernelModule KubeAPIServer
		KubeAdmissionControl KubeAuditPolicy KubeAuthorizer KubeCluster KubeControllerManager KubeCoreDNS
		KubeExternalManifest KubeFlannelCNI KubeNetwork KubeNode KubePrism KubeProxy KubeScheduler KubeTalosAPIAccess
		Kubelet LVMLogicalVolume LVMVolumeGroup RAIDArray SecurityProfile Sysctl Sysfs UdevRules UnattendedInstall Veth`,
		`CRIBaseRuntimeSpec CRICustomization Container DiscoveryIdentity EtcFile KubeAPIServerCA KubeAggregatorCA
		KubeAuthentication KubeCredentialProvider KubeEtcdEncryption KubeInlineManifest KubeServiceAccount KubeStaticPod`)
	return all
}()

// newFields were added to a document that an older Talos already had. The sources are those of kinds.
var newFields = []struct {
	field
	since version.Line
}{
	{legacy("machine", "install", "grubUseUKICmdline"), talos(12)},
	{legacy("machine", "network", "kubespan", "filters", "excludeAdvertisedNetworks"), talos(12)},
	{at("EthernetConfig", "wakeOnLan"), talos(12)},
	{at("UserVolumeConfig", "volumeType"), talos(12)},
	{legacy("cluster", "network", "cni", "flannel", "kubeNetworkPoliciesEnabled"), talos(13)},
	{at("UserVolumeConfig", "mount"), talos(13)},
	{at("VolumeConfig", "mount"), talos(13)},
	{at("ResolverConfig", "hostDNS"), talos(14)},
	{at("TimeSyncConfig", "ntp", "useNTS"), talos(14)},
}

func talos(minor int) version.Line { return version.Line{Major: 1, Minor: minor} }

// Novelty is a document or field that an older Talos rejects.
type Novelty struct {
	What  string
	Since version.Line
}

// NewerThan lists what the config holds that a Talos of that line is known not to read.
func (c *Config) NewerThan(line version.Line) []Novelty {
	var found []Novelty
	for _, doc := range c.documents {
		if since := kinds[doc.id.kind].since; line.Less(since) {
			found = append(found, Novelty{What: placeOf(doc.id).label, Since: since})
			continue
		}
		for _, added := range newFields {
			if added.kind == doc.id.kind && line.Less(added.since) && get(doc.tree, added.path...) != nil {
				found = append(found, Novelty{What: placeOf(doc.id).key(strings.Join(added.path, ".")).label, Since: added.since})
			}
		}
	}
	return found
}
