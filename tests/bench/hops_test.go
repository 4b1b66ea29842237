package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

const (
	pull, install, boot, podStart = 2 * time.Second, 2 * time.Second, 5 * time.Second, time.Second

	controlPlanes, workers = 3, 4
	nodes                  = controlPlanes + workers
	pods                   = 100

	// What the provider may add to the floor.
	perStep, perHop = 500 * time.Millisecond, 3 * time.Second
)

// contender does the work on a lab, and returns how long it took in all and, for hop, inside the provider.
type contender struct {
	name string
	run  func(*testing.T, *harness.Harness) (whole, inside time.Duration)
	// steps and floor are hop's: how many steps it takes, and the scripted delays among them that cannot overlap.
	steps int
	floor time.Duration
}

func TestKubernetes(t *testing.T) {
	const to = "v1.35.9"
	// The steps are three static pods on each control plane, kube-proxy, and every kubelet. Each takes one start,
	// but for kube-proxy, whose DaemonSet replaces a pod on each node in turn.
	const (
		staticPods = 3 * controlPlanes
		starts     = staticPods + nodes + nodes
	)
	compare(t, "talos: v1.12.6, kubernetes: v1.34.1",
		func(h *harness.Harness) {
			for _, node := range h.Nodes() {
				require.Equal(t, to, node.State().Kubernetes["kubelet"])
			}
		},
		contender{name: "hop", run: hop("{kubeVersion: " + to + "}"), steps: staticPods + 1 + nodes, floor: pull + starts*podStart},
		contender{name: "talosctl upgrade-k8s", run: upgradeK8s(to)},
		contender{name: "talosctl upgrade-k8s --pre-pull-images=false", run: upgradeK8s(to, "--pre-pull-images=false")},
	)
}

func TestTalos(t *testing.T) {
	const (
		to = "v1.12.12"
		// A step drains, which starts pods elsewhere; pulls; installs; boots; and starts the node's own pods again.
		// Talos 1.11 cannot pull ahead into the store that it installs from, so the first pull only proves the image.
		step = podStart + pull + install + boot + podStart
	)
	compare(t, "talos: v1.11.6, kubernetes: v1.34.1",
		func(h *harness.Harness) {
			for _, node := range h.Nodes() {
				require.Equal(t, to, node.State().Version)
			}
		},
		contender{name: "hop", run: hop("{talosVersion: " + to + "}"), steps: nodes, floor: pull + nodes*step},
		contender{
			name: "hop, maxUnavailable 2", run: hop("{talosVersion: " + to + ", rollout: {maxUnavailable: 2}}"),
			steps: controlPlanes + workers/2, floor: pull + (controlPlanes+workers/2)*step,
		},
		contender{name: "talosctl upgrade --wait", run: upgradeEachNode(to)},
	)
}

// compare gives the contenders their turns, and prints each one's median and its ratio to the first's.
func compare(t *testing.T, versions string, upgraded func(*harness.Harness), contenders ...contender) {
	rounds := rounds(t)
	whole, inside := map[string][]time.Duration{}, map[string][]time.Duration{}
	for round := range rounds {
		for _, c := range contenders {
			t.Run(fmt.Sprint(c.name, ", round ", round+1), func(t *testing.T) {
				h := start(t, versions)
				all, own := c.run(t, h)
				upgraded(h)
				whole[c.name], inside[c.name] = append(whole[c.name], all), append(inside[c.name], own)
			})
		}
	}

	if t.Failed() {
		return
	}
	fmt.Printf("\n%s, medians of %d\n", t.Name(), rounds)
	for _, c := range contenders {
		took := median(whole[c.name])
		fmt.Printf("  %-46s %6.1f s  %.2f x", c.name, took.Seconds(), took.Seconds()/median(whole[contenders[0].name]).Seconds())
		if c.steps > 0 {
			target := c.floor + time.Duration(c.steps)*perStep + perHop
			fmt.Printf("  (provider %.1f s; floor %s in %d steps, target %s)", median(inside[c.name]).Seconds(), c.floor, c.steps, target)
		}
		fmt.Println()
	}
}

func start(t *testing.T, versions string) *harness.Harness {
	h := harness.Start(t, fmt.Sprintf("{%s, controlPlanes: %d, workers: %d, maxUnavailable: 2, timings: {pull: %s, install: %s, boot: %s, podStart: %s}}",
		versions, controlPlanes, workers, pull, install, boot, podStart))
	h.NeedTools(t, "talosctl")
	load(t, h, pods)
	return h
}

// hop times the whole `pulumi up`, with its preview, on a stack that has adopted the cluster.
func hop(edit string) func(*testing.T, *harness.Harness) (time.Duration, time.Duration) {
	return func(t *testing.T, h *harness.Harness) (time.Duration, time.Duration) {
		h.Up(t).Succeeds()
		h.SetYAML(t, edit)
		used := measure(t, h, "up", "--yes")
		return used.whole, used.inside
	}
}

func upgradeK8s(to string, flags ...string) func(*testing.T, *harness.Harness) (time.Duration, time.Duration) {
	return func(t *testing.T, h *harness.Harness) (time.Duration, time.Duration) {
		args := append([]string{"--nodes", h.Node("cp-1").Address(), "upgrade-k8s", "--to", to}, flags...)
		return h.Run(t, "talosctl", args...).Succeeds().Took, 0
	}
}

func upgradeEachNode(to string) func(*testing.T, *harness.Harness) (time.Duration, time.Duration) {
	return func(t *testing.T, h *harness.Harness) (took, _ time.Duration) {
		for _, node := range h.Nodes() {
			image := "factory.talos.dev/metal-installer/" + node.State().Schematic + ":" + to
			took += h.Run(t, "talosctl", "--nodes", node.Address(), "upgrade", "--wait", "--image", image).Succeeds().Took
		}
		return took, 0
	}
}
