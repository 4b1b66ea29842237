package nodeconfig

import "strings"

// kindsSince lists the document kinds that came after Talos 1.11 and that machinery knows, by first minor.
var kindsSince = map[uint64][]string{
	12: strings.Fields(`BondConfig BridgeConfig DHCPv4Config DHCPv6Config DummyLinkConfig HCloudVIPConfig
		HostnameConfig Layer2VIPConfig LinkAliasConfig LinkConfig OOMConfig RegistryAuthConfig
		RegistryMirrorConfig RegistryTLSConfig ResolverConfig StaticHostConfig TimeSyncConfig VLANConfig
		WireguardConfig`),
	13: strings.Fields(`BlackholeRouteConfig EnvironmentConfig ExternalVolumeConfig ImageVerificationConfig
		KubeSpanConfig RoutingRuleConfig TCPProbeConfig VRFConfig`),
}

// lateField is a field that is younger than its document. Kind is empty for the v1alpha1 document.
type lateField struct {
	since      uint64
	kind, path string
}

var lateFields = []lateField{
	{12, "", "machine.install.grubUseUKICmdline"},
	{12, "", "machine.network.kubespan.filters.excludeAdvertisedNetworks"},
	{12, "EthernetConfig", "wakeOnLan"},
	{12, "UserVolumeConfig", "volumeType"},
	{13, "", "cluster.network.cni.flannel.kubeNetworkPoliciesEnabled"},
	{13, "UserVolumeConfig", "mount"},
	{13, "VolumeConfig", "mount"},
	{14, "DHCPv4Config", "ignoreRoutes"},
	{14, "ResolverConfig", "hostDNS"},
	{14, "TimeSyncConfig", "ntp.useNTS"},
	{14, "UserVolumeConfig", "scrub"},
	{14, "UserVolumeConfig", "trim"},
	{14, "VolumeConfig", "filesystem"},
	{14, "VolumeConfig", "scrub"},
	{14, "VolumeConfig", "trim"},
}

// newKind describes a document that Talos 1.14 added and that machinery cannot parse.
type newKind struct {
	// keys are the top-level keys that it may have.
	keys string
	// conflicts are the v1alpha1 paths that must be absent beside it.
	conflicts string
	// means maps its fields to the v1alpha1 paths that have the same effect.
	means            map[string]string
	controlPlaneOnly bool
}

var newKinds = map[string]newKind{
	"KubeAPIServerConfig": {
		keys:      "apiPort certExtraSANs env extraArgs image resources startupProbes",
		conflicts: "cluster.apiServer cluster.controlPlane.localAPIServerPort",
		means:     component("cluster.apiServer"), controlPlaneOnly: true,
	},
	"KubeControllerManagerConfig": {
		keys:      "enabled env extraArgs image resources",
		conflicts: "cluster.controllerManager machine.controlPlane.controllerManager",
		means:     component("cluster.controllerManager"), controlPlaneOnly: true,
	},
	"KubeSchedulerConfig": {
		keys:      "config enabled env extraArgs image resources",
		conflicts: "cluster.scheduler machine.controlPlane.scheduler",
		means:     component("cluster.scheduler"), controlPlaneOnly: true,
	},
	"KubeProxyConfig": {
		keys: "config enabled extraArgs image mode resources", conflicts: "cluster.proxy",
		means: component("cluster.proxy"), controlPlaneOnly: true,
	},
	"KubeCoreDNSConfig": {
		keys: "enabled image", conflicts: "cluster.coreDNS",
		means: map[string]string{"image": "cluster.coreDNS.image"}, controlPlaneOnly: true,
	},
	"KubeletConfig": {
		keys: "clusterDNS config defaultRuntimeSeccompProfileEnabled extraArgs image", conflicts: "machine.kubelet",
		means: map[string]string{
			"image": "machine.kubelet.image", "extraArgs": "machine.kubelet.extraArgs", "config": "machine.kubelet.extraConfig",
		},
	},
	"KubeNodeConfig": {
		keys:      "annotations labels nodeIP registerWithFQDN skipNodeRegistration taints",
		conflicts: "cluster.allowSchedulingOnControlPlanes machine.nodeLabels machine.nodeAnnotations machine.nodeTaints",
	},
	"KubeClusterConfig": {
		keys: "clusterName endpoint", conflicts: "cluster.clusterName cluster.controlPlane.endpoint",
		means: map[string]string{"clusterName": "cluster.clusterName", "endpoint": "cluster.controlPlane.endpoint"},
	},
	"KubeNetworkConfig": {
		keys: "dnsDomain nodeCIDRMaskSizeIPv4 nodeCIDRMaskSizeIPv6 podSubnets serviceSubnets", conflicts: "cluster.network",
		means: map[string]string{
			"dnsDomain": "cluster.network.dnsDomain", "podSubnets": "cluster.network.podSubnets", "serviceSubnets": "cluster.network.serviceSubnets",
		},
	},
	"KubeFlannelCNIConfig": {
		keys:      "backendExtraConfig backendMTU backendPort backendType extraArgs kubeNetworkPoliciesEnabled resources",
		conflicts: "cluster.network", controlPlaneOnly: true,
	},
	"DiscoveryIdentityConfig": {
		keys: "clusterID clusterSecret", conflicts: "cluster.id cluster.secret",
		means: map[string]string{"clusterID": "cluster.id", "clusterSecret": "cluster.secret"},
	},
	"UnattendedInstallConfig": {
		keys: "installer provisioning reboot", conflicts: "machine.install",
		means: map[string]string{"installer.image": "machine.install.image"},
	},
	"SysctlConfig": {keys: "params", means: map[string]string{"params": "machine.sysctls"}},

	"BGPInstanceConfig":            {keys: "advertise importRoutes installRoutes localASN maxPaths multipath name neighbors routeSource routerID vrf"},
	"CRIBaseRuntimeSpecConfig":     {keys: "overrides", conflicts: "machine.baseRuntimeSpecOverrides"},
	"CRICustomizationConfig":       {keys: "content name"},
	"ContainerConfig":              {keys: "args dependsOn entrypoint environment image mounts name network resources runAs security workingDir"},
	"DiscoveryServiceConfig":       {keys: "endpoint name", conflicts: "cluster.discovery"},
	"EtcFileConfig":                {keys: "contents mode name"},
	"FilesystemScrubConfig":        {keys: "interval"},
	"FilesystemTrimConfig":         {keys: "interval"},
	"HTTPProbeConfig":              {keys: "failureThreshold interval name timeout url"},
	"ImageCacheConfig":             {keys: "local", conflicts: "machine.features.imageCache"},
	"KernelModuleConfig":           {keys: "name parameters"},
	"KubeAPIServerCAConfig":        {keys: "acceptedCAs issuingCA", conflicts: "cluster.ca"},
	"KubeAdmissionControlConfig":   {keys: "configuration name", conflicts: "cluster.apiServer.admissionControl", controlPlaneOnly: true},
	"KubeAggregatorCAConfig":       {keys: "acceptedCAs issuingCA", conflicts: "cluster.aggregatorCA", controlPlaneOnly: true},
	"KubeAuditPolicyConfig":        {keys: "configuration", conflicts: "cluster.apiServer.auditPolicy", controlPlaneOnly: true},
	"KubeAuthenticationConfig":     {keys: "configuration", controlPlaneOnly: true},
	"KubeAuthorizerConfig":         {keys: "name type webhook", controlPlaneOnly: true},
	"KubeCredentialProviderConfig": {keys: "configuration", conflicts: "machine.kubelet"},
	"KubeEtcdEncryptionConfig":     {keys: "config", conflicts: "cluster.secretboxEncryptionSecret cluster.aescbcEncryptionSecret", controlPlaneOnly: true},
	"KubeExternalManifestConfig":   {keys: "headers name url"},
	"KubeInlineManifestConfig":     {keys: "manifest name"},
	"KubePrismConfig":              {keys: "port tlsServerName", conflicts: "machine.features.kubePrism"},
	"KubeServiceAccountConfig":     {keys: "accepted issuer", conflicts: "cluster.serviceAccount", controlPlaneOnly: true},
	"KubeStaticPodConfig":          {keys: "name pod"},
	"KubeTalosAPIAccessConfig":     {keys: "allowedKubernetesNamespaces allowedRoles", conflicts: "machine.features.kubernetesTalosAPIAccess", controlPlaneOnly: true},
	"LVMLogicalVolumeConfig":       {keys: "mirrors name provisioning stripes type"},
	"LVMVolumeGroupConfig":         {keys: "name provisioning"},
	"RAIDArrayConfig":              {keys: "level metadata name provisioning"},
	"SecurityProfileConfig":        {keys: "workloadIsolation"},
	"SysfsConfig":                  {keys: "params"},
	"UdevRulesConfig":              {keys: "rules"},
	"VethConfig":                   {keys: "addresses mtu multicast name peer routes up"},
}

func component(section string) map[string]string {
	return map[string]string{"image": section + ".image", "extraArgs": section + ".extraArgs"}
}

// liveSections are the parts of the v1alpha1 document that change without a reboot before Talos 1.14.
var liveSections = strings.Fields(`debug cluster machine.ca machine.acceptedCAs machine.time machine.certSANs
	machine.install machine.network machine.sysfs machine.sysctls machine.logging machine.controlPlane
	machine.kubelet machine.kernel machine.registries machine.pods machine.seccompProfiles
	machine.nodeAnnotations machine.nodeLabels machine.nodeTaints machine.features.kubernetesTalosAPIAccess
	machine.features.kubePrism machine.features.hostDNS machine.features.imageCache
	machine.features.nodeAddressSortAlgorithm`)
