package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
)

func chartCatalog(t *testing.T) catalog.Chart {
	t.Helper()
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	return cat.Charts["cilium"]
}

func chartParse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func TestChartValues(t *testing.T) {
	known := chartCatalog(t)
	for name, test := range map[string]struct {
		from, live, wanted, unread string
		want                       []string
	}{
		"the same values": {live: "{a: 1}", wanted: "{a: 1}"},
		"a changed value": {live: "{a: {b: 1}, list: [1, 2]}", wanted: "{a: {b: 2}, list: [1]}"},
		"one that cilium-cli chose": {live: "{operator: {replicas: 1}}", wanted: "{operator: {other: 1}}", want: []string{
			"block [values-dropped] operator.replicas: the live release sets it, and the given values do not: it would fall back to the chart's default.\n" +
				"Copy from `helm get values cilium -n kube-system -o yaml` into your values, or write out the value that you want.",
		}},
		"several under one key": {live: "{hubble: {relay: {enabled: true}, ui: {enabled: true}}}", wanted: "{a: 1}", want: []string{
			"block [values-dropped] hubble: the live release sets hubble.relay.enabled, hubble.ui.enabled, and the given values do not",
		}},
		"a null that held a default off": {live: "{operator: {replicas: null}}", wanted: "{a: 1}", want: []string{"block [values-dropped] operator.replicas"}},
		"one that is the default":        {live: "{operator: {replicas: 2}}", wanted: "{a: 1}"},
		"one nulled on purpose":          {live: "{operator: {replicas: 1}}", wanted: "{operator: null}"},
		"one moved as advised":           {live: "{encryption: {strictMode: {enabled: true}}}", wanted: "{encryption: {strictMode: {egress: {enabled: true}}}}"},
		"a leftover": {live: "{encryption: {strictMode: {enabled: true}}}", wanted: "{encryption: {strictMode: {enabled: true}}}", unread: "encryption.strictMode.enabled", want: []string{
			"block [values-removed] encryption.strictMode.enabled: it is set, and chart cilium does not read it from 1.20 on.\nSet encryption.strictMode.egress.enabled in its place.",
		}},
		"a whole table":          {from: "1.16.19", wanted: "{bgp: {enabled: true}}", want: []string{"block [values-removed] bgp: it is set, and chart cilium does not read it from 1.17 on."}},
		"one ignored already":    {live: "{nodePort: {enabled: true}}", wanted: "{nodePort: {enabled: true}}", want: []string{"warn [values-removed] nodePort.enabled"}},
		"an ignored one, newly":  {wanted: "{nodePort: {enabled: true}}", want: []string{"block [values-removed] nodePort.enabled"}},
		"a copy of the defaults": {wanted: "{legacy: false}", unread: "legacy", want: []string{"warn [values-removed] legacy"}},
		"one that only the charts tell of": {wanted: "{legacy: true}", unread: "legacy", want: []string{
			"block [values-removed] legacy: it is set, and chart cilium 1.19.8 has it, but 1.20.3 does not read it.",
		}},
		"that one, removed": {live: "{legacy: true}", wanted: "{a: 1}", unread: "legacy"},
	} {
		t.Run(name, func(t *testing.T) {
			hop := guard.ValuesHop{
				Chart: "cilium", Release: "cilium", Namespace: "kube-system", From: version.MustParse("1.19.8"), To: version.MustParse("1.20.3"),
				Live: chartParse[cluster.Values](t, test.live), Wanted: chartParse[cluster.Values](t, test.wanted),
				OldDefaults: chartParse[cluster.Values](t, "{legacy: false}"), NewDefaults: chartParse[cluster.Values](t, "{operator: {replicas: 2}}"),
			}
			if test.from != "" {
				hop.From = version.MustParse(test.from)
			}
			if test.unread != "" {
				hop.Unread = []cluster.ValueKey{cluster.ParseValueKey(test.unread)}
			}
			guardtest.SayInOrder(t, append(guard.DroppedValues(known, hop), guard.RemovedValues(known, hop)...), test.want...)
		})
	}
	early := guard.ValuesHop{From: version.MustParse("1.18.14"), To: version.MustParse("1.19.8"), Wanted: chartParse[cluster.Values](t, "{encryption: {strictMode: {enabled: true}}}")}
	guardtest.SayInOrder(t, guard.RemovedValues(known, early))
}

func TestDatapath(t *testing.T) {
	type config = map[string]string
	keys, tunnel, native := chartCatalog(t).Datapath, config{"routing-mode": "tunnel"}, config{"routing-mode": "native"}
	const change = `block [datapath-change] routing-mode: routing would change from "tunnel" to "native", which can cut running pods off.`
	for name, test := range map[string]struct {
		hop  guard.DatapathHop
		want []string
	}{
		"another key":           {guard.DatapathHop{Before: config{"debug": "true"}}, nil},
		"a default written out": {guard.DatapathHop{After: tunnel}, nil},
		"a renamed key":         {guard.DatapathHop{Before: config{"enable-encryption-strict-mode": "true"}, After: config{"enable-encryption-strict-mode-egress": "true"}}, nil},
		"new values":            {guard.DatapathHop{Before: tunnel, After: native}, []string{change + "\nKeep the present setting"}},
		"a changed default":     {guard.DatapathHop{Before: tunnel, After: native, SameValues: true}, []string{change + " Your values are the same"}},
		"a hand edit undone":    {guard.DatapathHop{Before: tunnel, After: native, Stored: native, SameValues: true}, []string{change + " The live setting was made by hand"}},
		"a key that vanishes":   {guard.DatapathHop{Before: config{"enable-wireguard": "true"}}, []string{`block [datapath-change] enable-wireguard: encryption would change from "true" to "false"`}},
		"a secret":              {guard.DatapathHop{After: config{"cluster-name": "x"}, Withheld: []string{"cluster-name"}}, []string{"block [datapath-change] cluster-name: cluster identity would change, which"}},
		"a new CA":              {guard.DatapathHop{NewCA: true}, []string{"block [datapath-change] cilium-ca: the certificate authority would be replaced"}},
	} {
		t.Run(name, func(t *testing.T) { guardtest.SayInOrder(t, guard.Datapath(keys, test.hop), test.want...) })
	}
}

func TestPinnedImages(t *testing.T) {
	pinned := func(image, from, to string) []guard.Finding {
		v, _ := version.Parse(image)
		return guard.PinnedImages(map[string]version.Version{"agent": v}, version.MustParse(from), version.MustParse(to))
	}
	guardtest.SayInOrder(t, pinned("1.19.8", "1.18.14", "1.19.8"))
	guardtest.SayInOrder(t, pinned("custom", "1.18.14", "1.19.8"))
	guardtest.SayInOrder(t, pinned("1.18.14", "1.18.14", "1.19.8"), "block [version-skew] agent: the values pin its image at v1.18.14, but the chart is 1.19.8.")
	guardtest.SayInOrder(t, pinned("1.19.6", "1.19.6", "1.19.8"), "block [version-skew]")
	guardtest.SayInOrder(t, pinned("1.19.9", "1.19.6", "1.19.8"), "warn [version-skew]")
	guardtest.SayInOrder(t, pinned("1.19.6", "1.19.8", "1.19.8"), "warn [version-skew]")
}

func TestCiliumOnTalos(t *testing.T) {
	const masquerade = "{enable-bpf-masquerade: 'true'}"
	for name, test := range map[string]struct {
		version, config, agent string
		node                   guard.CiliumNode
		want                   []string
	}{
		"an ordinary node": {version: "1.20.3", node: guard.CiliumNode{ForwardsDNS: true, HasBTF: true}, agent: "{containers: [{securityContext: {capabilities: {add: [SYSLOG]}}}]}"},
		"BPF masquerading and host DNS": {version: "1.16.5", config: masquerade, node: guard.CiliumNode{ForwardsDNS: true}, want: []string{
			"block [cilium-talos] bpf.masquerade: with BPF masquerading, CoreDNS cannot reach Talos's host DNS (forwardKubeDNSToHost, on cp-1), and external names time out.\nSet bpf.hostLegacyRouting: true",
		}},
		"before that broke":   {version: "1.16.4", config: masquerade, node: guard.CiliumNode{ForwardsDNS: true}},
		"without forwarding":  {version: "1.19.8", config: masquerade},
		"with legacy routing": {version: "1.19.8", config: "{enable-bpf-masquerade: 'true', enable-host-legacy-routing: 'true'}", node: guard.CiliumNode{ForwardsDNS: true}},
		"SYS_MODULE": {version: "1.19.8", agent: "{initContainers: [{name: clean, securityContext: {capabilities: {add: [SYS_MODULE]}}}]}", want: []string{
			"block [cilium-talos] SYS_MODULE: the agent asks for this capability (in clean)",
		}},
		"src_valid_mark":        {version: "1.18.0", node: guard.CiliumNode{SrcValidMark: true}, want: []string{"block [cilium-talos] src_valid_mark: net.ipv4.conf.all.src_valid_mark is 1 on cp-1"}},
		"src_valid_mark, early": {version: "1.17.18", node: guard.CiliumNode{SrcValidMark: true}},
		"no BTF":                {version: "1.20.0", want: []string{"block [cilium-talos] BTF: /sys/kernel/btf/vmlinux is missing on cp-1"}},
		"an unreadable node":    {version: "1.20.0", node: guard.CiliumNode{Unreadable: "no answer"}, want: []string{"block [cilium-talos] cp-1: hop cannot tell whether Cilium would work on it: no answer."}},
	} {
		t.Run(name, func(t *testing.T) {
			test.node.Name = "cp-1"
			pairing := guard.CiliumPairing{
				Version: version.MustParse(test.version), Config: chartParse[map[string]string](t, test.config),
				Agent: chartParse[corev1.PodSpec](t, test.agent), Nodes: []guard.CiliumNode{test.node},
			}
			guardtest.SayInOrder(t, guard.CiliumOnTalos(guard.CiliumPairing{}, pairing), test.want...)
			for _, finding := range guard.CiliumOnTalos(pairing, pairing) {
				assert.Equal(t, test.node.Unreadable == "", finding.Level == guard.Warn, "what runs already only warns")
			}
		})
	}
}

func TestCiliumPolicies(t *testing.T) {
	const (
		policies = "ciliumnetworkpolicies.cilium.io"
		configs  = "ciliumnodeconfigs.cilium.io"
		crds     = "customresourcedefinitions.apiextensions.k8s.io"
		oldWrite = "metadata: {managedFields: [{manager: kubectl, apiVersion: cilium.io/v2alpha1}]}"
		gateway  = "metadata: {name: gateways.gateway.networking.k8s.io, annotations: {gateway.networking.k8s.io/bundle-version: %s}}"
	)
	known := chartCatalog(t)
	for name, test := range map[string]struct {
		minor                  int
		resource, object, want string
	}{
		"proxy visibility":        {17, "pods", "metadata: {annotations: {policy.cilium.io/proxy-visibility: x}}", "block the annotation"},
		"a rule without lists":    {17, policies, "specs: [{ingress: [{}]}, {endpointSelector: {}}]", "block a rule without ingress"},
		"default deny":            {17, policies, "spec: {ingress: [{}]}", ""},
		"an old CIDR group":       {18, "ciliumcidrgroups.cilium.io", oldWrite, "warn it is written as cilium.io/v2alpha1"},
		"a peering policy":        {19, "ciliumbgppeeringpolicies.cilium.io", "spec: {}", "block this kind is gone"},
		"fromRequires":            {19, "ciliumclusterwidenetworkpolicies.cilium.io", "spec: {ingressDeny: [{fromRequires: [{}]}]}", "block fromRequires and toRequires"},
		"toRequires":              {19, policies, "specs: [{egress: [{}, {toRequires: [{matchLabels: {a: b}}]}]}]", "block fromRequires and toRequires"},
		"an empty toRequires":     {19, policies, "spec: {egress: [{toRequires: []}]}", ""},
		"**. in toFQDNs":          {19, policies, "spec: {egress: [{toFQDNs: [{matchPattern: '**.a'}]}]}", `block a pattern that starts with "**."`},
		"**. in both places":      {19, policies, "spec: {egress: [{toFQDNs: [{matchPattern: '**.a'}], toPorts: [{rules: {dns: [{matchPattern: '**.a'}]}}]}]}", `block a pattern`},
		"**. in a DNS rule":       {19, policies, "spec: {egress: [{toPorts: [{rules: {dns: [{matchPattern: '**.a'}]}}]}]}", `block a pattern`},
		"*. stays":                {19, policies, "spec: {egress: [{toFQDNs: [{matchPattern: '*.a'}]}]}", ""},
		"**. after 1.19":          {20, policies, "spec: {egress: [{toFQDNs: [{matchPattern: '**.a'}]}]}", ""},
		"Kafka":                   {20, policies, "spec: {ingress: [{toPorts: [{rules: {kafka: [{topic: a}]}}]}]}", "block Kafka and generic L7"},
		"Kafka before 1.20":       {19, policies, "spec: {ingress: [{toPorts: [{rules: {kafka: [{topic: a}]}}]}]}", ""},
		"l7proto":                 {20, policies, "spec: {egress: [{toPorts: [{rules: {l7proto: x}}]}]}", "block Kafka and generic L7"},
		"HTTP stays":              {20, policies, "spec: {ingress: [{toPorts: [{rules: {http: [{}]}}]}]}", ""},
		"no spec":                 {20, policies, "status: {}", "block a policy with neither spec nor specs"},
		"a spec without rules":    {20, policies, "spec: {}", ""},
		"an old node config":      {20, configs, oldWrite, "block cilium.io/v2alpha1 is gone"},
		"one applied as v2 since": {20, configs, `metadata: {managedFields: [{apiVersion: cilium.io/v2alpha1}], annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "cilium.io/v2"}'}}`, ""},
		"a stored version":        {20, crds, "metadata: {name: " + configs + "}, status: {storedVersions: [v2alpha1, v2]}", "warn v2alpha1 is gone"},
		"old Gateway API":         {20, crds, fmt.Sprintf(gateway, "v1.4.1"), "block Gateway API needs"},
		"new Gateway API":         {20, crds, fmt.Sprintf(gateway, "v1.6.1"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			object := unstructured.Unstructured{Object: chartParse[map[string]any](t, "{kind: Thing, "+test.object+"}")}
			to := version.Version{Major: 1, Minor: test.minor}
			rules := guard.PolicyRules(known, version.Version{Major: 1, Minor: test.minor - 1}, to, map[string]string{"enable-gateway-api": "true"})
			for i, rule := range rules {
				if slices.Contains(rule.Resources, test.resource) && rule.Named == object.GetName() {
					rules[i].Objects = []unstructured.Unstructured{object}
				}
			}
			var want []string
			if level, seen, ok := strings.Cut(test.want, " "); ok {
				want = []string{fmt.Sprintf("%s [cilium-policy] Thing %s: from Cilium %s on, %s", level, object.GetName(), to.Line(), seen)}
			}
			guardtest.SayInOrder(t, guard.CiliumPolicies(rules, nil, nil), want...)
		})
	}
	for _, rule := range guard.PolicyRules(known, version.MustParse("1.19.8"), version.MustParse("1.20.3"), nil) {
		assert.NotContains(t, rule.Seen, "Gateway API", "it is turned off")
	}
}

func TestReleaseFindings(t *testing.T) {
	guardtest.SayInOrder(t, guard.ReleaseOwners("ns/app", []cluster.Claim{
		{Manager: cluster.FluxRelease, Namespace: "flux", Name: "app"}, {Manager: cluster.FluxKustomization, Namespace: "flux", Name: "all"},
		{Manager: cluster.ArgoApplication, Namespace: "argo", Name: "app"}, {Manager: cluster.InlineManifest, Name: "cni"},
	}),
		"refuse [foreign-owner] ns/app: Flux HelmRelease flux/app manages it, and would undo the hop.\nTo have hop guard the upgrade that Git makes, set appliedBy: owner (ciliumAppliedBy for Cilium).\nOr hand it over: set spec.suspend",
		"refuse [foreign-owner] ns/app: Flux Kustomization flux/all manages it", "refuse [foreign-owner] ns/app: Argo CD Application argo/app manages it",
		"refuse [foreign-owner] ns/app: Talos inline manifest cni manages it")

	unserved := cluster.Rejection{Object: "Monitor m", Cause: cluster.Unserved, Detail: "example.org/v1"}
	guardtest.SayInOrder(t, guard.Rejections([]cluster.Rejection{
		{Object: "Job j", Cause: cluster.Invalid, Detail: "spec.template: field is immutable"}, unserved,
		{Object: "Secret s", Cause: cluster.Taken}, {Object: "Secret s", Cause: cluster.Taken, Detail: "ns/other"}, {Object: "Service s", Cause: cluster.Untested, Detail: "no webhook"},
	}, false),
		"refuse [immutable-field] Job j: the API server would reject it: spec.template: field is immutable.",
		"refuse [immutable-field] Monitor m: the cluster does not serve this kind in example.org/v1.",
		"refuse [foreign-owner] Secret s: the chart would create it, but it exists outside the release.",
		"refuse [foreign-owner] Secret s: the chart would create it, but it is marked as part of release ns/other.",
		"warn [immutable-field] Service s: the API server could not try it out: no webhook.")
	guardtest.SayInOrder(t, guard.Rejections([]cluster.Rejection{unserved}, true), "warn [immutable-field] Monitor m")
	guardtest.SayInOrder(t, []guard.Finding{guard.ReleaseBusy("app", "ns", 4, "pending-upgrade", time.Unix(0, 0))},
		"refuse [locked] ns/app: revision 4 has been pending-upgrade since 1970-01-01T00:00:00Z, and hop did not write it.")
}
