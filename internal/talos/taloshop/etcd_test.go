package taloshop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestBackAcrossAnEtcdMinor(t *testing.T) {
	b := start(t, "talos: v1.13.11\nkubernetes: v1.36.2\ncontrolPlanes: 3")
	older, newer := to("v1.13.11"), to("v1.14.2")
	waived := func(r *runner.Request) {
		r.Policy.Waivers = []policy.Waiver{{Guard: "unexpected-downgrade", Component: "talos", Target: "v1.13.11", Reason: "a test"}}
	}
	_, err := b.up(t, newer)
	require.NoError(t, err)
	require.EqualValues(t, 7, b.Talos.EtcdStorage())
	later := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "written-later"}}
	_, err = b.Kube().CoreV1().ConfigMaps("default").Create(t.Context(), later, metav1.CreateOptions{})
	require.NoError(t, err)

	_ = t.Run("etcd cannot do it without a member", func(t *testing.T) {
		b.Node("cp-3").PowerOff()
		said, err := b.preview(t, older)
		require.ErrorContains(t, err, "[etcd-one-way]")
		assert.Contains(t, said, "every member must be healthy, but cp-3 is not")
		b.Node("cp-3").PowerOn()
		require.NoError(t, b.Node("cp-3").WaitReady(t.Context()))
	}) && t.Run("turning round calls the downgrade off", func(t *testing.T) {
		_, err := b.upWith(t, journal.On("", journal.Downgrade), func(ctrlC func()) { ctrlC() }, older, waived)
		require.ErrorContains(t, err, "interrupted")
		require.Eventually(t, func() bool { return b.Talos.EtcdStorage() == 6 }, time.Minute, 50*time.Millisecond)
		_, err = b.up(t, newer)
		require.NoError(t, err)
		assert.EqualValues(t, 7, b.Talos.EtcdStorage())
	}) && t.Run("the data goes back before any member does, and is kept", func(t *testing.T) {
		said, err := b.up(t, older, waived)
		require.NoError(t, err)
		assert.Contains(t, said, "downgraded from 3.7 to 3.6 before the first reboot")
		assert.Equal(t, journal.Downgrade, b.Journal.Entries(journal.Downgrade, journal.Install)[0].Event)
		assert.Len(t, b.Journal.Entries(journal.Downgrade), 1)
		assert.Equal(t, map[string]string{"cp-1": "v1.13.11", "cp-2": "v1.13.11", "cp-3": "v1.13.11"}, b.versions())
		_, err = b.Kube().CoreV1().ConfigMaps("default").Get(t.Context(), later.Name, metav1.GetOptions{})
		assert.NoError(t, err)
	})
}

func TestAFailedNodeIsNotRolledBackAcrossAnEtcdMinor(t *testing.T) {
	b := start(t, "talos: v1.13.11\nkubernetes: v1.36.2")
	b.Node("cp-1").SetFaults(scenario.NotReadyAfterUpgrade)
	_, err := b.up(t, to("v1.14.2"), nodeTimeout(8*time.Second))
	require.ErrorContains(t, err, "It was not rolled back: every etcd member has moved to a newer minor")
	require.ErrorContains(t, err, "To go back, set the version to v1.13.11")
	require.Empty(t, b.Journal.Entries(journal.Rollback))

	_, err = b.up(t, to("v1.13.11"))
	require.NoError(t, err, "the advice holds")
	require.True(t, b.Node("cp-1").State().Ready)
}

func TestAMemberThatNeverStartedOnTheNewEtcdDoesNotHoldUpTheRollback(t *testing.T) {
	b := start(t, "talos: v1.13.11\nkubernetes: v1.36.2\ncontrolPlanes: 3")
	_, err := b.up(t, to("v1.14.2"), only("cp-1", "cp-2"))
	require.NoError(t, err)
	b.Node("cp-3").SetFaults(scenario.EtcdNotRejoining)
	_, err = b.up(t, to("v1.14.2"), nodeTimeout(6*time.Second), func(r *runner.Request) { r.Policy.Rollout.OnFailure = policy.Stop })
	require.ErrorContains(t, err, "To go back, set the version to v1.13.11")

	_, err = b.up(t, to("v1.13.11"))
	require.NoError(t, err)
	assert.Empty(t, b.Journal.Entries(journal.Downgrade))
}
