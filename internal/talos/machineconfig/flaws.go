package machineconfig

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v3"
)

// Flaw is something that Talos accepts in a config, and then cannot boot or run with. It quotes no secret.
type Flaw struct{ Field, Why, Fix string }

// Host is what a config's flaws depend on in its node.
type Host struct {
	// Missing are those of NeededFiles that the node does not have.
	Missing []string
	// Extended is true when it has system extensions, which may bring container runtimes.
	Extended bool
}

const criCustomization = "/etc/" + constants.CRICustomizationConfigPart

// Flaws follows WriteUserFiles and the Kubernetes controllers of Talos v1.13.9 and v1.14.0-rc.1.
func (c *Config) Flaws(host Host) []Flaw {
	return slices.Concat(c.fileFlaws(host), c.runtimeFlaws(host), c.missingDocuments(), c.firewallFlaws())
}

func (c *Config) files() []*yaml.Node { return items(c.node(legacy("machine", "files"))) }

func fileField(file *yaml.Node) string {
	return legacy("machine", "files").place().item(showText(text(file, "path"))).label
}

// NeededFiles lists the files that must be on the node before Talos writes those of the config.
func (c *Config) NeededFiles() (needed []string) {
	created := map[string]bool{}
	for _, file := range c.files() {
		switch name := text(file, "path"); text(file, "op") {
		case "create":
			created[name] = true
		case "overwrite", "append":
			if !created[name] {
				needed = append(needed, name)
			}
		}
	}
	return needed
}

func (c *Config) fileFlaws(host Host) (flaws []Flaw) {
	for _, file := range c.files() {
		name := text(file, "path")
		top, _, _ := strings.Cut(strings.TrimLeft(name, "/"), "/")
		mayCreate := top == "var" || name == criCustomization || path.Dir(name) == constants.ManifestsDirectory
		switch op := text(file, "op"); {
		case !slices.Contains([]string{"create", "overwrite", "append"}, op):
			flaws = append(flaws, Flaw{fileField(file), "Talos does not know its op, and fails every boot on it", "Set op to create, overwrite or append."})
		case op == "create" && !mayCreate:
			flaws = append(flaws, Flaw{
				fileField(file), "Talos creates no file outside /var, and fails every boot on this one",
				"Put it under /var, or use op: overwrite for a file that exists. Talos 1.14 has EtcFileConfig for /etc.",
			})
		case op != "create" && slices.Contains(host.Missing, name):
			flaws = append(flaws, Flaw{fileField(file), "there is no such file to " + op + ", and Talos fails every boot on that", "Use op: create, under /var."})
		}
	}
	return flaws
}

// criSettings is the part of containerd's config that names runtimes, under any plugin's name.
type criSettings struct {
	Plugins map[string]struct {
		Containerd struct {
			DefaultRuntime string `toml:"default_runtime_name"`
			Runtimes       map[string]struct{}
		}
	}
}

func (c *Config) runtimeFlaws(host Host) (flaws []Flaw) {
	type part struct{ field, content string }
	var parts []part
	for _, file := range c.files() {
		if text(file, "path") == criCustomization {
			parts = append(parts, part{fileField(file), text(file, "content")})
		}
	}
	for _, doc := range c.all("CRICustomizationConfig") {
		parts = append(parts, part{placeOf(doc.id).label, text(doc.tree, "content")})
	}
	defined := map[string]bool{"": true, "runc": true}
	var chosen, chosenIn string
	for _, p := range parts {
		var whole struct{}
		if _, err := toml.Decode(p.content, &whole); err != nil {
			flaws = append(flaws, Flaw{p.field, "it is not TOML, so the container runtime would not start", "Correct its syntax."})
			continue
		}
		// What does not have this shape names no runtime.
		var settings criSettings
		_, _ = toml.Decode(p.content, &settings)
		for _, plugin := range settings.Plugins {
			for name := range plugin.Containerd.Runtimes {
				defined[name] = true
			}
			if plugin.Containerd.DefaultRuntime != "" {
				chosen, chosenIn = plugin.Containerd.DefaultRuntime, p.field
			}
		}
	}
	if !defined[chosen] && !host.Extended {
		flaws = append(flaws, Flaw{chosenIn, "its default runtime is defined nowhere, so no container would start", "Add the extension that brings that runtime first."})
	}
	return flaws
}

func (c *Config) all(kind string) []document {
	return slices.DeleteFunc(slices.Clone(c.documents), func(d document) bool { return d.id.kind != kind })
}

// missingDocuments lists what a document needs beside it. The legacy sections brought that by themselves.
func (c *Config) missingDocuments() (flaws []Flaw) {
	const fix = "Add it, as `talosctl gen config` writes it."
	if c.tree("KubeAPIServerConfig") != nil {
		if c.tree("KubeAuthenticationConfig") == nil {
			flaws = append(flaws, Flaw{"KubeAuthenticationConfig", "with KubeAPIServerConfig, the API server does not start without this document", fix})
		}
		for _, authorizer := range []string{"Node", "RBAC"} {
			if !slices.ContainsFunc(c.all("KubeAuthorizerConfig"), func(d document) bool { return text(d.tree, "type") == authorizer }) {
				flaws = append(flaws, Flaw{
					"KubeAuthorizerConfig of type " + authorizer,
					"with KubeAPIServerConfig, Talos no longer adds this authorizer, and kubelets and controllers need it", fix,
				})
			}
		}
	}
	if c.tree("KubeletConfig") == nil {
		return flaws
	}
	for _, s := range []setting{{legacy("cluster", "network"), at("KubeNetworkConfig")}, {legacy("cluster", "controlPlane"), at("KubeClusterConfig")}} {
		if isNull(c.node(s.in(c))) {
			flaws = append(flaws, Flaw{s.moved.kind, fmt.Sprintf("the kubelet does not start with neither this document nor %s", s.legacy), fix})
		}
	}
	return flaws
}

// apiRules are the firewall's rules for the port of the Talos API.
func (c *Config) apiRules() []document {
	return slices.DeleteFunc(c.all("NetworkRuleConfig"), func(rule document) bool {
		return text(rule.tree, "portSelector", "protocol") != "tcp" || !slices.ContainsFunc(texts(get(rule.tree, "portSelector", "ports")), func(ports string) bool {
			first, last, isRange := strings.Cut(ports, "-")
			low, _ := strconv.Atoi(strings.TrimSpace(first))
			high, _ := strconv.Atoi(strings.TrimSpace(last))
			return low == constants.ApidPort || isRange && low <= constants.ApidPort && constants.ApidPort <= high
		})
	})
}

// RestrictsAPI reports whether a config puts other limits than the live one's on who may reach the Talos API.
func (c *Config) RestrictsAPI(live *Config) bool {
	rules := c.apiRules()
	return len(rules) > 0 && !slices.EqualFunc(rules, live.apiRules(), func(a, b document) bool { return identical(get(a.tree, "ingress"), get(b.tree, "ingress")) })
}

func (c *Config) firewallFlaws() []Flaw {
	if c.text(at("NetworkDefaultActionConfig", "ingress")) != "block" || len(c.apiRules()) > 0 {
		return nil
	}
	return []Flaw{{
		"NetworkDefaultActionConfig", "it blocks ingress, and no rule opens TCP port 50000, so the Talos API would be out of reach for good",
		"Add a NetworkRuleConfig for that port in the same change.",
	}}
}

var linkKinds = strings.Fields("LinkConfig BondConfig BridgeConfig VLANConfig DummyLinkConfig WireguardConfig VRFConfig VethConfig DHCPv4Config DHCPv6Config")

// DefaultDHCP reports whether Talos asks for an address on every link, which any one link document turns off.
func (c *Config) DefaultDHCP() bool {
	return !slices.ContainsFunc(c.documents, func(d document) bool { return slices.Contains(linkKinds, d.id.kind) })
}

// MayGive reports whether a config names an address, or a DHCP client that could get it.
func (c *Config) MayGive(address string) bool {
	var gives func(key string, node *yaml.Node) bool
	gives = func(key string, node *yaml.Node) bool {
		for key, value := range entries(node) {
			if gives(key.Value, value) {
				return true
			}
		}
		return key == "dhcp" && isTrue(node) || strings.HasPrefix(text(node), address+"/") ||
			slices.ContainsFunc(items(node), func(item *yaml.Node) bool { return gives(key, item) })
	}
	return gives("", c.node(legacy("machine", "network"))) || slices.ContainsFunc(c.documents, func(d document) bool {
		return strings.HasPrefix(d.id.kind, "DHCP") || slices.Contains(linkKinds, d.id.kind) && gives("", get(d.tree, "addresses"))
	})
}
