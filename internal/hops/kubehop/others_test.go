package kubehop_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func anyFields(group, version, kind, plural string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Cluster
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: %[1]s/%[2]s
kind: %[3]s
`, group, version, kind, plural)
}

func inlineAgent(version, routing string) string {
	return fmt.Sprintf(`
cluster:
  inlineManifests:
    - name: cilium
      contents: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: cilium-config, namespace: kube-system}, data: {routing-mode: %s}}
        ---
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: cilium, namespace: kube-system}
        spec:
          selector: {matchLabels: {k8s-app: cilium}}
          template:
            metadata: {labels: {k8s-app: cilium}}
            spec: {containers: [{name: cilium-agent, image: "quay.io/cilium/cilium:v%s"}]}`, routing, version)
}

func TestWhatElseAHopWouldMeet(t *testing.T) {
	o := start(t, "{talos: v1.13.9, kubernetes: v1.33.4}")
	previews := func(t *testing.T, passes bool, texts ...string) {
		t.Helper()
		output, err := o.preview(t, "v1.33.5")
		assert.Equal(t, passes, err == nil, "%v", err)
		for _, text := range texts {
			assert.Contains(t, output, text)
		}
	}

	t.Run("a control plane that does not answer", func(t *testing.T) {
		o.Node("cp-1").SetFaults(scenario.ConnectionsDrop)
		_, err := o.preview(t, "v1.33.5")
		o.Node("cp-1").SetFaults()
		require.ErrorContains(t, err, "no control plane answers; cp-1: ")
		assert.NotContains(t, err.Error(), "bootstrapManifests")
	})

	t.Run("other upgraders", func(t *testing.T) {
		tuppr := func(version, annotations string) {
			require.NoError(t, o.Plane.Apply(t.Context(), []byte(anyFields("tuppr.home-operations.com", "v1alpha1", "KubernetesUpgrade", "kubernetesupgrades")+
				"metadata: {name: kube, annotations: {"+annotations+"}}\nspec: {kubernetes: {version: "+version+"}}")))
		}
		tuppr("v1.33.4", "")
		previews(t, false, "refuse  [foreign-owner] KubernetesUpgrade kube: tuppr is set to v1.33.4, and would undo the hop")
		tuppr("v1.33.5", "")
		previews(t, true)
		tuppr("v1.33.4", "tuppr.home-operations.com/suspend: 'true'")
		require.NoError(t, o.Plane.Apply(t.Context(), []byte(anyFields("upgrade.cattle.io", "v1", "Plan", "plans")+"metadata: {name: nodes}\nspec: {version: v1.33.4}")))
		previews(t, true, "warn    [foreign-owner] Plan nodes: system-upgrade-controller")
	})

	t.Run("an inline Cilium that the sync would move", func(t *testing.T) {
		without := o.Node("cp-1").State().Config
		inline := func(version, routing string) {
			o.restore(t, "cp-1", without)
			require.NoError(t, o.Node("cp-1").PatchConfig(inlineAgent(version, routing)))
			require.NoError(t, o.Settle(t.Context()))
		}
		inline("1.18.18", "tunnel")
		previews(t, true)
		inline("1.20.4", "tunnel")
		previews(t, false, "refuse  [minor-skip] inline Cilium")
		inline("1.19.8", "native")
		previews(t, false, `block   [datapath-change] routing-mode: routing would change from "tunnel" to "native"`)
		inline("1.19.8", "tunnel")
		previews(t, true, "moves Cilium from 1.18.18 to 1.19.8", "pre-flight")
	})
}
