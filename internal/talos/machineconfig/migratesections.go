package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// section is a part of the legacy document that moves as a whole, because Talos rejects its documents beside any of it.
// The rules are those of V1Alpha1ConflictValidate and Validate in Talos v1.14.0-rc.1.
type section struct {
	kinds []string
	// fields are the legacy ones, the outermost only.
	fields []field
	// reshape moves what plainMoves does not, and gives the reasons that Compare cannot see.
	reshape func(*draft)
	// controlPlane says that a worker rejects the documents, and byRole that they differ between the two.
	controlPlane, byRole bool
	// implied says that a control plane needs the documents even where it has none of the fields.
	implied bool
}

// sectionOf takes the fields from the tables of moves, and those that the tables do not name from more.
func sectionOf(kinds, more string, reshape func(*draft)) section {
	s := section{kinds: strings.Fields(kinds), reshape: reshape}
	var all []field
	for _, path := range strings.Fields(more) {
		all = append(all, legacy(dotted(path)...))
	}
	for _, move := range slices.Concat(plainMoves(), offSwitches, namedLists) {
		if slices.Contains(s.kinds, move.moved.kind) {
			all = append(all, move.legacy)
		}
	}
	slices.SortStableFunc(all, func(a, b field) int { return len(a.path) - len(b.path) })
	for _, f := range all {
		if !slices.ContainsFunc(s.fields, func(outer field) bool { return slices.Equal(outer.path, f.path[:len(outer.path)]) }) {
			s.fields = append(s.fields, f)
		}
	}
	return s
}

func (s section) onControlPlanes() section {
	s.controlPlane = true
	return s
}

func (s section) perRole() section {
	s.byRole = true
	return s
}

func (s section) always() section {
	s.implied = true
	return s
}

// within is a legacy document with nothing but the section.
func (s section) within(tree *yaml.Node) *yaml.Node {
	part := newMapping()
	for _, f := range s.fields {
		if node := get(tree, f.path...); node != nil {
			part = with(part, f.path, node)
		}
	}
	return part
}

// sections are in the order of their documents. The node comes before the kubelet, whose section holds some of its
// fields, and each section comes after those that it is neededBy.
func sections() []section {
	return []section{
		sectionOf("UnattendedInstallConfig", "machine.install", (*draft).install),
		sectionOf("VolumeConfig", "machine.systemDiskEncryption", (*draft).diskEncryption),
		sectionOf("UserVolumeConfig", "machine.disks", nil),
		sectionOf("HostnameConfig", "machine.features.stableHostname", (*draft).hostname),
		sectionOf("ResolverConfig", "machine.network.nameservers", (*draft).resolver),
		sectionOf("StaticHostConfig", "machine.network.extraHostEntries", (*draft).staticHosts),
		sectionOf(strings.Join(linkKinds, " ")+" Layer2VIPConfig HCloudVIPConfig", "machine.network.interfaces", (*draft).links),
		sectionOf("KubeSpanConfig", "", nil),
		sectionOf("TimeSyncConfig", "machine.time", (*draft).timeSources),
		sectionOf("SysctlConfig", "", nil),
		sectionOf("SysfsConfig", "", nil),
		sectionOf("KernelModuleConfig", "", (*draft).namedItems),
		sectionOf("UdevRulesConfig", "", nil),
		sectionOf("EnvironmentConfig", "", nil),
		sectionOf("CRICustomizationConfig EtcFileConfig", "machine.files", (*draft).machineFiles),
		sectionOf("CRIBaseRuntimeSpecConfig", "", func(d *draft) { d.notMerged("machine.baseRuntimeSpecOverrides") }),
		sectionOf("RegistryMirrorConfig RegistryAuthConfig RegistryTLSConfig", "machine.registries", (*draft).registries),
		sectionOf("ImageCacheConfig", "machine.features.imageCache", nil),
		sectionOf("DiscoveryServiceConfig", "cluster.discovery", (*draft).discovery),
		sectionOf("DiscoveryIdentityConfig", "", func(d *draft) { d.neededBy("cluster.discovery") }),
		sectionOf("KubeNetworkConfig KubeFlannelCNIConfig", "", (*draft).clusterNetwork).perRole(),
		sectionOf("KubeNodeConfig", "cluster.allowSchedulingOnControlPlanes cluster.allowSchedulingOnMasters", (*draft).node).perRole().always(),
		sectionOf("KubeletConfig KubeCredentialProviderConfig", "", (*draft).kubelet),
		sectionOf("KubePrismConfig", "", (*draft).kubePrism),
		sectionOf("KubeTalosAPIAccessConfig", "", (*draft).talosAPIAccess).onControlPlanes(),
		sectionOf("KubeAPIServerConfig KubeAuthenticationConfig KubeAuthorizerConfig KubeAdmissionControlConfig KubeAuditPolicyConfig", "",
			(*draft).apiServer).onControlPlanes(),
		sectionOf("KubeControllerManagerConfig", "machine.controlPlane.controllerManager", nil).onControlPlanes(),
		sectionOf("KubeSchedulerConfig", "machine.controlPlane.scheduler", nil).onControlPlanes(),
		sectionOf("KubeProxyConfig", "", (*draft).proxy).onControlPlanes(),
		sectionOf("KubeCoreDNSConfig", "", nil).onControlPlanes(),
		sectionOf("KubeStaticPodConfig", "machine.pods", (*draft).staticPods),
		sectionOf("KubeInlineManifestConfig", "cluster.inlineManifests", (*draft).inlineManifests),
		sectionOf("KubeExternalManifestConfig", "cluster.extraManifests cluster.extraManifestHeaders", (*draft).extraManifests),
		sectionOf("KubeAPIServerCAConfig", "cluster.ca cluster.acceptedCAs", (*draft).clusterCA).perRole(),
		sectionOf("KubeAggregatorCAConfig", "cluster.aggregatorCA", (*draft).keys).onControlPlanes(),
		sectionOf("KubeServiceAccountConfig", "cluster.serviceAccount", (*draft).serviceAccount).onControlPlanes(),
		sectionOf("KubeClusterConfig", "", (*draft).endpoint),
		sectionOf("KubeEtcdEncryptionConfig", "cluster.secretboxEncryptionSecret cluster.aescbcEncryptionSecret", (*draft).etcdEncryption).onControlPlanes(),
	}
}

// keptNames are the fields that a document takes under their own names, where plainMoves moves a whole section to it.
var keptNames = map[string]string{
	"KubeAPIServerConfig":         "image extraArgs env resources",
	"KubeControllerManagerConfig": "image extraArgs env resources",
	"KubeCoreDNSConfig":           "image",
	"KubeFlannelCNIConfig":        "extraArgs kubeNetworkPoliciesEnabled",
	"KubeNetworkConfig":           "dnsDomain podSubnets serviceSubnets",
	"KubePrismConfig":             "port",
	"KubeProxyConfig":             "image mode extraArgs",
	"KubeSchedulerConfig":         "image extraArgs env resources config",
	"KubeSpanConfig":              "enabled advertiseKubernetesNetworks allowDownPeerBypass harvestExtraEndpoints mtu filters",
	"KubeTalosAPIAccessConfig":    "allowedRoles allowedKubernetesNamespaces",
	"KubeletConfig":               "image extraArgs clusterDNS defaultRuntimeSeccompProfileEnabled",
}

// required are the fields that a document must have unless it is switched off, and its legacy section need not.
var required = map[string]string{
	"DiscoveryIdentityConfig":     "clusterID clusterSecret",
	"KubeAPIServerConfig":         "image",
	"KubeClusterConfig":           "clusterName endpoint",
	"KubeControllerManagerConfig": "image",
	"KubeNetworkConfig":           "podSubnets serviceSubnets",
	"KubeProxyConfig":             "image",
	"KubeSchedulerConfig":         "image",
	"KubeletConfig":               "image",
	"UnattendedInstallConfig":     "provisioning.diskSelector.match",
}
