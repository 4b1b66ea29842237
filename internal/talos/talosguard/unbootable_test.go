package talosguard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
)

func TestWhatCannotStartIsBlockedAndWhatStaysOnlyWarns(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	etcd := func(setting string) string { return "cluster: {etcd: {" + setting + "}}" }
	for _, c := range []struct{ patch, talos, want string }{
		{"machine: {files: [{op: create, path: /etc/shop.conf}]}", "1.13.9", "block [config-hazard] machine.files[/etc/shop.conf]: On cp-1, Talos creates no file outside /var"},
		{etcd("extraArgs: {experimental-warning-apply-duration: 300ms}"), "1.14.2", "block [removed-flag] etcd --experimental-warning-apply-duration: It is set on cp-1. etcd 3.7"},
		{etcd("extraArgs: {experimental-warning-apply-duration: 300ms}"), "1.13.9", ""},
		{etcd("extraArgs: {experimental-warning-apply-duration: 300ms}, image: a.example/etcd:v3.6.12"), "1.14.2", ""},
		{etcd("extraArgs: {warning-apply-duration: 300ms}"), "1.14.2", ""},
		{etcd("extraArgs: {enable-v2: 'true'}"), "1.11.6", "block [removed-flag] etcd --enable-v2: It is set on cp-1. etcd 3.6"},
		{etcd("extraArgs: {cipher-suites: a}"), "1.14.2", "refuse [config-rejected] etcd --cipher-suites: Talos has etcd speak only TLS 1.3"},
		{etcd("extraArgs: {feature-gates: a}"), "1.14.2", "refuse [config-rejected] etcd --feature-gates: Talos sets this flag itself"},
		{etcd("image: a.example/etcd:v3.5.26"), "1.14.2", "block [config-hazard] cluster.etcd.image: It pins etcd 3.5.26 on cp-1"},
	} {
		t.Run(c.patch+" on "+c.talos, func(t *testing.T) {
			judge := func(live string, reboots bool, want string) {
				t.Helper()
				configs := []NodeConfig{{
					Node: "cp-1", Talos: version.MustParse(c.talos), Reboots: reboots,
					Live: configFrom(t, configLegacy, live), Wanted: configFrom(t, configLegacy, c.patch),
				}}
				findings := append(append(ConfigFlaws(configs), EtcdStarts(configs, cat)...), DeniedFlags(configs, cat.DeniedFlags)...)
				if c.want == "" {
					require.Empty(t, findings)
				} else {
					guardtest.SayInOrder(t, findings, want)
				}
			}
			judge("", false, c.want)
			judge(c.patch, true, c.want)
			_, finding, _ := strings.Cut(c.want, " ")
			judge(c.patch, false, "warn "+finding)
		})
	}
}

func TestTheFirstLinkDocumentNeedsAnAddress(t *testing.T) {
	const link = "{kind: LinkConfig, name: eth0, mtu: 9000}"
	node := cluster.Node{Name: "n", Address: "10.0.0.2", Machine: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal"}}}
	judge := func(patch string) []guard.Finding {
		return LostAddress(node, configFrom(t, configLegacy), configFrom(t, configLegacy, patch))
	}
	guardtest.SayInOrder(t, judge(link), "block [config-hazard] n: Any link document turns off Talos's default DHCP")
	guardtest.SayInOrder(t, judge(link+"\n--- {kind: DHCPv4Config, name: eth0}"))
	guardtest.SayInOrder(t, judge("{kind: LinkConfig, name: eth0, addresses: [{address: 10.0.0.2/24}]}"))
	node.Talos.KernelArgs = []string{"ip=dhcp"}
	guardtest.SayInOrder(t, judge(link))
}

func TestAnOldTalosHidesAStagedConfig(t *testing.T) {
	on := func(talos string) []cluster.Node {
		return []cluster.Node{{Name: "n", Machine: cluster.Machine{OS: cluster.OS{Version: version.MustParse(talos)}}}}
	}
	guardtest.SayInOrder(t, UnseenStaging(on("1.9.6")), "warn [config-hazard] Talos before 1.10 does not say whether a config is staged")
	guardtest.SayInOrder(t, UnseenStaging(on("1.10.0")))
}
