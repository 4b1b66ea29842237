package machineconfig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// plainMoves are the legacy fields that a document takes unchanged, the innermost first.
func plainMoves() []setting {
	all := []setting{installImage, installWipe}
	for pair := range slices.Chunk(strings.Fields(`
		machine.baseRuntimeSpecOverrides          CRIBaseRuntimeSpecConfig.overrides
		machine.env                               EnvironmentConfig.variables
		machine.features.hostDNS                  ResolverConfig.hostDNS
		machine.features.imageCache.localEnabled  ImageCacheConfig.local.enabled
		machine.features.kubePrism                KubePrismConfig
		machine.features.kubernetesTalosAPIAccess KubeTalosAPIAccessConfig
		machine.kubelet.credentialProviderConfig  KubeCredentialProviderConfig.configuration
		machine.kubelet.extraConfig               KubeletConfig.config
		machine.kubelet.nodeIP                    KubeNodeConfig.nodeIP
		machine.kubelet.registerWithFQDN          KubeNodeConfig.registerWithFQDN
		machine.kubelet.skipNodeRegistration      KubeNodeConfig.skipNodeRegistration
		machine.kubelet                           KubeletConfig
		machine.network.disableSearchDomain       ResolverConfig.searchDomains.disableDefault
		machine.network.hostname                  HostnameConfig.hostname
		machine.network.kubespan                  KubeSpanConfig
		machine.network.searchDomains             ResolverConfig.searchDomains.domains
		machine.nodeAnnotations                   KubeNodeConfig.annotations
		machine.nodeLabels                        KubeNodeConfig.labels
		machine.nodeTaints                        KubeNodeConfig.taints
		machine.sysctls                           SysctlConfig.params
		machine.sysfs                             SysfsConfig.params
		machine.time.bootTimeout                  TimeSyncConfig.bootTimeout
		machine.time.servers                      TimeSyncConfig.ntp.servers
		machine.time.servers                      TimeSyncConfig.ptp.devices
		machine.udev.rules                        UdevRulesConfig.rules
		cluster.apiServer.auditPolicy             KubeAuditPolicyConfig.configuration
		cluster.apiServer.certSANs                KubeAPIServerConfig.certExtraSANs
		cluster.apiServer                         KubeAPIServerConfig
		cluster.ca.crt                            KubeAPIServerCAConfig.issuingCA.cert
		cluster.clusterName                       KubeClusterConfig.clusterName
		cluster.controlPlane.endpoint             KubeClusterConfig.endpoint
		cluster.controlPlane.localAPIServerPort   KubeAPIServerConfig.apiPort
		cluster.controllerManager                 KubeControllerManagerConfig
		cluster.coreDNS                           KubeCoreDNSConfig
		cluster.network.cni.flannel               KubeFlannelCNIConfig
		cluster.network                           KubeNetworkConfig
		cluster.proxy                             KubeProxyConfig
		cluster.scheduler                         KubeSchedulerConfig`), 2) {
		moved := strings.Split(pair[1], ".")
		all = append(all, setting{legacy(strings.Split(pair[0], ".")...), at(moved[0], moved[1:]...)})
	}
	for _, f := range foundations {
		if f.basis == ClusterSecret && f.moved.kind != "" {
			all = append(all, f.setting)
		}
	}
	return all
}

func unnamed(kind string) documentID { return documentID{kind: kind} }

// offSwitches are the fields "disabled" that became a document's "enabled".
var offSwitches = []setting{
	{legacy("machine", "time", "disabled"), at("TimeSyncConfig")},
	{legacy("machine", "controlPlane", "controllerManager", "disabled"), at("KubeControllerManagerConfig")},
	{legacy("machine", "controlPlane", "scheduler", "disabled"), at("KubeSchedulerConfig")},
	{legacy("cluster", "proxy", "disabled"), at("KubeProxyConfig")},
	{legacy("cluster", "coreDNS", "disabled"), at("KubeCoreDNSConfig")},
}

// liftSwitches deals with the switches that became their opposite, or the presence of a document.
func (l *lifter) liftSwitches() {
	for _, s := range offSwitches {
		disabled := l.take(s.legacy.path...)
		l.put(disabled, scalar(strconv.FormatBool(!isTrue(disabled))), unnamed(s.moved.kind), "enabled")
	}
	for feature, kind := range map[string]string{"kubePrism": "KubePrismConfig", "kubernetesTalosAPIAccess": "KubeTalosAPIAccessConfig"} {
		enabled := l.take("machine", "features", feature, "enabled")
		l.forget(enabled, isTrue(enabled) && l.has(kind))
	}
	if stable := l.take("machine", "features", "stableHostname"); isTrue(stable) {
		l.put(stable, scalar("stable"), unnamed("HostnameConfig"), "auto")
		// A name that is given wins either way.
		l.forget(stable, l.other.text(at("HostnameConfig", "hostname")) != "")
	}
	// These documents always do what the switch did.
	noManifests := l.take("machine", "kubelet", "disableManifestsDirectory")
	l.forget(noManifests, isTrue(noManifests) && l.has("KubeletConfig"))
	ukiCmdline := l.take("machine", "install", "grubUseUKICmdline")
	l.forget(ukiCmdline, isTrue(ukiCmdline) && l.has("UnattendedInstallConfig"))
	// Talos ignores these from 1.12 on, and no older one takes a config with something of 1.12's.
	ignored := len(l.other.NewerThan(talos(11))) > 0
	l.forget(l.take("machine", "features", "rbac"), ignored)
	l.forget(l.take("machine", "features", "apidCheckExtKeyUsage"), ignored)
	l.forget(l.take("machine", "install", "bootloader"), ignored)
	l.forget(l.take("cluster", "apiServer", "disablePodSecurityPolicy"), ignored)

	discovery := l.take("cluster", "discovery")
	service := l.find("DiscoveryServiceConfig", nil)
	if registries := get(discovery, "registries"); isTrue(discovery, "enabled") && !isTrue(registries, "service", "disabled") {
		l.put(get(discovery, "enabled"), cmp.Or(get(registries, "service", "endpoint"), scalar(discoveryService)), service, "endpoint")
		l.forget(get(registries, "service", "endpoint"), l.has(service.kind))
		l.forget(get(registries, "kubernetes", "disabled"), l.has(service.kind))
	}
}

// liftFoundations deals with the fields whose new shape Replaced knows how to compare.
func (l *lifter) liftFoundations() {
	same := func(source *yaml.Node, doc documentID, path ...string) {
		l.put(source, get(l.otherTrees[doc], path...), doc, path...)
	}
	if slices.Equal(l.own.encryptionKeys(), l.other.encryptionKeys()) {
		for _, key := range legacyEncryption {
			same(l.take("cluster", key.field), unnamed("KubeEtcdEncryptionConfig"), "config")
		}
	}
	if disk := diskFoundation; disk.read(l.own) == disk.read(l.other) || disk.read(l.other) == "" {
		for _, key := range []string{"disk", "diskSelector"} {
			same(l.take("machine", "install", key), unnamed(disk.moved.kind), disk.moved.path...)
		}
	}
	for _, volume := range []string{"STATE", "EPHEMERAL"} {
		id := documentID{"VolumeConfig", volume}
		ours, _ := l.own.diskEncryption(id)
		if theirs, _ := l.other.diskEncryption(id); theirs != nil && identical(ours, theirs) {
			same(l.take("machine", "systemDiskEncryption", strings.ToLower(volume)), id, "encryption")
		}
	}
	// A worker's document lists the cluster's CA among those that it accepts.
	ca := unnamed("KubeAPIServerCAConfig")
	accepted := get(l.otherTrees[ca], "acceptedCAs")
	for _, crt := range append(fieldOfEach(l.take("cluster", "acceptedCAs"), "crt"), l.take("cluster", "ca", "crt")) {
		if crt != nil && slices.ContainsFunc(items(accepted), func(pem *yaml.Node) bool { return pemOrText(pem, true) == pemOrText(crt, false) }) {
			same(crt, ca, "acceptedCAs")
		}
	}
}

func fieldOfEach(list *yaml.Node, key string) (values []*yaml.Node) {
	for _, item := range items(list) {
		values = append(values, get(item, key))
	}
	return values
}

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// liftImplied writes out what the legacy document gives a control plane unasked, and the documents do not.
func (l *lifter) liftImplied() {
	if node := unnamed("KubeNodeConfig"); l.has(node.kind) && l.own.tree(node.kind) == nil {
		schedulable := false
		for _, key := range []string{"allowSchedulingOnControlPlanes", "allowSchedulingOnMasters"} {
			schedulable = schedulable || isTrue(l.own.node(legacy("cluster", key)))
			l.forget(l.take("cluster", key), true)
		}
		l.become(nil, node)
		if l.own.ControlPlane() {
			l.ownTrees[node] = with(l.ownTrees[node], []string{"labels", controlPlaneRole}, scalar(""))
		}
		if l.own.ControlPlane() && !schedulable {
			l.ownTrees[node] = with(l.ownTrees[node], []string{"taints", controlPlaneRole}, scalar("NoSchedule"))
		}
	}
	if l.has("KubeNetworkConfig") && l.own.tree("KubeNetworkConfig") == nil {
		flannel := unnamed("KubeFlannelCNIConfig")
		l.forget(l.take("cluster", "network", "cni", "name"), l.own.DeploysFlannel() == l.other.DeploysFlannel())
		if l.own.DeploysFlannel() {
			l.become(nil, flannel)
		}
	}
}

// namedLists are those whose items keep their shape as documents.
var namedLists = []setting{
	{legacy("machine", "kernel", "modules"), at("KernelModuleConfig")},
	{legacy("cluster", "apiServer", "admissionControl"), at("KubeAdmissionControlConfig")},
	{legacy("cluster", "apiServer", "authorizationConfig"), at("KubeAuthorizerConfig")},
}

// liftLists deals with the lists whose items became a document each.
func (l *lifter) liftLists() {
	for _, s := range namedLists {
		for _, item := range items(l.take(s.legacy.path...)) {
			l.copy(item, documentID{s.moved.kind, text(item, "name")})
		}
	}
	for _, item := range items(l.take("cluster", "inlineManifests")) {
		l.copy(get(item, "contents"), documentID{"KubeInlineManifestConfig", text(item, "name")}, "manifest")
	}
	for _, pod := range items(l.take("machine", "pods")) {
		same := func(doc *yaml.Node) bool { return identical(itemName("pods", get(doc, "pod")), itemName("pods", pod)) }
		l.put(pod, pod, l.find("KubeStaticPodConfig", same), "pod")
	}
	headers := l.take("cluster", "extraManifestHeaders")
	for _, path := range [][]string{{"cluster", "extraManifests"}, {"cluster", "network", "cni", "urls"}} {
		for _, url := range items(l.take(path...)) {
			doc := l.find("KubeExternalManifestConfig", func(doc *yaml.Node) bool { return text(doc, "url") == url.Value })
			l.copy(url, doc, "url")
			l.copy(headers, doc, "headers")
			// Every document has them, and they are lifted once.
			for name, value := range entries(headers) {
				l.assume(doc, value, "headers", name.Value)
			}
		}
	}
	for _, file := range items(l.take("machine", "files")) {
		l.liftFile(file)
	}
}

func (l *lifter) liftFile(file *yaml.Node) {
	content := get(file, "content")
	if text(file, "path") == criCustomization {
		doc := l.find("CRICustomizationConfig", func(doc *yaml.Node) bool { return pemOrText(get(doc, "content"), true) == pemOrText(content, false) })
		if l.otherTrees[doc] == nil {
			doc = l.find(doc.kind, nil)
		}
		l.put(file, content, doc, "content")
	} else if name, inEtc := strings.CutPrefix(text(file, "path"), "/etc/"); inEtc && text(file, "op") != "append" {
		doc := documentID{"EtcFileConfig", name}
		l.copy(get(file, "permissions"), doc, "mode")
		l.put(file, content, doc, "contents")
	}
}

func (l *lifter) liftRegistries() {
	for host, mirror := range entries(l.take("machine", "registries", "mirrors")) {
		doc := documentID{"RegistryMirrorConfig", host.Value}
		endpoints := eachAs(get(mirror, "endpoints"), "url")
		if override := get(mirror, "overridePath"); isTrue(override) {
			for i, endpoint := range endpoints.Content {
				endpoints.Content[i] = with(endpoint, []string{"overridePath"}, scalar("true"))
			}
		}
		l.put(get(mirror, "endpoints"), endpoints, doc, "endpoints")
		l.forget(get(mirror, "overridePath"), l.otherTrees[doc] != nil)
		l.copy(get(mirror, "skipFallback"), doc, "skipFallback")
	}
	for host, registry := range entries(l.take("machine", "registries", "config")) {
		tls := documentID{"RegistryTLSConfig", host.Value}
		l.copy(get(registry, "auth"), documentID{"RegistryAuthConfig", host.Value})
		l.copy(get(registry, "tls", "clientIdentity", "crt"), tls, "clientIdentity", "cert")
		l.copy(get(registry, "tls"), tls)
	}
}

// eachAs turns a list of values into one of mappings that hold each under a key.
func eachAs(list *yaml.Node, key string) *yaml.Node {
	wrapped := newList(nil)
	for _, item := range items(list) {
		wrapped.Content = append(wrapped.Content, with(nil, []string{key}, item))
	}
	return wrapped
}
