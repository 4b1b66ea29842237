package machineconfig

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Identity is what running pods, Nodes and clients have taken from a config, and keep when it changes.
// Both formats give the same Identity, with Talos's defaults filled in.
type Identity struct {
	// Endpoint is the URL of the control plane, and APIPort that of the node's own API server.
	Endpoint, APIPort string
	// Issuers and Audiences are those that a control plane accepts in tokens. It issues new ones with the first issuer.
	Issuers, Audiences []string
	// APINames and TalosNames are the extra names in the certificates of the two APIs.
	APINames, TalosNames []string
	VIPs                 []string
	// KubePrismPort is empty where KubePrism is off.
	KubePrismPort string
	DNSDomain     string
	// PodSubnet and ServiceSubnet are the first of each, which decide the primary IP family.
	PodSubnet, ServiceSubnet string
	// Hostname is empty where the node gets its name from elsewhere.
	Hostname string
	FQDN     bool
	// NodeSubnets choose the Node's address. One that starts with "!" excludes.
	NodeSubnets         []string
	KubeSpan, Discovery bool
}

// Identity follows the Kubernetes, secrets and network controllers of Talos v1.13.9 and v1.14.0-rc.1.
func (c *Config) Identity() Identity {
	// A document need not have a setting that the legacy document still holds.
	either := func(old, moved field) *yaml.Node { return cmp.Or(c.node(moved), c.node(old)) }
	network := either(legacy("cluster", "network"), at("KubeNetworkConfig"))
	id := Identity{
		Endpoint: text(either(legacy("cluster", "controlPlane", "endpoint"), at("KubeClusterConfig", "endpoint"))),
		APIPort: cmp.Or(text(either(legacy("cluster", "controlPlane", "localAPIServerPort"), at("KubeAPIServerConfig", "apiPort"))),
			strconv.Itoa(constants.DefaultControlPlanePort)),
		APINames:      texts(either(legacy("cluster", "apiServer", "certSANs"), at("KubeAPIServerConfig", "certExtraSANs"))),
		TalosNames:    texts(c.node(legacy("machine", "certSANs"))),
		VIPs:          c.vips(),
		DNSDomain:     cmp.Or(text(network, "dnsDomain"), constants.DefaultDNSDomain),
		PodSubnet:     append(texts(get(network, "podSubnets")), constants.DefaultIPv4PodNet)[0],
		ServiceSubnet: append(texts(get(network, "serviceSubnets")), constants.DefaultIPv4ServiceNet)[0],
		Hostname: cmp.Or(text(c.extraArgs(cluster.Kubelet), "hostname-override"),
			text(either(legacy("machine", "network", "hostname"), at("HostnameConfig", "hostname")))),
		FQDN:        isTrue(either(legacy("machine", "kubelet", "registerWithFQDN"), at("KubeNodeConfig", "registerWithFQDN"))),
		NodeSubnets: texts(either(legacy("machine", "kubelet", "nodeIP", "validSubnets"), at("KubeNodeConfig", "nodeIP", "validSubnets"))),
		KubeSpan:    isTrue(either(legacy("machine", "network", "kubespan"), at("KubeSpanConfig")), "enabled"),
		Discovery:   isTrue(c.node(legacy("cluster", "discovery")), "enabled") || len(c.all("DiscoveryServiceConfig")) > 0,
	}
	if prism := either(legacy("machine", "features", "kubePrism"), at("KubePrismConfig")); isTrue(prism, "enabled") || c.tree("KubePrismConfig") != nil {
		id.KubePrismPort = cmp.Or(text(prism, "port"), strconv.Itoa(constants.DefaultKubePrismPort))
	}
	id.Issuers, id.Audiences = c.tokenClaims(id.Endpoint)
	return id
}

// tokenClaims gives the issuers and the audiences. A flag in extraArgs replaces what Talos would pass.
func (c *Config) tokenClaims(endpoint string) (issuers, audiences []string) {
	doc, flags := c.tree("KubeServiceAccountConfig"), c.extraArgs(cluster.APIServer)
	issuer := cmp.Or(text(doc, "issuer", "issuerURL"), endpoint)
	if issuers = texts(get(flags, "service-account-issuer")); len(issuers) == 0 {
		issuers = append([]string{issuer}, texts(get(doc, "accepted", "issuers"))...)
	}
	if audiences = listItems(strings.Join(texts(get(flags, "api-audiences")), ",")); len(audiences) == 0 {
		audiences = texts(get(doc, "accepted", "audiences"))
	}
	if len(audiences) == 0 {
		audiences = []string{issuer}
	}
	return issuers, audiences
}

func (c *Config) vips() (vips []string) {
	for _, link := range items(c.node(legacy("machine", "network", "interfaces"))) {
		for _, holder := range append([]*yaml.Node{link}, items(get(link, "vlans"))...) {
			vips = append(vips, texts(get(holder, "vip", "ip"))...)
		}
	}
	for _, doc := range slices.Concat(c.all("Layer2VIPConfig"), c.all("HCloudVIPConfig")) {
		vips = append(vips, doc.id.name)
	}
	return vips
}

// EndpointAddress is the endpoint's host and port. Both are empty for one that is no URL.
func (id Identity) EndpointAddress() (host, port string) {
	address, err := url.Parse(id.Endpoint)
	if err != nil || address.Hostname() == "" {
		return "", ""
	}
	return address.Hostname(), cmp.Or(address.Port(), "443")
}

// texts reads a list of values, or a single one.
func texts(node *yaml.Node) (all []string) {
	for _, each := range append([]*yaml.Node{node}, items(node)...) {
		if value := text(each); value != "" {
			all = append(all, value)
		}
	}
	return all
}
