package nodeconfig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// fold moves what the documents of 1.14 say into the v1alpha1 document, where machinery can read it.
func (c *Config) fold(known, added []document) error {
	var errs error
	seen := map[string]bool{}
	for _, doc := range added {
		id := doc.kind() + "/" + doc.text("name")
		if seen[id] {
			errs = errors.Join(errs, fmt.Errorf("duplicate document: %s", id))
		}
		seen[id] = true
		errs = errors.Join(errs, c.checkNew(doc))
	}
	if errs != nil {
		return errs
	}

	for _, doc := range added {
		for from, to := range newKinds[doc.kind()].means {
			if value := doc.get(from); value != nil {
				c.folded.set(to, value)
			}
		}
		c.foldByKind(doc)
	}
	if seen["KubeNetworkConfig/"] && !seen["KubeFlannelCNIConfig/"] {
		c.folded.set("cluster.network.cni.name", "none")
	}
	for _, doc := range known {
		if hostDNS := doc.get("hostDNS"); doc.kind() == "ResolverConfig" && hostDNS != nil {
			c.folded.set("machine.features.hostDNS", hostDNS)
		}
		for _, field := range lateFields {
			if field.since == 14 && field.kind == doc.kind() {
				doc.remove(field.path)
			}
		}
	}
	return nil
}

func (c *Config) checkNew(doc document) error {
	var errs error
	kind := doc.kind()
	for path := range strings.FieldsSeq(newKinds[kind].conflicts) {
		if c.folded.get(path) != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: already set in v1alpha1 config (.%s)", kind, path))
		}
	}
	if newKinds[kind].controlPlaneOnly && c.folded.text("machine.type") == "worker" {
		errs = errors.Join(errs, fmt.Errorf("%s: only allowed on control plane machines", kind))
	}
	_, hasImage := newKinds[kind].means["image"]
	if hasImage && kind != "KubeCoreDNSConfig" && doc["enabled"] != false && doc.text("image") == "" {
		errs = errors.Join(errs, fmt.Errorf("%s: image cannot be empty", kind))
	}
	return errs
}

// foldByKind handles the fields whose v1alpha1 equivalent has another shape.
func (c *Config) foldByKind(doc document) {
	switch doc.kind() {
	case "KubeNodeConfig":
		c.node = doc
	case "KubeProxyConfig":
		c.folded.set("cluster.proxy.disabled", doc["enabled"] == false)
	case "KubeCoreDNSConfig":
		c.folded.set("cluster.coreDNS.disabled", doc["enabled"] == false)
	case "DiscoveryServiceConfig":
		c.folded.set("cluster.discovery.enabled", true)
	case "KubeInlineManifestConfig":
		manifests, _ := c.folded.get("cluster.inlineManifests").([]any)
		c.folded.set("cluster.inlineManifests", append(manifests, map[string]any{"name": doc["name"], "contents": doc["manifest"]}))
	case "KubeAPIServerCAConfig":
		cert := doc.text("issuingCA.cert")
		if accepted, _ := doc["acceptedCAs"].([]any); cert == "" && len(accepted) > 0 {
			cert = fmt.Sprint(accepted[0])
		}
		c.folded.set("cluster.ca.crt", base64.StdEncoding.EncodeToString([]byte(cert)))
		c.folded.set("cluster.ca.key", base64.StdEncoding.EncodeToString([]byte(doc.text("issuingCA.key"))))
	}
}

// LostIdentity names a setting that binds the node to its cluster or its data and that next would replace,
// or returns "".
func (c *Config) LostIdentity(next *Config) string {
	for _, path := range []string{"machine.type", "machine.ca.crt", "cluster.id", "cluster.ca.crt", "cluster.etcd.ca.crt", "cluster.secretboxEncryptionSecret"} {
		if was := c.folded.text(path); was != "" && was != next.folded.text(path) {
			return path
		}
	}
	return ""
}
