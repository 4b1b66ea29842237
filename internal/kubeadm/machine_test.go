package kubeadm

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The fixture is what that release wrote. It must never be edited or made anew.
func TestTheLabelsOfRelease030OpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/0.3.0/labels")
	require.NoError(t, err)
	assert.Equal(t, []cluster.Label{{Name: "2026-12"}, {Name: "2027-01", Boot: "6f1c0d1e-8a54-4c0b-9d57-3b2f7a90c4e1"}}, parseLabels(Fields{"labels": string(stored)}))
}
