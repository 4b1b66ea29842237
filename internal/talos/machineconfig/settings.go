package machineconfig

import (
	"encoding/base64"
	"slices"
	"strings"
)

// Complete tells a node's whole config from a patch.
func (c *Config) Complete() bool { return c.text(legacy("machine", "type")) != "" }

// ControlPlane reports whether the config is that of a control plane.
func (c *Config) ControlPlane() bool {
	role := c.text(legacy("machine", "type"))
	return role == "controlplane" || role == "init"
}

// StopBootstrapping turns a node of type init, which starts a new etcd whenever it finds none, into a plain control plane.
func (c *Config) StopBootstrapping() error {
	if c.text(legacy("machine", "type")) != "init" {
		return nil
	}
	return c.set(legacy("machine", "type"), "controlplane")
}

// ProxyDisabled reports whether Talos leaves kube-proxy out.
func (c *Config) ProxyDisabled() bool {
	if doc := c.tree("KubeProxyConfig"); doc != nil {
		return !isNull(get(doc, "enabled")) && !isTrue(doc, "enabled")
	}
	return isTrue(c.tree(""), "cluster", "proxy", "disabled")
}

// Sysctl is the value that the config gives a kernel parameter such as "net.ipv4.ip_forward", or empty.
func (c *Config) Sysctl(key string) string {
	for _, params := range []field{at("SysctlConfig", "params"), legacy("machine", "sysctls")} {
		for name, value := range entries(get(c.tree(params.kind), params.path...)) {
			// The kernel's own spelling, with slashes, names the same parameter.
			if strings.ReplaceAll(name.Value, "/", ".") == key {
				return text(value)
			}
		}
	}
	return ""
}

// ForwardsKubeDNSToHost reports whether CoreDNS sends its upstream queries to Talos's resolver on the host.
func (c *Config) ForwardsKubeDNSToHost() bool {
	hostDNS := get(c.tree("ResolverConfig"), "hostDNS")
	if !isTrue(hostDNS, "enabled") {
		hostDNS = get(c.tree(""), "machine", "features", "hostDNS")
	}
	return isTrue(hostDNS, "enabled") && isTrue(hostDNS, "forwardKubeDNSToHost")
}

// WorkloadIsolation reports whether containers run in Talos 1.14's sandbox, apart from the host's services.
func (c *Config) WorkloadIsolation() bool {
	return isTrue(c.tree("SecurityProfileConfig"), "workloadIsolation")
}

// EtcdImage is empty when etcd follows the Talos version.
func (c *Config) EtcdImage() string { return c.text(legacy("cluster", "etcd", "image")) }

// InlineManifest is Kubernetes YAML that a config carries. It may hold Secrets.
type InlineManifest struct{ Name, Contents string }

// InlineManifests lists those of the legacy document, and then those that are documents of their own.
func (c *Config) InlineManifests() []InlineManifest {
	var manifests []InlineManifest
	for _, item := range items(get(c.tree(""), "cluster", "inlineManifests")) {
		manifests = append(manifests, InlineManifest{Name: text(item, "name"), Contents: text(item, "contents")})
	}
	for _, doc := range c.documents {
		if doc.id.kind == "KubeInlineManifestConfig" {
			manifests = append(manifests, InlineManifest{Name: doc.id.name, Contents: text(doc.tree, "manifest")})
		}
	}
	return manifests
}

// KubernetesCA is the certificate of the API server's CA in PEM, or nil.
func (c *Config) KubernetesCA() []byte {
	if doc := c.tree("KubeAPIServerCAConfig"); doc != nil {
		if issuing := text(doc, "issuingCA", "cert"); issuing != "" {
			return []byte(issuing)
		}
		// A worker issues nothing, and only lists what it accepts.
		if accepted := items(get(doc, "acceptedCAs")); len(accepted) > 0 {
			return []byte(text(accepted[0]))
		}
	}
	certificate, err := base64.StdEncoding.DecodeString(c.text(legacy("cluster", "ca", "crt")))
	if err != nil || len(certificate) == 0 {
		return nil
	}
	return certificate
}

// DeploysFlannel reports whether Talos brings its own CNI, which it does unless it is told otherwise.
func (c *Config) DeploysFlannel() bool {
	network := get(c.tree(""), "cluster", "network")
	cni := text(network, "cni", "name")
	return c.ControlPlane() && (c.tree("KubeFlannelCNIConfig") != nil || !isNull(network) && (cni == "" || cni == "flannel"))
}

// Subnets lists the ranges from which pods and Services get their addresses, where the config names them.
func (c *Config) Subnets() []string {
	where := setting{legacy("cluster", "network"), at("KubeNetworkConfig")}.in(c)
	var subnets []string
	for _, key := range []string{"podSubnets", "serviceSubnets"} {
		for _, subnet := range items(get(get(c.tree(where.kind), where.path...), key)) {
			subnets = append(subnets, text(subnet))
		}
	}
	return subnets
}

// IssuingKey is the private key of the Talos CA. Only a control plane has it.
func (c *Config) IssuingKey() []byte { return []byte(c.text(legacy("machine", "ca", "key"))) }

// ManifestNames lists the bootstrap manifests that the config adds to Talos's own, as their IDs end.
func (c *Config) ManifestNames() []string {
	var names []string
	for _, manifest := range c.InlineManifests() {
		names = append(names, manifest.Name)
	}
	for _, doc := range c.all("KubeExternalManifestConfig") {
		names = append(names, doc.id.name)
	}
	section := c.node(legacy("cluster"))
	urls := items(get(section, "extraManifests"))
	if text(section, "network", "cni", "name") == "custom" {
		urls = slices.Concat(urls, items(get(section, "network", "cni", "urls")))
	}
	if isTrue(section, "externalCloudProvider", "enabled") {
		urls = slices.Concat(urls, items(get(section, "externalCloudProvider", "manifests")))
	}
	for _, url := range urls {
		names = append(names, text(url))
	}
	return names
}

// Printable is a value of a config as it may be shown.
func Printable(value string) string { return showText(value) }
