package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func TestWorkloadsAreReadStrictly(t *testing.T) {
	thing, err := readWorkload(map[string]any{"kind": "App", "name": "web", "minAvailable": 1})
	require.NoError(t, err)
	assert.Equal(t, workloads.App{Name: "web", MinAvailable: 1}, thing)

	_, err = readWorkload(map[string]any{"kind": "App", "replica": 2})
	assert.ErrorContains(t, err, `unknown field "replica"`)
	_, err = readWorkload(map[string]any{"kind": "MySQL"})
	assert.ErrorContains(t, err, `kind "MySQL" is not one of App, ArgoCD,`)
}
