package machineconfig

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/secret"
)

// hidden stands for a value that is not shown.
const hidden = "(hidden)"

// openSections are the parts of the legacy document whose values may be shown. Everything else is hidden, so that a
// misspelt field, or one from a newer Talos, is too.
var openSections = strings.Fields(`
	version debug
	machine.type machine.certSANs machine.controlPlane machine.kubelet machine.network machine.disks machine.install
	machine.time machine.sysctls machine.sysfs machine.registries.mirrors machine.features machine.udev machine.logging
	machine.kernel machine.seccompProfiles machine.nodeLabels machine.nodeAnnotations machine.nodeTaints
	cluster.controlPlane cluster.clusterName cluster.network cluster.apiServer cluster.controllerManager cluster.proxy
	cluster.scheduler cluster.discovery cluster.etcd cluster.coreDNS cluster.externalCloudProvider cluster.extraManifests
	cluster.adminKubeconfig cluster.allowSchedulingOnMasters cluster.allowSchedulingOnControlPlanes`)

var (
	// secretKey hides all that lies below a key, also in an open section.
	secretKey = regexp.MustCompile(`(?i)secret|token|passw|passphrase|credential|auth$|keys?$|^env|wireguard|header|webhook|^ca$|^extraTags$|^encryption$`)
	// secretText hides a value or a key by its looks: a URL with a user or a query, a kernel argument, a PEM block.
	secretText = regexp.MustCompile(`(?i)://\S*[@?]|\w:\S+@[\w.-]+(:\d+)?(/|$)|(secret|token|passw|credential|key|auth)[\w.-]*[=:]|talos\.(environment|config)|-----BEGIN|\n`)
)

// A machine config holds the cluster's keys, so more of it is hidden than what looks secret elsewhere.
func isSecretKey(key string) bool { return secretKey.MatchString(key) || secret.Name(key) }

func isSecretText(text string) bool {
	return secretText.MatchString(text) || len(secret.Find("", text)) > 0
}

// place is a position in a config.
type place struct {
	doc documentID
	// keys leads there, and leaves list items out.
	keys []string
	// label is for the operator, as in "machine.kubelet.extraMounts[/var/lib/longhorn].options".
	label string
}

func placeOf(doc documentID) place {
	if doc.kind == "" {
		return place{}
	}
	return place{doc: doc, label: showText(doc.String())}
}

func (p place) key(name string) place {
	label := showText(name)
	if strings.ContainsAny(name, "= ") {
		label = hidden // more likely a value that was written where a key belongs
	}
	return place{p.doc, append(slices.Clip(p.keys), name), strings.TrimPrefix(p.label+"."+label, ".")}
}

func (p place) item(label string) place { return place{p.doc, p.keys, p.label + "[" + label + "]"} }

func (p place) last() string {
	if len(p.keys) == 0 {
		return ""
	}
	return p.keys[len(p.keys)-1]
}

// open reports whether the values here may be shown.
func (p place) open() bool {
	if slices.ContainsFunc(p.keys, isSecretKey) {
		return false
	}
	if p.doc.kind != "" {
		return kinds[p.doc.kind].open
	}
	for depth := range p.keys {
		if slices.Contains(openSections, strings.Join(p.keys[:depth+1], ".")) {
			return true
		}
	}
	return false
}

// opaque reports whether even the keys below are kept back: nothing is known about those of an unknown document.
func (p place) opaque() bool {
	_, known := kinds[p.doc.kind]
	return p.doc.kind != "" && !known && len(p.keys) > 0
}

// show writes a value on one line, with all that may be secret hidden.
func (p place) show(node *yaml.Node) string {
	var parts []string
	switch {
	case !p.open():
		return hidden
	case isMapping(node):
		for key, value := range entries(node) {
			parts = append(parts, place{}.key(key.Value).label+": "+p.key(key.Value).show(value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case isList(node):
		for _, item := range node.Content {
			parts = append(parts, p.show(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case isNull(node):
		return "null"
	case node.Value == "" || node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && !isSecretText(node.Value):
		return strconv.Quote(node.Value)
	}
	return showText(node.Value)
}

func showText(value string) string {
	switch {
	case isSecretText(value):
		return hidden
	case strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value:
		return strconv.Quote(value)
	}
	return value
}

// secrets yields every value below a place that show would hide.
func (p place) secrets(node *yaml.Node, found func(string)) {
	for key, value := range entries(node) {
		p.key(key.Value).secrets(value, found)
	}
	for _, item := range items(node) {
		p.secrets(item, found)
	}
	header := len(p.keys) == 1 && slices.Contains(headerKeys, p.last())
	if value := text(node); value != "" && !header && (!p.open() || isSecretText(value)) {
		found(value)
	}
}

var headerKeys = []string{"apiVersion", "kind", "name"}
