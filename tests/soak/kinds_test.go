package soak_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

type size struct{ name, scenario string }

var (
	oneNode   = size{"one-node", "controlPlanes: 1"}
	fiveNodes = size{"five-nodes", "controlPlanes: 3, workers: 2"}
)

// kind is a kind of hop that can be made again and again.
type kind struct {
	// name is what `make soak KIND=` takes. Each test of this package has it as the name of its first subtest.
	name     string
	scenario string
	// target is the version or the value of the nth hop.
	target func(n int) string
	// ask edits the stack's config, and runs checks that the cluster has the target.
	ask, runs func(t *testing.T, r *rig, target string)
	// setOut, if set, takes the cluster to where the hop starts from.
	setOut func(*testing.T, *rig)
	// arrives picks out the entry after which a node's next boot finishes it. It is nil if no node may reboot.
	arrives journal.Match
}

var (
	talosLifecycle = talosKind("talos", "v1.13")
	kinds          = []kind{
		talosKind("talos-legacy", "v1.12"),
		talosLifecycle,
		{
			name: "kubernetes", scenario: "talos: v1.13.11, kubernetes: v1.35.20",
			target: patches("v1.35"), ask: setKey("kubeVersion"), runs: runsKubernetes,
		},
		{
			name: "cilium", scenario: "talos: v1.13.11, kubernetes: v1.35.9, cilium: {version: 1.19.20}",
			target: patches("1.19"), ask: askCilium, runs: runsCilium,
		},
		configKind("config", "machine: {nodeLabels: {soak: %s}}", nil),
		configKind("config-reboot", "machine: {env: {SOAK: %s}}", journal.On("", journal.ApplyConfig)),
	}
)

// patches go on from 20, which is above any that the catalog knows to be bad.
func patches(minor string) func(int) string {
	return func(n int) string { return fmt.Sprintf("%s.%d", minor, 20+n) }
}

func setKey(key string) func(*testing.T, *rig, string) {
	return func(t *testing.T, r *rig, target string) { r.Set(t, key, target) }
}

func talosKind(name, minor string) kind {
	return kind{
		name: name, scenario: "kubernetes: v1.35.9, talos: " + patches(minor)(0),
		target: patches(minor), ask: setKey("talosVersion"), arrives: journal.On("", journal.Install),
		runs: func(t *testing.T, r *rig, target string) {
			for _, node := range r.Nodes() {
				state := node.State()
				assert.Equal(t, target, state.Version, node.Name())
				assert.Equal(t, target, state.NextVersion, "the next boot of %s", node.Name())
				assert.Equal(t, state.Image, state.InstallImage, "the install image of %s", node.Name())
			}
		},
	}
}

func configKind(name, patch string, arrives journal.Match) kind {
	return kind{
		name: name, scenario: "talos: v1.11.6, kubernetes: v1.34.1", arrives: arrives,
		target: func(n int) string { return fmt.Sprintf("round-%d-end", n) },
		ask: func(t *testing.T, r *rig, target string) {
			r.Set(t, "machineConfigPatches", []string{fmt.Sprintf(patch, target) + "\n"})
		},
		runs: func(t *testing.T, r *rig, target string) {
			for _, node := range r.Nodes() {
				state := node.State()
				// A failure must not print the configs, which hold keys.
				assert.True(t, bytes.Contains(state.Config, []byte(target)), "%s runs the new config", node.Name())
				assert.True(t, bytes.Equal(state.Config, state.StoredConfig), "%s has nothing staged", node.Name())
			}
		},
	}
}

func runsKubernetes(t *testing.T, r *rig, target string) {
	for _, node := range r.Nodes() {
		for component, version := range node.State().Kubernetes {
			assert.Equal(t, target, version, "%s on %s", component, node.Name())
		}
	}
	runsEverywhere(t, r, "k8s-app=kube-proxy", ":"+target)
}

func askCilium(t *testing.T, r *rig, target string) {
	require.NoError(t, charts.Cilium(r.Charts, target))
	r.Set(t, "ciliumRepository", r.Charts)
	r.Set(t, "ciliumVersion", target)
}

func runsCilium(t *testing.T, r *rig, target string) {
	runsEverywhere(t, r, "k8s-app=cilium", ":v"+target)
	deployed, err := r.Kube().CoreV1().Secrets(system).List(t.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=cilium,status=deployed"})
	require.NoError(t, err)
	assert.Equal(t, 1, len(deployed.Items), "deployed revisions")
}

func runsEverywhere(t *testing.T, r *rig, selector, tag string) {
	pods, err := r.Kube().CoreV1().Pods(system).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	assert.Equal(t, len(r.Nodes()), len(pods.Items), "pods that match %s", selector)
	for _, pod := range pods.Items {
		assert.Contains(t, pod.Spec.Containers[0].Image, tag, pod.Name)
		assert.True(t, kubelet.PodReady(&pod), "%s is ready", pod.Name)
	}
}
