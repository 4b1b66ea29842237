package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestTheFailedStepOfARecordOf020IsKept(t *testing.T) {
	record, err := decodeRecord(`{"phase": "Failed", "from": "v1.13.5", "to": "v1.13.9", "undone": "worker-1", "failures": 2}`)
	require.NoError(t, err)
	assert.Equal(t, cluster.RunState{FailedSteps: []string{"worker-1"}, Failures: 2}, record.RunState)
}
