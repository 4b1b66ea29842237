package machineconfig

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// legacyClientIdentifier is what a legacy DHCP client sends. A document sends the MAC address unless it is told otherwise.
const legacyClientIdentifier = "none"

func (l *lifter) liftNetwork() {
	servers := l.take("machine", "network", "nameservers")
	l.put(servers, eachAs(servers, "address"), unnamed("ResolverConfig"), "nameservers")
	for _, host := range items(l.take("machine", "network", "extraHostEntries")) {
		l.copy(get(host, "aliases"), documentID{"StaticHostConfig", text(host, "ip")}, "hostnames")
	}
	for _, device := range items(l.take("machine", "network", "interfaces")) {
		if name := cmp.Or(text(device, "interface"), l.alias(get(device, "deviceSelector"))); name != "" {
			l.liftDevice(device, name)
		}
	}
}

// alias is the name that the other config gives the link of a device selector: its expression has all the same values.
func (l *lifter) alias(selector *yaml.Node) string {
	if selector == nil {
		return ""
	}
	doc := l.find("LinkAliasConfig", func(alias *yaml.Node) bool {
		match := strings.ToLower(text(alias, "selector", "match"))
		for key, value := range entries(selector) {
			// An alias is only ever given to a physical link.
			if key.Value != "physical" && !strings.Contains(match, strings.ToLower(value.Value)) {
				return false
			}
		}
		return true
	})
	return doc.name
}

func (l *lifter) liftDevice(device *yaml.Node, name string) {
	doc := documentID{"LinkConfig", name}
	switch {
	case get(device, "bond") != nil:
		doc.kind = "BondConfig"
		bond := get(device, "bond")
		links := newList(nil)
		for _, selector := range items(get(bond, "deviceSelectors")) {
			links.Content = append(links.Content, scalar(l.alias(selector)))
		}
		l.put(get(bond, "deviceSelectors"), links, doc, "links")
		for old, now := range renamedInBond {
			l.copy(get(bond, old), doc, now)
		}
		l.copy(bond, doc)
	case get(device, "bridge") != nil:
		doc.kind = "BridgeConfig"
		l.copy(get(device, "bridge", "interfaces"), doc, "links")
		l.copy(get(device, "bridge", "vlan", "vlanFiltering"), doc, "vlan", "filtering")
		l.copy(get(device, "bridge"), doc)
	case get(device, "wireguard") != nil:
		doc.kind = "WireguardConfig"
		l.copy(get(device, "wireguard"), doc)
	case isTrue(device, "dummy"):
		doc.kind = "DummyLinkConfig"
		l.become(get(device, "dummy"), doc)
	}
	if other := l.otherTrees[doc]; doc.kind == "LinkConfig" && isTrue(other, "up") {
		// The legacy document brings up every link that it names.
		l.assume(doc, get(other, "up"), "up")
	}
	l.liftAddressing(device, doc)
	for _, vlan := range items(get(device, "vlans")) {
		doc := l.find("VLANConfig", func(doc *yaml.Node) bool {
			return text(doc, "parent") == name && text(doc, "vlanID") == text(vlan, "vlanId")
		})
		l.copy(get(vlan, "vlanId"), doc, "vlanID")
		l.assume(doc, scalar(name), "parent")
		l.liftAddressing(vlan, doc)
	}
}

// liftAddressing deals with what a device and a VLAN have in common.
func (l *lifter) liftAddressing(device *yaml.Node, doc documentID) {
	l.copy(get(device, "mtu"), doc, "mtu")
	l.put(get(device, "addresses"), eachAs(get(device, "addresses"), "address"), doc, "addresses")
	l.put(get(device, "routes"), movedRoutes(get(device, "routes")), doc, "routes")

	dhcp, options := get(device, "dhcp"), get(device, "dhcpOptions")
	l.forget(dhcp, !isTrue(dhcp) && l.otherTrees[doc] != nil)
	for _, family := range dhcpFamilies {
		client, wanted := documentID{family.kind, doc.name}, family.runsOn(device)
		l.forget(get(options, family.option), wanted == (l.otherTrees[client] != nil))
		if wanted {
			l.become(dhcp, client)
			l.assume(client, scalar(legacyClientIdentifier), "clientIdentifier")
			l.copy(get(options, "routeMetric"), client, "routeMetric")
			l.assume(client, get(options, "routeMetric"), "routeMetric") // Both families have it, and it is lifted once.
		}
	}
	vip := get(device, "vip")
	l.put(get(vip, "ip"), scalar(doc.name), documentID{"Layer2VIPConfig", text(vip, "ip")}, "link")
	hcloud := documentID{"HCloudVIPConfig", text(vip, "ip")}
	l.put(get(vip, "ip"), scalar(doc.name), hcloud, "link")
	l.copy(get(vip, "hcloud"), hcloud)
}

var renamedInBond = map[string]string{"interfaces": "links", "mode": "bondMode", "arpIPTarget": "arpIpTargets", "resendIgmp": "resendIGMP"}

// movedRoutes gives a default route no destination, where its gateway tells the IP family.
func movedRoutes(list *yaml.Node) *yaml.Node {
	routes := newList(nil)
	for _, route := range items(list) {
		if network := get(route, "network"); network != nil && (!strings.HasSuffix(network.Value, "/0") || text(route, "gateway") == "") {
			route = with(route, []string{"destination"}, network)
		}
		routes.Content = append(routes.Content, without(route, []string{"network"}))
	}
	return routes
}

type dhcpFamily struct{ option, kind string }

var dhcpFamilies = []dhcpFamily{{"ipv4", "DHCPv4Config"}, {"ipv6", "DHCPv6Config"}}

func (f dhcpFamily) runsOn(device *yaml.Node) bool {
	option := get(device, "dhcpOptions", f.option)
	return isTrue(device, "dhcp") && (isTrue(option) || f.option == "ipv4" && option == nil)
}
