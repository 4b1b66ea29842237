package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/window"
)

func TestARolloutNamesItsWindowAndWhatIsNotTheDefault(t *testing.T) {
	r := Default().Rollout
	assert.Equal(t, "no window", r.String())

	var err error
	r.Window, err = window.New("0 2 * * SAT", 4*time.Hour, "Europe/Berlin")
	require.NoError(t, err)
	r.Skip, r.ConfirmRollback, r.Timeouts.Gate = []string{"gpu-1"}, false, time.Minute
	assert.Equal(t, `window "0 2 * * SAT" for 4h0m0s (Europe/Berlin), skip [gpu-1], confirmRollback false, timeouts.gate 1m0s`, r.String())
}
