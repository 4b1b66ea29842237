package confighop_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestAPinnedEtcdGoesUpAndBack(t *testing.T) {
	t.Parallel()
	pin := func(version string) string {
		return "cluster: {etcd: {image: 'registry.k8s.io/etcd:v" + version + "'}}"
	}
	l := labtest.Start(t, fmt.Sprintf("{talos: v1.13.11, kubernetes: v1.36.2, timings: {boot: 200ms}, configPatches: [%q]}", pin("3.5.26")))
	s, node := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}, l.Node("cp-1")

	request, log := runnertest.Request(t, patch("cp-1", pin("3.7.1")))
	_, err := s.session.Preview(t.Context(), request)
	require.ErrorContains(t, err, "[etcd-one-way]")
	assert.Contains(t, log.String(), "etcd moves one minor at a time")

	const marker = "/var/run/healthy"
	node.SetFile(marker, "yes")
	request, log = runnertest.Request(t, patch("cp-1", pin("3.6.12")))
	request.Policy.Checks = []policy.Check{{Name: "marker", Timeout: time.Minute, NodeFile: &policy.NodeFileCheck{Path: marker}}}
	reboot := s.Journal.Hold(journal.On("cp-1", journal.Reboot))
	done := s.applyInBackground(t.Context(), request)
	require.NoError(t, held(t, reboot, done))
	node.RemoveFile(marker)
	reboot.Release()
	require.ErrorContains(t, <-done, "It was not rolled back: every etcd member has moved to 3.6. Pin etcd 3.5 again")
	assert.Contains(t, log.String(), "[etcd-one-way] etcd 3.5 -> 3.6")

	request, log = runnertest.Request(t, patch("cp-1", pin("3.5.26")))
	_, err = s.session.Apply(t.Context(), request)
	require.NoError(t, err)
	assert.Contains(t, log.String(), "downgraded from 3.6 to 3.5")
	assert.EqualValues(t, 5, l.Talos.EtcdStorage())
	assert.True(t, node.State().Ready)
}
