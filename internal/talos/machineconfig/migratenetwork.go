package machineconfig

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (d *draft) hostname() {
	id, stable := unnamed("HostnameConfig"), d.take("machine.features.stableHostname")
	switch {
	case text(d.peek("machine.network.hostname")) != "":
		// The base may ask for a stable name, which Talos rejects beside one that is given.
		d.put(id, noAutoHostname(), "auto")
	case isTrue(stable):
		d.put(id, onLineOf(stable, scalar("stable")), "auto")
	case stable != nil:
		d.switchOff(id)
	}
}

func (d *draft) resolver() {
	if servers := d.takeList("machine.network.nameservers"); len(servers) > 0 {
		d.put(unnamed("ResolverConfig"), eachAs(newList(servers), "address"), "nameservers")
	}
}

func (d *draft) staticHosts() {
	for _, host := range d.takeList("machine.network.extraHostEntries") {
		d.only(host, "machine.network.extraHostEntries", "ip aliases")
		d.putNamed(documentID{"StaticHostConfig", text(host, "ip")}, get(host, "aliases"), "hostnames")
	}
}

func (d *draft) timeSources() {
	servers := items(d.peek("machine.time.servers"))
	devices := slices.DeleteFunc(slices.Clone(servers), func(server *yaml.Node) bool { return !strings.HasPrefix(server.Value, "/dev/") })
	if len(devices) > 0 && len(devices) < len(servers) {
		d.hold("TimeSyncConfig takes NTP servers or PTP devices, and not both")
	} else if len(devices) > 0 {
		d.put(unnamed("TimeSyncConfig"), d.take("machine.time.servers"), "ptp", "devices")
	}
}

const interfaces = "machine.network.interfaces"

func (d *draft) links() {
	for _, device := range d.takeList(interfaces) {
		if get(device, "deviceSelector") != nil || get(device, "bond", "deviceSelectors") != nil {
			d.hold("a device selector may match several links, and a LinkAliasConfig names one")
		} else {
			d.link(device)
		}
	}
	for _, id := range d.written {
		// Talos's library in hop is new enough for these documents.
		if len(d.reasons) == 0 && respell(d.documents[d.document(id)].tree) == nil {
			d.hold("Talos cannot read %s as it would be written", placeOf(id).label)
		}
	}
	if len(d.reasons) == 0 && len(d.written) > 0 && !d.options.Links && d.file.now.DefaultDHCP() {
		d.hold("a link document turns DHCP off on every link that has none; pass --links if the node uses no other link")
	}
}

func (d *draft) link(device *yaml.Node) {
	const addressing = " mtu addresses routes dhcp dhcpOptions vip"
	id := documentID{"LinkConfig", text(device, "interface")}
	label := interfaces + "[" + showText(id.name) + "]"
	d.only(device, label, "interface bond bridge wireguard dummy vlans"+addressing)
	body := newMapping()
	switch {
	case get(device, "bond") != nil:
		id.kind = "BondConfig"
		for key, value := range entries(get(device, "bond")) {
			body = with(body, []string{cmp.Or(renamedInBond[key.Value], key.Value)}, value)
		}
	case get(device, "bridge") != nil:
		id.kind = "BridgeConfig"
		d.only(get(device, "bridge"), label+".bridge", "interfaces stp vlan")
		d.put(id, get(device, "bridge", "interfaces"), "links")
		d.put(id, get(device, "bridge", "stp"), "stp")
		d.put(id, get(device, "bridge", "vlan", "vlanFiltering"), "vlan", "filtering")
	case get(device, "wireguard") != nil:
		id.kind, body = "WireguardConfig", get(device, "wireguard")
	case isTrue(device, "dummy"):
		id.kind = "DummyLinkConfig"
	default:
		body = with(nil, []string{"up"}, onLineOf(device, boolean(true)))
	}
	d.put(id, body)
	d.addressing(device, id, label)
	for _, vlan := range items(get(device, "vlans")) {
		doc := documentID{"VLANConfig", id.name + "." + text(vlan, "vlanId")}
		d.only(vlan, label+".vlans", "vlanId"+addressing)
		if len(doc.name) > maxLinkName {
			d.hold("Talos shortens the name of the VLAN %s", showText(doc.name))
		}
		d.putNamed(doc, get(vlan, "vlanId"), "vlanID")
		d.put(doc, scalar(id.name), "parent")
		d.addressing(vlan, doc, label+".vlans")
	}
}

// maxLinkName is the kernel's limit.
const maxLinkName = 15

func (d *draft) addressing(device *yaml.Node, id documentID, label string) {
	d.put(id, get(device, "mtu"), "mtu")
	if addresses := get(device, "addresses"); len(items(addresses)) > 0 {
		d.put(id, eachAs(addresses, "address"), "addresses")
	}
	if routes := movedRoutes(get(device, "routes")); len(routes.Content) > 0 {
		d.put(id, routes, "routes")
	}
	options := get(device, "dhcpOptions")
	d.only(options, label+".dhcpOptions", "ipv4 ipv6 routeMetric")
	for _, family := range dhcpFamilies {
		if client := (documentID{family.kind, id.name}); family.runsOn(device) {
			d.put(client, onLineOf(get(device, "dhcp"), scalar(legacyClientIdentifier)), "clientIdentifier")
			d.put(client, get(options, "routeMetric"), "routeMetric")
		}
	}
	if vip := get(device, "vip"); vip != nil {
		d.only(vip, label+".vip", "ip hcloud")
		doc := documentID{"Layer2VIPConfig", text(vip, "ip")}
		if get(vip, "hcloud") != nil {
			doc.kind = "HCloudVIPConfig"
		}
		d.putNamed(doc, onLineOf(vip, scalar(id.name)), "link")
		d.put(doc, get(vip, "hcloud"))
	}
}
