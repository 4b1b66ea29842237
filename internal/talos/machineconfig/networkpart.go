package machineconfig

import (
	"slices"
	"strings"
)

// Talos rejects a config that has these documents beside the legacy fields that they replace, so they go along too.
var (
	besideNetwork = strings.Fields("HostnameConfig ResolverConfig StaticHostConfig KubeSpanEndpointsConfig")
	networkFields = [][]string{{"machine", "network"}, {"machine", "features", "stableHostname"}, {"machine", "features", "hostDNS"}}
)

// WithNetworkOf is a config with the links, routes and firewall of another. Talos can try that part without a reboot.
func (c *Config) WithNetworkOf(other *Config) (*Config, error) {
	isNetwork := func(d document) bool {
		return network[d.id.kind] || slices.Contains(linkKinds, d.id.kind) || slices.Contains(besideNetwork, d.id.kind)
	}
	documents := slices.DeleteFunc(slices.Clone(c.documents), isNetwork)
	for _, doc := range other.documents {
		if isNetwork(doc) {
			documents = append(documents, document{id: doc.id, tree: doc.tree})
		}
	}
	if i := slices.IndexFunc(documents, func(d document) bool { return d.id.kind == "" }); i >= 0 {
		for _, path := range networkFields {
			if value := get(other.tree(""), path...); value != nil {
				documents[i].tree = with(documents[i].tree, path, value)
			} else {
				documents[i].tree = without(documents[i].tree, path)
			}
		}
	}
	mixed := *c
	return &mixed, mixed.become(documents)
}
