package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/catalog/catalogtest"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
	"github.com/hop-cluster/hop/internal/rules/route"
)

func embedded(t *testing.T) *catalog.Catalog {
	cat := catalogtest.Load(t, "")
	return cat
}

func TestGatesThatNeedSomething(t *testing.T) {
	const (
		policy  = "--feature-gates=MutatingAdmissionPolicy=true --runtime-config="
		lacking = "block [removed-flag] kube-apiserver feature gate MutatingAdmissionPolicy: It is set on a. From Kubernetes 1.34 on, it needs admissionregistration.k8s.io/v1beta1"
	)
	for _, c := range []struct {
		to         int
		args, want string
	}{
		{34, policy + "admissionregistration.k8s.io/v1alpha1=true", lacking},
		{34, policy + "api/beta=true,admissionregistration.k8s.io/v1beta1=false", lacking},
		{34, policy + "admissionregistration.k8s.io/v1alpha1=true,admissionregistration.k8s.io/v1beta1=true", ""},
		{34, policy + "api/all", ""},
		{36, "--feature-gates=MutatingAdmissionPolicy=true", ""},
		{35, "--feature-gates=ClusterTrustBundleProjection=true", "block [removed-flag] kube-apiserver feature gate ClusterTrustBundleProjection: It is set on a. From Kubernetes 1.35 on, ClusterTrustBundleProjection needs ClusterTrustBundle."},
		{35, "--feature-gates=ClusterTrustBundleProjection=true,ClusterTrustBundle=true", ""},
		{34, "--feature-gates=ClusterTrustBundleProjection=true", ""},
		{35, "--feature-gates=UserNamespacesSupport=false", "block [removed-flag] kube-apiserver feature gate UserNamespacesSupport: It is set on a. From Kubernetes 1.35 on, ProcMountType needs"},
		{35, "--feature-gates=UserNamespacesSupport=false,ProcMountType=false", ""},
	} {
		line := guard.CommandLine{Node: "a", Process: cluster.APIServer, Spec: cluster.Spec{Args: strings.Fields(c.args)}, Accepted: kubeMinor(c.to - 1)}
		guardtest.Says(t, c.want, guard.RemovedFlags(embedded(t).Removals, []guard.CommandLine{line}, kubeMinor(c.to)))
	}
}

func TestACiliumThatBreaksOnWhatTheClusterHolds(t *testing.T) {
	const (
		onNode   = "{kind: Service, metadata: {name: a}, spec: {%s}, status: {loadBalancer: {ingress: [{hostname: a}, {ip: 10.0.0.2}]}}}"
		tlsRoute = "{kind: CRD, metadata: {name: tlsroutes.gateway.networking.k8s.io}, spec: {versions: [{name: v1, served: true}, {name: v1alpha2, served: %t}]}}"
		balancer = " [cilium-policy] Service a: with Cilium 1.19.4, a LoadBalancer on a node's own address"
		route    = "block [cilium-policy] CRD tlsroutes.gateway.networking.k8s.io: with Cilium 1.19.6, the operator does not start"
	)
	nodes := []cluster.Node{{Object: corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "10.0.0.2"}}}}}}
	for _, c := range []struct{ from, to, object, gatewayAPI, want string }{
		{"1.18.12", "1.19.4", fmt.Sprintf(onNode, ""), "", "block" + balancer},
		{"1.19.0", "1.19.4", fmt.Sprintf(onNode, "loadBalancerClass: io.cilium/l2-announcer"), "", "warn" + balancer},
		{"1.18.12", "1.19.5", fmt.Sprintf(onNode, ""), "", ""},
		{"1.18.12", "1.19.4", fmt.Sprintf(onNode, "loadBalancerClass: io.cilium/node"), "", ""},
		{"1.18.12", "1.19.4", strings.Replace(fmt.Sprintf(onNode, ""), "0.2", "0.3", 1), "", ""},
		{"1.18.12", "1.19.4", "{kind: Service, spec: {}}", "", ""},
		{"1.19.5", "1.19.6", fmt.Sprintf(tlsRoute, false), "true", route},
		{"1.19.5", "1.19.6", fmt.Sprintf(tlsRoute, true), "true", ""},
		{"1.19.5", "1.19.6", fmt.Sprintf(tlsRoute, false), "false", ""},
		{"1.19.6", "1.20.0", fmt.Sprintf(tlsRoute, false), "true", ""},
	} {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(c.object), &object.Object))
		config := map[string]string{"enable-gateway-api": c.gatewayAPI}
		rules := guard.PolicyRules(embedded(t).Charts["cilium"], version.MustParse(c.from), version.MustParse(c.to), config)
		for i, rule := range rules {
			if rule.Named == "" && rule.Resources[0] == "services" && object.GetKind() == "Service" || rule.Named != "" && rule.Named == object.GetName() {
				rules[i].Objects = []unstructured.Unstructured{object}
			}
		}
		guardtest.Says(t, c.want, guard.CiliumPolicies(rules, nodes, config))
	}
}

func TestWhereHopKnowsNothingItSaysSo(t *testing.T) {
	const newer = "components: {kubernetes: {releases: {1.38: {newest: 1.38.1}}}}"
	for _, c := range []struct{ state, target, overlay, want string }{
		{"talos=1.13.11", "talos=1.14.3-beta.0", "", "block [unknown-version] Talos v1.14.3-beta.0 is a pre-release."},
		{"kubernetes=1.37.1", "kubernetes=1.38.1", newer, "warn [unknown-version] removals: The catalog knows the removed flags, feature gates and APIs only up to Kubernetes 1.37"},
		{"kubernetes=1.37.1", "kubernetes=1.38.1", newer + "\nremovals: {upTo: 1.38}", ""},
		{"kubernetes=1.38.0", "kubernetes=1.38.1", "", "warn [unknown-version] The catalog does not know Kubernetes 1.38."},
		{"kubernetes=1.35.9 cloudnative-pg=1.29.1", "kubernetes=1.36.5", "", "block [addon-window] cloudnative-pg"},
		{"kubernetes=1.36.5 cloudnative-pg=1.29.1", "kubernetes=1.37.1", "", "block [addon-window] cloudnative-pg"},
		{"kubernetes=1.35.9 cloudnative-pg=1.22.0", "kubernetes=1.36.5", "", "block [addon-window] cloudnative-pg"},
		{"kubernetes=1.36.5 cloudnative-pg=1.30.0", "kubernetes=1.37.1", "", "warn [addon-window] cloudnative-pg"},
	} {
		cat := catalogtest.Load(t, c.overlay)
		hop := compat.Hop{State: versionPairs[cluster.Component](c.state)}
		for component, target := range versionPairs[cluster.Component](c.target) {
			hop.Component, hop.Target = component, target
		}
		var findings []guard.Finding
		for _, finding := range route.Evaluate(cat, hop) {
			if finding.Guard == guard.UnknownVersion || finding.Guard == guard.AddonWindow {
				findings = append(findings, finding)
			}
		}
		guardtest.Says(t, c.want, findings)
	}
}

func TestMountsMayHang(t *testing.T) {
	node := cluster.Node{Name: "n"}
	guardtest.Says(t, "", guard.MountsMayHang([]cluster.Node{node}))
	node.Object.Status.VolumesInUse = []corev1.UniqueVolumeName{"kubernetes.io/csi/rook-ceph.rbd.csi.ceph.com^0001"}
	guardtest.Says(t, "warn [outage] n will reboot undrained, with volumes", guard.MountsMayHang([]cluster.Node{node}))
}
