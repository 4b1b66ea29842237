package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// moves are the legacy fields that Talos 1.14 also takes, unchanged, in a document. A config that is rendered for 1.14
// moves dozens of them, and the few fields that it really loses must not drown among those.
func moves() []setting {
	all := []setting{
		installImage,
		{legacy("machine", "sysctls"), at("SysctlConfig", "params")},
		{legacy("machine", "sysfs"), at("SysfsConfig", "params")},
		{legacy("machine", "nodeLabels"), at("KubeNodeConfig", "labels")},
		{legacy("machine", "nodeAnnotations"), at("KubeNodeConfig", "annotations")},
		{legacy("machine", "nodeTaints"), at("KubeNodeConfig", "taints")},
		{legacy("machine", "features", "hostDNS"), at("ResolverConfig", "hostDNS")},
		{legacy("machine", "features", "kubePrism"), at("KubePrismConfig")},
		{legacy("machine", "kubelet", "extraConfig"), at("KubeletConfig", "config")},
		{legacy("machine", "kubelet", "nodeIP"), at("KubeNodeConfig", "nodeIP")},
		{legacy("machine", "kubelet"), at("KubeletConfig")},
		{legacy("cluster", "clusterName"), at("KubeClusterConfig", "clusterName")},
		{legacy("cluster", "controlPlane", "endpoint"), at("KubeClusterConfig", "endpoint")},
		{legacy("cluster", "controlPlane", "localAPIServerPort"), at("KubeAPIServerConfig", "apiPort")},
		{legacy("cluster", "network"), at("KubeNetworkConfig")},
		{legacy("cluster", "apiServer", "auditPolicy"), at("KubeAuditPolicyConfig", "configuration")},
		{legacy("cluster", "apiServer", "certSANs"), at("KubeAPIServerConfig", "certExtraSANs")},
		{legacy("cluster", "apiServer"), at("KubeAPIServerConfig")},
		{legacy("cluster", "controllerManager"), at("KubeControllerManagerConfig")},
		{legacy("cluster", "scheduler"), at("KubeSchedulerConfig")},
		{legacy("cluster", "proxy"), at("KubeProxyConfig")},
		{legacy("cluster", "coreDNS"), at("KubeCoreDNSConfig")},
		{legacy("cluster", "ca", "crt"), at("KubeAPIServerCAConfig", "issuingCA", "cert")},
	}
	for _, f := range foundations {
		if f.basis == ClusterSecret && f.moved.kind != "" {
			all = append(all, f.setting)
		}
	}
	return all
}

// sides holds the canonical trees of two configs, from which what only moved is taken out before they are compared.
type sides struct{ from, to map[documentID]*yaml.Node }

func canonicalTrees(c *Config) map[documentID]*yaml.Node {
	trees := map[documentID]*yaml.Node{}
	for _, doc := range c.documents {
		trees[doc.id] = doc.canonical()
	}
	return trees
}

func takeOutMoves(from, to *Config) (sides, []Change) {
	s := sides{canonicalTrees(from), canonicalTrees(to)}
	var changes []Change
	moved := func(move setting) {
		changes = append(changes, Change{Effect: Moved, Path: move.legacy.String(), To: move.moved.String(), Takes: bySection(takes, move.legacy.place())})
	}
	for _, move := range moves() {
		if s.takeOut(move.legacy.path, documentID{kind: move.moved.kind}, move.moved.path) {
			moved(move)
		}
	}
	var v1alpha1 documentID
	for _, move := range respelt(from, to) {
		if get(s.from[v1alpha1], move.legacy.path...) != nil && get(s.to[v1alpha1], move.legacy.path...) == nil {
			s.from[v1alpha1] = prune(s.from[v1alpha1], move.legacy.path)
			moved(move)
		}
	}
	return s, changes
}

// respelt lists the legacy fields of from whose meaning a document of to has, in another shape.
func respelt(from, to *Config) []setting {
	var same []setting
	if keys := at("KubeEtcdEncryptionConfig"); to.tree(keys.kind) != nil && slices.Equal(from.encryptionKeys(), to.encryptionKeys()) {
		for _, key := range legacyEncryption {
			same = append(same, setting{legacy("cluster", key.field), keys})
		}
	}
	if disk := diskFoundation; to.tree(disk.moved.kind) != nil && disk.read(from) == disk.read(to) {
		same = append(same, setting{legacy("machine", "install", "disk"), disk.moved})
	}
	for _, volume := range []string{"STATE", "EPHEMERAL"} {
		id := documentID{"VolumeConfig", volume}
		before, _ := from.diskEncryption(id)
		if after, _ := to.diskEncryption(id); after != nil && identical(before, after) {
			same = append(same, setting{legacy("machine", "systemDiskEncryption", strings.ToLower(volume)), at("VolumeConfig", "encryption")})
		}
	}
	return same
}

// takeOut removes each value below a legacy path that left it and arrived in a document, and reports whether any did.
func (s sides) takeOut(path []string, doc documentID, movedPath []string) (moved bool) {
	var v1alpha1 documentID
	left, arrived := get(s.from[v1alpha1], path...), get(s.to[doc], movedPath...)
	if isMapping(left) && isMapping(arrived) {
		for key := range entries(left) {
			moved = s.takeOut(append(slices.Clip(path), key.Value), doc, append(slices.Clip(movedPath), key.Value)) || moved
		}
		return moved
	}
	if left == nil || arrived == nil || get(s.to[v1alpha1], path...) != nil || get(s.from[doc], movedPath...) != nil {
		return false
	}
	if !identical(left, arrived) && (text(left) == "" || pemOrText(left, false) != pemOrText(arrived, true)) {
		return false
	}
	s.from[v1alpha1], s.to[doc] = prune(s.from[v1alpha1], path), prune(s.to[doc], movedPath)
	return true
}

// prune removes a field, and the mappings around it that held nothing else.
func prune(tree *yaml.Node, path []string) *yaml.Node {
	tree = without(tree, path)
	if around := path[:len(path)-1]; len(around) > 0 && len(get(tree, around...).Content) == 0 {
		return prune(tree, around)
	}
	return tree
}

func (f field) place() place {
	p := placeOf(documentID{kind: f.kind})
	for _, name := range f.path {
		p = p.key(name)
	}
	return p
}
