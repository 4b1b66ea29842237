package charthop_test

import (
	"encoding/base64"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"

	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/runnertest"
)

const (
	agentPath  = "/apis/apps/v1/namespaces/kube-system/daemonsets/cilium"
	configPath = "/api/v1/namespaces/kube-system/configmaps/cilium-config"
	// chosen are values such as cilium-cli stores at install.
	chosen = "cluster: {name: home}, operator: {replicas: 1}, nodePort: {bindProtection: false}, extraConfig: {token: first-marker}"
)

func TestCiliumPreviews(t *testing.T) {
	r := start(t, "cilium: {version: 1.18.18, values: {"+chosen+"}}")
	var writes atomic.Int32
	r.Plane.Intercept(func(_ plane.Write, next func() int) {
		writes.Add(1)
		next()
	})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"adoption", previewAdoption}, {"a minor hop", previewMinor}, {"the planned Kubernetes", previewPlanned}, {"values", previewValues},
		{"bad input", previewBadInput}, {"secrets", previewSecrets}, {"hand edits", previewHandEdits}, {"Talos", previewTalos},
		{"policies", previewPolicies}, {"other owners", previewOwners}, {"another's operation", previewBusy},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, r) })
	}
	assert.Zero(t, writes.Load(), "no preview or adoption writes anything")
}

func previewAdoption(t *testing.T, r *rig) {
	for _, values := range []string{"", "{" + chosen + "}"} {
		adopted := r.apply(t, r.cilium(t, "1.18.18", values)).passes("nothing to change").outcome
		assert.Equal(t, "1.18.18", adopted.Current.String())
		assert.Equal(t, map[string]string{"cp-1": "1.18.18"}, adopted.Nodes)
	}
	installed, err := charthop.Installed(t.Context(), r.session.Session, "", "")
	require.NoError(t, err)
	assert.Equal(t, system, installed.Namespace)
	assert.Equal(t, map[string]any{"name": "home"}, installed.Values["cluster"])
}

func previewMinor(t *testing.T, r *rig) {
	r.preview(t, r.cilium(t, "1.19.12", "")).passes(
		"Cilium 1.18.18 -> 1.19.12", "quay.io/cilium/cilium:v1.18.18 -> v1.19.12", `~ mesh-auth-enabled: "true" -> "false"`,
		"- rules[ciliumbgppeeringpolicies.cilium.io]: list, watch", "+ data.bootstrap-config.json.limits: {connections: 50000}").
		omits("ca.key", "tls.key", "by hand", "warn")
}

func previewPlanned(t *testing.T, r *rig) {
	request, log := runnertest.Request(t, r.cilium(t, "1.18.19", ""))
	request.Planned = map[cluster.Component]version.Version{cluster.Kubernetes: version.MustParse("1.29.0")}
	_, _ = r.session.Preview(t.Context(), request)
	assert.Contains(t, log.String(), "- pod.securityContext: {appArmorProfile", "the chart renders that from Kubernetes 1.30 on")
}

func previewValues(t *testing.T, r *rig) {
	r.preview(t, r.cilium(t, "1.19.12", "{debug: {enabled: true}}")).fails(
		"[values-dropped] operator.replicas", "[values-dropped] cluster.name",
		`[datapath-change] cluster-name: cluster identity would change from "home" to "default"`)
	r.preview(t, r.cilium(t, "1.19.12", "{svcSourceRangeCheck: false, "+chosen+"}")).fails("[values-removed] svcSourceRangeCheck")
	r.preview(t, r.cilium(t, "1.19.12", "{image: {tag: v1.18.18}, "+chosen+"}")).fails("[version-skew] DaemonSet kube-system/cilium")
	r.preview(t, r.cilium(t, "1.18.18", "{routingMode: native, "+chosen+"}")).fails("[datapath-change] routing-mode", `target: "values-`)
}

func previewBadInput(t *testing.T, r *rig) {
	hop := r.cilium(t, "1.19.12", "")
	hop.ValuesFiles = []string{writeFile(t, "good.yaml", "debug: {enabled: true}\n"), writeFile(t, "mine.yaml", "operator:\n  replicas: two\n")}
	r.preview(t, hop).fails("mine.yaml: operator.replicas: got string, want integer")

	r.preview(t, r.cilium(t, "1.19.12", "{hubble: {ui: {enabled: true}}}")).fails("does not render with these values", "hubble.ui.enabled needs hubble.relay.enabled")

	hop = r.cilium(t, "1.19.7", "")
	require.NoError(t, os.Truncate(charts.Archive(r.Charts, "cilium", "1.19.7"), 900))
	r.preview(t, hop).fails("cilium-1.19.7.tgz is not a valid chart archive")

	hop.Target = version.MustParse("1.19.5")
	r.preview(t, hop).fails("has no chart cilium 1.19.5")
	hop.Target = version.MustParse("1.20.3")
	r.preview(t, hop).fails("[minor-skip]")

	hop.ReleaseName = "cni"
	r.preview(t, hop).fails("there is no Helm release cni, but kube-system/cilium is of chart cilium")
}

func previewSecrets(t *testing.T, r *rig) {
	const secret = "second-marker"
	hop := r.cilium(t, "1.18.18", "{rollOutCiliumPods: true, extraEnv: [{name: KEY, value: "+secret+"}], "+chosen+"}")
	hop.Values["extraConfig"] = map[string]any{"token": secret}
	// The chart parses these two, so they take no decoy. The checksum must be withheld all the same.
	ca := r.authority(t)
	cert, key := base64.StdEncoding.EncodeToString(ca["ca.crt"]), base64.StdEncoding.EncodeToString(ca["ca.key"])
	hop.Values["tls"] = map[string]any{"ca": map[string]any{"cert": cert, "key": key}}
	hop.SecretValues = []string{secret, cert, key}
	r.preview(t, hop).passes("~ token: [secret] -> [secret]", "env[KEY]: {value: [secret]}", "cilium-configmap-checksum: [secret]").
		omits("marker", key, base64.StdEncoding.EncodeToString([]byte(secret)))
}

func previewHandEdits(t *testing.T, r *rig) {
	r.patch(t, configPath, `{data: {debug: "true", tunnel-protocol: geneve, policy-deny-response: icmp, kept: "yes"}}`)
	r.patch(t, agentPath, `{spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 1}}, revisionHistoryLimit: 3}}`)
	defer r.patch(t, configPath, `{data: {debug: "false", tunnel-protocol: vxlan, policy-deny-response: null, kept: null}}`)
	defer r.patch(t, agentPath, `{spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}`)

	assert.Empty(t, r.pending(t, r.cilium(t, "1.18.18", "")), "an edit alone starts no hop")
	r.preview(t, r.cilium(t, "1.19.12", "")).fails(`
  Changed by hand, and undone by this hop
    ~ ConfigMap cilium-config
      ~ data.debug: "true" -> "false"
      ~ data.policy-deny-response: "icmp" -> "none"
      ~ data.tunnel-protocol: "geneve" -> "vxlan"
    ~ DaemonSet cilium
      ~ spec.updateStrategy.rollingUpdate.maxUnavailable: 1 -> 2
  Other changes`, "[datapath-change] tunnel-protocol", "made by hand").omits("kept", "revisionHistoryLimit")
}

func previewTalos(t *testing.T, r *rig) {
	node := r.Node("cp-1")
	node.SetFile(guard.SrcValidMarkFile, "1\n")
	defer node.SetFile(guard.SrcValidMarkFile, "0\n")
	hop := r.cilium(t, "1.19.12", "{bpf: {masquerade: true}, "+chosen+"}")
	delete(hop.Values, "securityContext")
	r.preview(t, hop).fails("[cilium-talos] bpf.masquerade", "[cilium-talos] SYS_MODULE", "[cilium-talos] src_valid_mark")
}

func previewPolicies(t *testing.T, r *rig) {
	r.define(t, "cilium.io", "CiliumNetworkPolicy", "ciliumnetworkpolicies", "v2")
	r.define(t, "cilium.io", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools", "v2", "v2alpha1")
	r.create(t, `
{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: wide, namespace: default}, specs: [{egress: [{toFQDNs: [{matchPattern: "**.example.org"}]}]}]}
---
{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: fine, namespace: default}, spec: {egress: [{toFQDNs: [{matchPattern: "*.example.org"}]}]}}
---
{apiVersion: cilium.io/v2alpha1, kind: CiliumLoadBalancerIPPool, metadata: {name: lan, namespace: default}, spec: {disabled: false}}`)
	defer r.remove(t, "/apis/cilium.io/v2/namespaces/default/ciliumnetworkpolicies/wide")

	r.preview(t, r.cilium(t, "1.19.12", "")).fails("block   [cilium-policy] CiliumNetworkPolicy default/wide",
		"warn    [cilium-policy] CiliumLoadBalancerIPPool default/lan").omits("default/fine")
	r.preview(t, r.cilium(t, "1.18.19", "")).passes().omits("cilium-policy")
}

func previewOwners(t *testing.T, r *rig) {
	hop := r.cilium(t, "1.18.19", "")
	r.define(t, "helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", "v2")
	r.create(t, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cni, namespace: default}}`)
	r.patch(t, agentPath, `{metadata: {labels: {helm.toolkit.fluxcd.io/name: cni, helm.toolkit.fluxcd.io/namespace: default}}}`)
	r.preview(t, hop).fails("[foreign-owner] kube-system/cilium: Flux HelmRelease default/cni manages it", "spec.suspend")

	r.remove(t, "/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases/cni")
	r.preview(t, hop).passes()

	require.NoError(t, r.Node("cp-1").PatchConfig(`
cluster:
  inlineManifests:
    - name: bootstrap-cni
      contents: "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cilium, namespace: kube-system}}"`))
	r.preview(t, hop).fails("Talos inline manifest bootstrap-cni manages it", "talos-bootstrap-manifests-inventory")
}

func previewBusy(t *testing.T, r *rig) {
	theirs := r.last(t, system, "cilium")
	// The label of a revision that hop wrote is copied to the next one.
	theirs.Version, theirs.Labels = 2, map[string]string{"hop-revision": "1"}
	theirs.SetStatus(release.StatusPendingUpgrade, "Preparing upgrade")
	require.NoError(t, r.helm(t, system).Releases.Create(theirs))

	r.preview(t, r.cilium(t, "1.18.18", "")).passes("Revision 2 of release kube-system/cilium is pending-upgrade, and hop did not write it")
	r.preview(t, r.cilium(t, "1.18.19", "")).fails("[locked] kube-system/cilium: revision 2 has been pending-upgrade since")
}
