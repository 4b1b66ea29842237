package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func kubeMinor(minor int) version.Line { return version.Line{Major: 1, Minor: minor} }

func TestRemovedFlags(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	const (
		fromArgs  = "\nTake it out of extraArgs in the machine config, and apply that first."
		fromGates = "\nTake it out of the feature gates in the machine config, and apply that first."
	)
	for name, c := range map[string]struct {
		process     cluster.Process
		from, to    int
		args, extra []string
		gates       map[string]bool
		down        bool
		want        []string
	}{
		"ordinary flags": {
			process: cluster.APIServer, from: 32, to: 33,
			args: []string{"/usr/local/bin/kube-apiserver", "--profiling=false", "--enable-admission-plugins=NodeRestriction", "--feature-gates=ImageVolume=true"},
		},
		"a removed flag, whose value stays hidden": {
			process: cluster.Kubelet, from: 36, to: 37, args: []string{"--storage_driver_password=hunter2"},
			want: []string{"block [removed-flag] kubelet --storage-driver-password: It is set on a, b. Kubernetes 1.37 no longer has it, so kubelet would not start." + fromArgs},
		},
		"the same flag on another component": {process: cluster.ControllerManager, from: 32, to: 33, args: []string{"--cloud-config=x"}},
		"a flag that goes later": {
			process: cluster.ControllerManager, from: 34, to: 35, args: []string{"--concurrent-service-syncs=2"},
			want: []string{"warn [removed-flag] kube-controller-manager --concurrent-service-syncs: It is set on a, b. " +
				"Kubernetes 1.35 still takes it, but 1.37 will not.\nTake it out of extraArgs when you can."},
		},
		"a flag that is only deprecated": {
			process: cluster.Proxy, from: 34, to: 35, args: []string{"--metrics-port=1"},
			want: []string{"warn [removed-flag] kube-proxy --metrics-port: It is set on a, b. It is deprecated, and Kubernetes 1.35 still takes it.\n" +
				"Take it out of extraArgs when you can. Use --metrics-bind-address instead."},
		},
		"a patch hop has nothing to say": {process: cluster.APIServer, from: 35, to: 35, args: []string{"--apiserver-count=3"}},
		"a flag that Talos drops itself": {process: cluster.APIServer, from: 32, to: 33, args: []string{"--cloud-provider=external"}},
		"that flag in extraArgs": {
			process: cluster.APIServer, from: 32, to: 33, args: []string{"--cloud-provider=external"}, extra: []string{"cloud-provider"},
			want: []string{"block [removed-flag] kube-apiserver --cloud-provider: It is set on a, b. Kubernetes 1.33 no longer has it, so kube-apiserver would not start." + fromArgs},
		},
		"a removed gate": {
			process: cluster.Scheduler, from: 32, to: 33, args: []string{"--feature-gates=ImageVolume=true, kube:AppArmor=true"},
			want: []string{"block [removed-flag] kube-scheduler feature gate AppArmor: It is set on a, b. Kubernetes 1.33 no longer has it, so kube-scheduler would not start." + fromGates},
		},
		"a gate set against its lock, in the kubelet's file": {
			process: cluster.Kubelet, from: 33, to: 34, gates: map[string]bool{"NodeSwap": false, "KubeletTracing": true},
			want: []string{"block [removed-flag] kubelet feature gate NodeSwap: It is set on a, b. Kubernetes 1.34 locks it to true, so kubelet would not start." + fromGates},
		},
		"a removed admission plugin, even to disable it": {
			process: cluster.APIServer, from: 30, to: 31, args: []string{"--disable-admission-plugins=Priority,PersistentVolumeLabel"},
			want: []string{"block [removed-flag] kube-apiserver admission plugin PersistentVolumeLabel: It is set on a, b. Kubernetes 1.31 no longer has it, " +
				"so kube-apiserver would not start.\nTake it out of --disable-admission-plugins in the machine config, and apply that first."},
		},
		"a removed API version": {
			process: cluster.APIServer, from: 36, to: 37, args: []string{"--runtime-config=api/all=true,scheduling.k8s.io/v1alpha2/workloads=true"},
			want: []string{"block [removed-flag] kube-apiserver runtime config scheduling.k8s.io/v1alpha2: It is set on a, b. Kubernetes 1.37 no longer has it, " +
				"so kube-apiserver would not start.\nTake it out of --runtime-config in the machine config, and apply that first."},
		},
		"a component that is down may be down for this": {
			process: cluster.Kubelet, down: true, to: 35, args: []string{"--pod-infra-container-image=pause"},
			want: []string{"block [removed-flag] kubelet --pod-infra-container-image: It is set on a, b. Kubernetes 1.35 no longer has it, so kubelet would not start." + fromArgs},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := guard.CommandLine{Node: "a", Process: c.process, Spec: cluster.Spec{Args: c.args, FeatureGates: c.gates, ExtraArgs: c.extra}}
			if !c.down {
				a.Accepted = kubeMinor(c.from)
			}
			b := a
			b.Node = "b"
			assert.Equal(t, c.want, levelled(guard.RemovedFlags(cat.Removals, []guard.CommandLine{a, b}, kubeMinor(c.to))))
		})
	}
}

func TestRemovedAPIs(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	flowSchema := schema.FromAPIVersionAndKind("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema")
	for name, c := range map[string]struct {
		audit cluster.APIAudit
		want  []string
	}{
		"no user": {},
		"all users of an API together": {
			audit: cluster.APIAudit{Uses: []cluster.APIUse{
				{Kind: flowSchema, Evidence: cluster.Requested, User: "cp-2"},
				{Kind: flowSchema, Evidence: cluster.InRelease, User: "ops/limits"},
				{Kind: flowSchema, Evidence: cluster.Requested, User: "cp-1"},
				{Kind: flowSchema, Evidence: cluster.WrittenWith, User: "batch (by terraform)"},
			}},
			want: []string{"block [removed-api] flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema: Kubernetes 1.32 no longer serves it. " +
				"Its successor is flowcontrol.apiserver.k8s.io/v1. Last written through it: batch (by terraform). " +
				"In the stored manifest of Helm release ops/limits. Requested since the API server started on cp-1, cp-2.\n" +
				"Change the apiVersion where each object comes from, and apply it again.\n" +
				"Upgrade each release to a chart that has left it; Helm cannot do that afterwards.\n" +
				"Find the client in the audit log, by the annotation k8s.io/deprecated, and upgrade it. The API server remembers a request until it restarts."},
		},
		"what could not be read": {
			audit: cluster.APIAudit{Unread: map[string]string{"Helm releases": "forbidden"}, Unasked: map[string]string{"cp-2": "no route"}},
			want: []string{
				"block [removed-api] Helm releases: hop could not search it for APIs that Kubernetes 1.32 removes: forbidden.\n" +
					"Make it readable with the stack's kubeconfig, or search it yourself.",
				"warn [removed-api] cp-2: The API server there could not be asked which deprecated APIs it has served (no route), " +
					"so a client that only reaches that one may be missed.\nTo be sure, look for apiserver_requested_deprecated_apis in your monitoring.",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			gone := cat.Removals.GoneAPIs(kubeMinor(31), kubeMinor(32))
			assert.Equal(t, c.want, levelled(guard.RemovedAPIs(gone, c.audit, kubeMinor(32))))
		})
	}
}
