package kubehop_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// A new scheduler and a new kubelet each restart the API server too, and the scheduler crashes until that is back.
func TestTheOnlyAPIServerRestartsWithTheOthers(t *testing.T) {
	o := start(t, `{talos: v1.13.9, kubernetes: v1.35.9}`)
	front := o.Plane.Front("cp-1")

	o.then(t, "a scheduler that fails by itself is put back, and only then called so", func(t *testing.T) {
		o.Node("cp-1").SetFaults(scenario.ComponentFails("kube-scheduler"))
		defer o.Node("cp-1").SetFaults()
		_, _, err := o.try(t, "v1.36.5")
		require.ErrorContains(t, err, "kube-scheduler on cp-1 did not come up at v1.36.5: its kube-scheduler has exited")
		assert.ErrorContains(t, err, "hop rolled it back")
		assert.Equal(t, "v1.36.5", o.Node("cp-1").State().Kubernetes["kube-apiserver"], "it has served the new minor, and must stay")
		assert.True(t, front.Running())
		assert.True(t, o.Node("cp-1").State().Ready)
	})

	o.then(t, "a sound one is not blamed", func(t *testing.T) {
		outcome, _ := o.hop(t, "v1.36.5")
		assert.Equal(t, map[string]string{"cp-1": "v1.36.5"}, outcome.Nodes)
		assert.Len(t, o.Journal.Entries(journal.ApplyConfig), 2, "the two pods with the kubelet, and kube-proxy, each once")
		assert.True(t, front.Running())
	})
}

func TestAStaleMirrorPodIsNotWaitedOut(t *testing.T) {
	o := start(t, `{talos: v1.13.9, kubernetes: v1.35.8, timings: {podStart: 3s}}`)
	o.Fleet.RetryMirrorsLate()
	outcome, _ := o.hop(t, "v1.35.9", rollout(func(r *policy.Rollout) { r.Timeouts.Node = time.Minute }))
	assert.Equal(t, map[string]string{"cp-1": "v1.35.9"}, outcome.Nodes)
}

func TestAPullOutlastsTheRestartOfItsNode(t *testing.T) {
	o := start(t, `{talos: v1.13.9, kubernetes: v1.35.8, workers: 1}`)
	pull := o.Journal.Hold(journal.On("worker-1", journal.Pull))
	go func() {
		_, _ = pull.Wait(t.Context())
		o.Node("worker-1").PowerOff()
		pull.Release()
		time.Sleep(2 * time.Second)
		o.Node("worker-1").PowerOn()
	}()
	outcome, _ := o.hop(t, "v1.35.9")
	assert.Equal(t, "v1.35.9", outcome.Nodes["worker-1"])
}

func TestAMinorRestartsEachAPIServerAtMostTwice(t *testing.T) {
	o := start(t, `{talos: v1.13.9, kubernetes: v1.35.9, controlPlanes: 3}`)
	shown, err := o.preview(t, "v1.36.5")
	require.NoError(t, err)
	order := regexp.MustCompile(`kube-apiserver: (cp-.), (cp-.)\n.* \+ kubelet: (cp-.)\n`).FindStringSubmatch(shown)
	require.NotNil(t, order, shown)
	last := order[3]
	before := o.configs(last)

	o.then(t, "the last API server fails, and its kubelet goes back with it", func(t *testing.T) {
		o.Node(last).SetFaults(scenario.ComponentFails("kube-apiserver"))
		defer o.Node(last).SetFaults()
		_, _, err := o.try(t, "v1.36.5")
		require.ErrorContains(t, err, "kube-apiserver on "+last+" did not come up at v1.36.5: its kube-apiserver has exited")
		assert.ErrorContains(t, err, "kubelet went back with it")
		assert.Equal(t, before, o.configs(last))
	})

	o.then(t, "its kubelet fails, and the API server stays", func(t *testing.T) {
		o.Node(last).SetFaults(scenario.ComponentFails("kubelet"))
		defer o.Node(last).SetFaults()
		outcome, _, err := o.try(t, "v1.36.5", rollout(func(r *policy.Rollout) { r.Timeouts.Node = 10 * time.Second }))
		require.ErrorContains(t, err, "kubelet on "+last+" did not come up at v1.36.5")
		assert.ErrorContains(t, err, "hop rolled it back")
		assert.Contains(t, outcome.Nodes[last], "kube-apiserver v1.36.5, kube-controller-manager v1.35.9, kube-scheduler v1.35.9")
	})

	o.then(t, "the rest is one edit for each control plane", func(t *testing.T) {
		outcome, _ := o.hop(t, "v1.36.5")
		assert.Equal(t, "v1.36.5", outcome.Current.Tag())
		assert.Len(t, o.Journal.Entries(journal.ApplyConfig), 3+3, "and one for kube-proxy, which restarts no API server")
	})
}
