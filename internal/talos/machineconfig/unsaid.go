package machineconfig

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// unsaidValue is what Talos does unasked for a legacy section, and a document does only when it is told to.
type unsaidValue struct {
	field
	value *yaml.Node
}

// What a legacy config's Flannel uses.
const flannelBackend, flannelPort = "vxlan", 4789

// unsaid follows the bridges under pkg/machinery/config/types/v1alpha1 in Talos v1.14.0-rc.1.
func (c *Config) unsaid() (values []unsaidValue) {
	add := func(value *yaml.Node, kind string, path ...string) {
		values = append(values, unsaidValue{at(kind, path...), value})
	}
	if c.tree("KubeAPIServerConfig") == nil && c.ControlPlane() {
		add(boolean(false), "KubeAuthenticationConfig", "configuration", "anonymous", "enabled")
		// The probes are anonymous requests.
		add(boolean(false), "KubeAPIServerConfig", "startupProbes")
	}
	if c.tree("KubeFlannelCNIConfig") == nil && c.DeploysFlannel() {
		add(scalar(flannelBackend), "KubeFlannelCNIConfig", "backendType")
		add(number(flannelPort), "KubeFlannelCNIConfig", "backendPort")
	}
	if c.node(legacy("cluster", "serviceAccount")) != nil {
		add(scalar(c.Identity().Endpoint), "KubeServiceAccountConfig", "issuer", "issuerURL")
	}
	if c.node(legacy("machine", "install")) != nil && !c.wipes() {
		add(boolean(false), installWipe.moved.kind, installWipe.moved.path...)
	}
	if c.text(legacy("machine", "network", "hostname")) != "" {
		add(noAutoHostname(), "HostnameConfig", "auto")
	}
	return values
}

// noAutoHostname is quoted, since YAML 1.1 reads it as false.
func noAutoHostname() *yaml.Node {
	off := scalar("off")
	off.Style = yaml.DoubleQuotedStyle
	return off
}

// withBuiltinAuthorizers adds the two that Talos adds to a legacy list, where it adds them.
func withBuiltinAuthorizers(authorizers []*yaml.Node) []*yaml.Node {
	for i, builtin := range []string{"Node", "RBAC"} {
		if !slices.ContainsFunc(authorizers, func(item *yaml.Node) bool { return text(item, "type") == builtin }) {
			item := with(with(nil, []string{"name"}, scalar(strings.ToLower(builtin))), []string{"type"}, scalar(builtin))
			authorizers = slices.Insert(slices.Clone(authorizers), i, item)
		}
	}
	return authorizers
}

// liftUnsaid keeps a document that spells such a value out from counting as a change.
func (l *lifter) liftUnsaid() {
	for _, u := range l.own.unsaid() {
		l.assume(unnamed(u.kind), u.value, u.path...)
	}
	if l.own.tree("KubeAPIServerConfig") == nil && l.own.ControlPlane() {
		for _, item := range withBuiltinAuthorizers(items(l.own.node(legacy("cluster", "apiServer", "authorizationConfig")))) {
			l.assume(documentID{"KubeAuthorizerConfig", text(item, "name")}, get(item, "type"), "type")
		}
	}
}

// assume gives the own config a value that it has without saying so, if the other config says just that.
func (l *lifter) assume(doc documentID, value *yaml.Node, path ...string) {
	theirs := get(l.otherTrees[doc], path...)
	if theirs != nil && value != nil && text(theirs) == text(value) && l.own.index(doc) < 0 {
		l.become(nil, doc)
		l.ownTrees[doc] = with(l.ownTrees[doc], path, theirs)
	}
}

func boolean(value bool) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: strconv.FormatBool(value)}
}

func number(value int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(value)}
}
