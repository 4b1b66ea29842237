package machineconfig

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Basis is a kind of thing that a node was built on, and that a config change cannot safely replace.
type Basis int

// The bases.
const (
	InstallDisk Basis = iota
	InstallWipe
	DiskEncryption
	MachineType
	ClusterSecret
	EncryptionKeys
)

// Foundation is one such thing, by the field that holds it.
type Foundation struct {
	Basis Basis
	Field string
}

// foundation reads one from a config, with the same value for the legacy field and for 1.14's document.
type foundation struct {
	basis Basis
	setting
	// value is given what the config has there, which may be nil.
	value func(node *yaml.Node, moved bool) string
	// optional ones may come and go. Only another value in their place is a replacement.
	optional bool
}

func clusterSecret(where setting) foundation {
	return foundation{basis: ClusterSecret, setting: where, value: pemOrText}
}

func staying(f field) setting { return setting{f, f} }

var diskFoundation = foundation{
	basis: InstallDisk, value: installDisk, optional: true,
	setting: setting{legacy("machine", "install"), at("UnattendedInstallConfig", "provisioning", "diskSelector")},
}

var foundations = []foundation{
	{basis: MachineType, setting: staying(legacy("machine", "type")), value: role},
	diskFoundation,
	clusterSecret(staying(legacy("machine", "token"))),
	clusterSecret(staying(legacy("machine", "ca", "crt"))),
	clusterSecret(staying(legacy("machine", "ca", "key"))),
	clusterSecret(staying(legacy("cluster", "token"))),
	clusterSecret(staying(legacy("cluster", "etcd", "ca", "crt"))),
	clusterSecret(staying(legacy("cluster", "etcd", "ca", "key"))),
	clusterSecret(setting{legacy("cluster", "ca", "key"), at("KubeAPIServerCAConfig", "issuingCA", "key")}),
	clusterSecret(setting{legacy("cluster", "aggregatorCA", "crt"), at("KubeAggregatorCAConfig", "issuingCA", "cert")}),
	clusterSecret(setting{legacy("cluster", "aggregatorCA", "key"), at("KubeAggregatorCAConfig", "issuingCA", "key")}),
	clusterSecret(setting{legacy("cluster", "serviceAccount", "key"), at("KubeServiceAccountConfig", "issuer", "privateKey")}),
	{
		basis: ClusterSecret, value: pemOrText, optional: true,
		setting: setting{legacy("cluster", "id"), at("DiscoveryIdentityConfig", "clusterID")},
	},
	{
		basis: ClusterSecret, value: pemOrText, optional: true,
		setting: setting{legacy("cluster", "secret"), at("DiscoveryIdentityConfig", "clusterSecret")},
	},
}

// Replaced lists the foundations of from that to would replace. Moving one to 1.14's documents replaces nothing.
func Replaced(from, to *Config) []Foundation {
	var replaced []Foundation
	for _, f := range foundations {
		before, after := f.read(from), f.read(to)
		if before != after && (!f.optional || before != "" && after != "") {
			replaced = append(replaced, Foundation{f.basis, f.in(to).String()})
		}
	}
	if strings.TrimSpace(string(from.KubernetesCA())) != strings.TrimSpace(string(to.KubernetesCA())) {
		where := setting{legacy("cluster", "ca", "crt"), at("KubeAPIServerCAConfig")}
		replaced = append(replaced, Foundation{ClusterSecret, where.in(to).String()})
	}
	if to.wipes() && !from.wipes() {
		replaced = append(replaced, Foundation{InstallWipe, installWipe.in(to).String()})
	}
	if !slices.Equal(from.encryptionKeys(), to.encryptionKeys()) {
		replaced = append(replaced, Foundation{EncryptionKeys, encryptionKeysField(from, to)})
	}
	return append(replaced, replacedDiskEncryption(from, to)...)
}

func (f foundation) read(c *Config) string {
	where := f.in(c)
	return f.value(get(c.tree(where.kind), where.path...), where.kind != "")
}

func role(node *yaml.Node, _ bool) string {
	return strings.NewReplacer("init", "controlplane", "join", "worker").Replace(text(node))
}

// pemOrText reads a key as PEM, which the legacy document wraps in base64.
func pemOrText(node *yaml.Node, _ bool) string {
	value := text(node)
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && strings.HasPrefix(string(decoded), "-----BEGIN") {
		value = string(decoded)
	}
	return strings.TrimSpace(value)
}

var installWipe = setting{legacy("machine", "install", "wipe"), at("UnattendedInstallConfig", "provisioning", "wipe")}

func (c *Config) wipes() bool {
	where := installWipe.in(c)
	wipe := get(c.tree(where.kind), where.path...)
	// Unlike the legacy field, the document wipes unless it is told not to.
	return isTrue(wipe) || where.kind != "" && isNull(wipe)
}

// legacyEncryption gives the names that Talos has always used for the two legacy keys, in its order. Each stored Secret
// begins with the name of its key.
var legacyEncryption = []struct{ field, provider, name string }{
	{"secretboxEncryptionSecret", "secretbox", "key2"},
	{"aescbcEncryptionSecret", "aescbc", "key1"},
}

// encryptionKeys lists the keys for data in etcd, each with what it is for, its provider and its name.
func (c *Config) encryptionKeys() []string {
	var keys []string
	doc := c.tree("KubeEtcdEncryptionConfig")
	if doc == nil {
		for _, key := range legacyEncryption {
			if value := c.text(legacy("cluster", key.field)); value != "" {
				keys = append(keys, fmt.Sprintln([]string{"secrets"}, key.provider, key.name, value))
			}
		}
		return keys
	}
	for _, group := range items(get(doc, "config", "resources")) {
		var resources []string
		for _, resource := range items(get(group, "resources")) {
			resources = append(resources, text(resource))
		}
		for _, provider := range items(get(group, "providers")) {
			keys = append(keys, providerKeys(resources, provider)...)
		}
	}
	return keys
}

func providerKeys(resources []string, provider *yaml.Node) []string {
	var keys []string
	for kind, settings := range entries(provider) {
		for _, key := range items(get(settings, "keys")) {
			keys = append(keys, fmt.Sprintln(resources, kind.Value, text(key, "name"), text(key, "secret")))
		}
		if kind.Value == "kms" {
			keys = append(keys, fmt.Sprintln(resources, kind.Value, text(settings, "name")))
		}
	}
	return keys
}

func encryptionKeysField(from, to *Config) string {
	if to.tree("KubeEtcdEncryptionConfig") == nil && from.tree("KubeEtcdEncryptionConfig") == nil {
		for _, key := range legacyEncryption {
			if f := legacy("cluster", key.field); from.text(f) != to.text(f) {
				return f.String()
			}
		}
	}
	return "KubeEtcdEncryptionConfig"
}

func replacedDiskEncryption(from, to *Config) []Foundation {
	volumes := []documentID{{"VolumeConfig", "STATE"}, {"VolumeConfig", "EPHEMERAL"}}
	for _, doc := range slices.Concat(from.documents, to.documents) {
		// A system volume exists with or without its document. Any other is new or gone when its document is.
		both := from.index(doc.id) >= 0 && to.index(doc.id) >= 0
		if (doc.id.kind == "VolumeConfig" || both && strings.HasSuffix(doc.id.kind, "VolumeConfig")) && !slices.Contains(volumes, doc.id) {
			volumes = append(volumes, doc.id)
		}
	}
	var replaced []Foundation
	for _, volume := range volumes {
		before, was := from.diskEncryption(volume)
		after, is := to.diskEncryption(volume)
		if !identical(before, after) {
			replaced = append(replaced, Foundation{DiskEncryption, cmp.Or(is, was)})
		}
	}
	return replaced
}

// diskEncryption is a volume's encryption and the field that holds it, or nothing.
func (c *Config) diskEncryption(volume documentID) (*yaml.Node, string) {
	if i := c.index(volume); i >= 0 {
		// Passing discards through leaves the header and the keys as they are.
		if found := canonical("", without(get(c.documents[i].tree, "encryption"), []string{"allowDiscards"}), typed); found != nil {
			return found, placeOf(volume).key("encryption").label
		}
	}
	f := legacy("machine", "systemDiskEncryption", strings.ToLower(volume.name))
	if found := canonical("", get(c.tree(""), f.path...), typed); found != nil && volume.kind == "VolumeConfig" {
		return found, f.String()
	}
	return nil, ""
}
