package kubehop_test

import (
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
		assert.Len(t, o.Journal.Entries(journal.ApplyConfig), 3, "the two pods, kube-proxy and the kubelet, each once")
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
