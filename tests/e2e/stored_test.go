package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
)

// The files under testdata/0.1.0 are what that release stored after a hop from Talos v1.13.5 to v1.13.11, and those of
// 0.2.0 after a trial of Kubernetes v1.36.5 as well. 0.3.0 went by way of v1.13.9, and its hop.yaml then made a hop to
// Kubernetes v1.35.9. They must never be edited or made anew. The exports lack Pulumi's source positions, and these
// stand for the stack's name, its folder and the cluster's ID.
const (
	storedStack   = "stored-stack"
	storedFolder  = "/srv/cluster"
	storedCluster = "00000000-0000-4000-8000-000000000000"
)

// asStored starts a lab with what a release stored. more holds further keys of its scenario.
func asStored(t *testing.T, release, more string) *harness.Harness {
	t.Parallel()
	h := harness.Start(t, `{talos: v1.13.11, ownCharts: true, cilium: {version: 1.19.6, values: {cluster: {name: stored-secret}}},
configPatches: ["machine: {nodeLabels: {rack: a}}"], `+more+`}`)
	require.NoError(t, charts.Addon(h.Charts, "widgets", "1.2.0"))
	require.NoError(t, charts.InstallAddon(t.Context(), h.Plane.Admin(), h.Charts, "widgets", "widgets", "1.2.0", nil))
	system, err := h.Kube().CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	require.NoError(t, err)

	here := strings.NewReplacer(storedStack, h.StackName(), storedFolder, h.Dir, storedCluster, string(system.UID))
	files, err := os.ReadDir(filepath.Join("testdata", release))
	require.NoError(t, err)
	stored := map[string][]byte{}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join("testdata", release, file.Name()))
		require.NoError(t, err)
		stored[file.Name()] = []byte(here.Replace(string(text)))
		require.NoError(t, os.WriteFile(filepath.Join(h.Dir, file.Name()), stored[file.Name()], 0o600))
	}
	require.NoError(t, os.WriteFile(h.StackFile(), stored["stack-config.yaml"], 0o600))
	var status corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(stored["hop-status.yaml"], &status))
	_, err = h.Kube().CoreV1().ConfigMaps(status.Namespace).Create(t.Context(), &status, metav1.CreateOptions{})
	require.NoError(t, err)

	h.Pulumi(t, "stack", "import", "--file", filepath.Join(h.Dir, "stack-export.json")).Succeeds()
	assert.NotContains(t, h.Export(t), "stored-secret")
	assert.Contains(t, h.Export(t, "--show-secrets"), "stored-secret")
	return h
}

func TestWhatRelease010StoredStillOpens(t *testing.T) {
	h := asStored(t, "0.1.0", "kubernetes: v1.35.2")
	h.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()

	h.Set(t, "talosVersion", "v1.13.12")
	h.Preview(t).Fails("[known-bad]", "the overlay says so")

	// Only the stored record tells that this is where the last hop came from.
	h.Set(t, "talosVersion", "v1.13.5")
	site{h}.waiveAsPrinted(t, h.Preview(t).Fails("This undoes the completed hop from v1.13.5 to v1.13.11"))
	h.Up(t).Succeeds("Talos v1.13.11 -> v1.13.5")
	assert.Equal(t, "v1.13.5", h.Node("cp-1").State().Version)
}

func TestWhatRelease020StoredStillOpens(t *testing.T) {
	const emulating = `{image: "registry.k8s.io/%s:v1.36.5", extraArgs: {emulated-version: "1.35"}}`
	trial := fmt.Sprintf("cluster: {apiServer: "+emulating+", controllerManager: "+emulating+", scheduler: "+emulating+"}",
		"kube-apiserver", "kube-controller-manager", "kube-scheduler")
	h := asStored(t, "0.2.0", "kubernetes: v1.35.2, workers: 2, nodes: {cp-1: {configPatches: ['"+trial+"']}}")
	h.Preview(t, "--expect-no-changes").Succeeds("is on trial", "set the version to v1.35.2 to take it back")

	for version, finding := range map[string]string{"v1.13.12": "the overlay says so", "v1.13.14": "withdrawn", "v1.13.5": "rollout.confirmRollback"} {
		h.Set(t, "talosVersion", version)
		h.Preview(t).Fails(finding)
	}

	h.SetYAML(t, "{talosVersion: v1.13.11, kubeVersion: v1.35.2, rollout: null}")
	h.Up(t).Succeeds("is taken back")
	assert.Equal(t, "v1.35.2", h.Node("cp-1").State().Kubernetes["kube-apiserver"])
}

func TestWhatRelease030StoredStillOpens(t *testing.T) {
	h := asStored(t, "0.3.0", "kubernetes: v1.35.9, workers: 1")
	h.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()
	h.Set(t, "talosVersion", "v1.13.9")
	h.Preview(t).Fails("This undoes the completed hop from v1.13.9 to v1.13.11")

	p := h.ProjectIn(t, h.Dir)
	p.Preview(t).Succeeds("nothing to change in the cluster")
	p.Run(t, "hop", "route", "--kubernetes", "v1.36.5").Succeeds("v1.35.9 -> v1.35.40")
	p.Set(t, "talosVersion", "v1.13.12")
	p.Preview(t).Fails("the overlay says so", "retry")

	p.Set(t, "talosVersion", "v1.13.13")
	p.Up(t).Succeeds("Talos v1.13.11 -> v1.13.13 is done")
	history := p.Run(t, "hop", "history").Succeeds("v1.13.5 -> v1.13.9", "v1.13.9 -> v1.13.11", "v1.35.2 -> v1.35.9", "v1.13.11 -> v1.13.13")
	assert.Equal(t, 3, strings.Count(history.Stdout, "ops@laptop"))
}
