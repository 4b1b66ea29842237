package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

func TestAKubernetesMinorOnTrial(t *testing.T) {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.9, workers: 1, timings: {boot: 300ms}}")}
	s.Up(t).Succeeds()
	cp := s.Node("cp-1")
	original := string(cp.State().Config)
	flags := func() int { return strings.Count(string(cp.State().Config), "emulated-version") }
	open := func(t *testing.T) {
		s.SetYAML(t, "{kubeVersion: v1.36.5, kubeTrial: true}")
		s.Up(t).Succeeds("kube-apiserver on cp-1 runs v1.36.5 as 1.35", "is on trial")
		require.Equal(t, 3, flags())
	}

	_ = t.Run("an alpha gate rules it out", func(t *testing.T) {
		require.NoError(t, cp.PatchConfig("cluster: {scheduler: {extraArgs: {feature-gates: MaxUnavailableStatefulSet=true}}}"))
		require.NoError(t, cp.WaitReady(t.Context()))
		s.SetYAML(t, "{kubeVersion: v1.36.5, kubeTrial: true}")
		s.Preview(t).Fails("[trial] kube-scheduler feature gate MaxUnavailableStatefulSet")
		require.NoError(t, cp.PatchConfig("cluster: {scheduler: {extraArgs: {$patch: delete}}}"))
		require.NoError(t, cp.WaitReady(t.Context()))
		original = string(cp.State().Config)
	}) && t.Run("only the control plane's binaries move", func(t *testing.T) {
		open(t)
		assert.Equal(t, "v1.35.9", cp.State().Kubernetes["kubelet"])
		assert.Equal(t, []string{"cp-1"}, s.Journal.Nodes(journal.ApplyConfig), "the three pods move in one edit")
		outputs := s.Outputs(t)
		assert.Equal(t, []any{"v1.35.9", "1.35"}, []any{outputs["kubeVersion"], outputs["kubeEmulatedVersion"]})
		s.Refresh(t).Succeeds()
		s.Preview(t, "--expect-no-changes").Succeeds("Kubernetes v1.36.5 is on trial")
		s.Run(t, "hop", "route", "--run", "--yes").Fails("kubeTrial is true")
	}) && t.Run("the old version takes it back", func(t *testing.T) {
		s.Set(t, "kubeVersion", "v1.35.9")
		s.Up(t).Succeeds("Kubernetes v1.36.5 -> v1.35.9 is done")
		assert.True(t, original == string(cp.State().Config), "the config is as it was")
		assert.NotContains(t, s.Preview(t, "--expect-no-changes").Succeeds().Output, "on trial")
		assert.Equal(t, "", s.Outputs(t)["kubeEmulatedVersion"])
	}) && t.Run("also when its record was deleted", func(t *testing.T) {
		open(t)
		require.NoError(t, s.Kube().CoreV1().ConfigMaps("kube-system").Delete(t.Context(), "hop-status", metav1.DeleteOptions{}))
		s.Set(t, "kubeVersion", "v1.35.9")
		s.Up(t).Succeeds("is taken back")
		assert.Zero(t, flags())
	}) && t.Run("other hops leave it open, and go by the old minor", func(t *testing.T) {
		open(t)
		route := s.Run(t, "hop", "route", "--talos", "1.13.7", "--run", "--yes").Succeeds("Hop 1 of 1: Talos v1.13.5 -> v1.13.7")
		assert.NotContains(t, route.Output, "Setting kubeVersion")
		s.SetYAML(t, "{talosVersion: v1.13.9, machineConfigPatches: ['machine: {nodeLabels: {a: b}}']}")
		s.Set(t, "machineConfigs", map[string]string{"cp-1": original})
		s.Up(t).Succeeds("Talos v1.13.7 -> v1.13.9 is done")
		assert.Equal(t, 3, flags(), "a rendered config without the flag does not drop it")
		s.Set(t, "kubeVersion", "v1.37.0")
		s.Preview(t).Fails("[minor-skip]")
	}) && t.Run("false makes it final, also after a kill", func(t *testing.T) {
		s.SetYAML(t, "{kubeVersion: v1.36.5, kubeTrial: false}")
		s.Preview(t).Succeeds("is made final")
		s.killAt(t, journal.On("cp-1", journal.ApplyConfig))
		require.NoError(t, cp.WaitReady(t.Context()))
		s.Set(t, "kubeTrial", true)
		s.Preview(t).Fails("too late for a trial")
		s.Set(t, "kubeTrial", false)
		s.Up(t).Succeeds("Kubernetes v1.35.9 -> v1.36.5 is done")
		assert.Zero(t, flags())
		assert.Equal(t, "v1.36.5", s.Node("worker-1").State().Kubernetes["kubelet"])
		assert.NotContains(t, s.Preview(t, "--expect-no-changes").Succeeds().Output, "unknown")
		s.Set(t, "kubeVersion", "v1.35.9")
		s.Preview(t).Fails("[downgrade]")
	})
}

func TestChartsAreRenderedForTheEmulatedVersion(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.9}")
	config, err := h.RESTConfig()
	require.NoError(t, err)
	require.NoError(t, charts.Addon(h.Charts, "addon", "1.1.0", "1.2.0"))
	require.NoError(t, charts.InstallAddon(t.Context(), config, h.Charts, "addon", "default", "1.1.0", nil))
	h.SetYAML(t, "{kubeVersion: v1.36.5, kubeTrial: true}")
	h.Up(t).Succeeds()

	newer, err := loader.Load(filepath.Join(h.Charts, "addon-1.2.0.tgz"))
	require.NoError(t, err)
	newer.Templates = append(newer.Templates, &chart.File{
		Name: "templates/seen.yaml", Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: 'for-{{ .Capabilities.KubeVersion.Minor }}'}}"),
	})
	_, err = chartutil.Save(newer, h.Charts)
	require.NoError(t, err)
	h.Set(t, "addons", []map[string]string{{"chart": "addon", "version": "1.2.0", "repository": h.Charts}})
	h.Preview(t).Succeeds("for-35")
}
