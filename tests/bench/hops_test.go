package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

const (
	timings       = "timings: {pull: 2s, install: 2s, boot: 5s, podStart: 1s}"
	controlPlanes = 3
)

func TestRealKubernetes(t *testing.T) {
	const to = "v1.34.3"
	for _, size := range []struct{ name, scenario string }{{"one control plane", ""}, {"three and four workers", "controlPlanes: 3\nworkers: 4"}} {
		t.Run(size.name, func(t *testing.T) {
			race{
				start: func(t *testing.T) *harness.Harness {
					return harness.On(t, labtest.StartReal(t, "talos: v1.13.9\nkubernetes: v1.33.4\n"+size.scenario))
				},
				finished: runsKubernetes(to),
			}.between(t, hop("hop", "{kubeVersion: "+to+"}"), upgradeK8s(to))
		})
	}
}

func TestKubernetes(t *testing.T) {
	const to = "v1.35.9"
	race{start: sevenNodes("talos: v1.13.9, kubernetes: v1.34.1"), finished: runsKubernetes(to)}.
		between(t, hop("hop", "{kubeVersion: "+to+"}"), upgradeK8s(to))
}

func TestTalos(t *testing.T) {
	// Before 1.13, one call pulls, installs and reboots.
	for _, versions := range []struct{ from, to string }{{"v1.13.5", "v1.13.11"}, {"v1.11.6", "v1.12.12"}} {
		t.Run(versions.from, func(t *testing.T) {
			race{
				start: sevenNodes("kubernetes: v1.34.1, talos: " + versions.from),
				finished: func(t *testing.T, h *harness.Harness) {
					for _, node := range h.Nodes() {
						require.Equal(t, versions.to, node.State().Version)
					}
				},
			}.between(t,
				hop("hop", "{talosVersion: "+versions.to+"}"),
				hop("hop with maxUnavailable 2", "{talosVersion: "+versions.to+", rollout: {maxUnavailable: 2}}"),
				upgradeEachNode(versions.to),
			)
		})
	}
}

// TestStepTime hops some workers of a small and of a large cluster, whose nodes carry as many pods.
func TestStepTime(t *testing.T) {
	rounds(t)
	for _, size := range []struct{ nodes, pods int }{{7, 500}, {70, 5000}} {
		t.Run(fmt.Sprint(size.nodes, " nodes"), func(t *testing.T) {
			h := harness.Start(t, fmt.Sprintf(`{talos: v1.13.5, kubernetes: v1.36.2, controlPlanes: %d, workers: %d, %s,
				configPatches: ["cluster: {allowSchedulingOnControlPlanes: true}"]}`, controlPlanes, size.nodes-controlPlanes, timings))
			load(t, h, size.pods)
			h.SetYAML(t, "{talosVersion: v1.13.11, rollout: {only: [worker-1, worker-2, worker-3, worker-4]}}")
			h.Up(t).Succeeds()

			var took []time.Duration
			cordons := h.Journal.Entries(journal.Cordon)
			for i, next := range cordons[1:] {
				took = append(took, next.Time.Sub(cordons[i].Time))
			}
			fmt.Printf("\n%s, %d pods: from one cordon to the next, the median of %d is %.1f s\n", t.Name(), size.pods, len(took), median(took).Seconds())
		})
	}
}

func sevenNodes(versions string) func(*testing.T) *harness.Harness {
	return func(t *testing.T) *harness.Harness {
		h := harness.Start(t, fmt.Sprintf("{%s, controlPlanes: %d, workers: 4, maxUnavailable: 2, %s}", versions, controlPlanes, timings))
		load(t, h, 100)
		return h
	}
}

func runsKubernetes(version string) func(*testing.T, *harness.Harness) {
	return func(t *testing.T, h *harness.Harness) {
		h.NeedTools(t, "kubectl")
		kubelets := h.Run(t, "kubectl", "get", "nodes", "--output=jsonpath={.items[*].status.nodeInfo.kubeletVersion}").Succeeds().Stdout
		require.Equal(t, []string{version}, slices.Compact(strings.Fields(kubelets)))
	}
}

// hop times the whole `pulumi up`, with its preview, on a stack that has adopted the cluster.
func hop(name, edit string) contender {
	return contender{name, func(t *testing.T, h *harness.Harness) usage {
		h.Up(t).Succeeds()
		h.SetYAML(t, edit)
		return measure(t, h, "up", "--yes")
	}}
}

func upgradeK8s(to string) contender {
	return contender{"talosctl upgrade-k8s", func(t *testing.T, h *harness.Harness) usage {
		members, err := h.Members(t.Context())
		require.NoError(t, err)
		return usage{whole: h.Run(t, "talosctl", "--nodes", members[0].Address, "upgrade-k8s", "--to", to).Succeeds().Took}
	}}
}

func upgradeEachNode(to string) contender {
	return contender{"talosctl upgrade", func(t *testing.T, h *harness.Harness) (used usage) {
		for _, node := range h.Nodes() {
			image := "factory.talos.dev/metal-installer/" + node.State().Schematic + ":" + to
			used.whole += h.Run(t, "talosctl", "--nodes", node.Address(), "upgrade", "--wait", "--image", image).Succeeds().Took
		}
		return used
	}}
}
