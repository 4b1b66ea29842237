// Package catalogtest gives the tests of rules a catalog whose newest releases stay as they are, so that their exact
// routes and messages outlast an update of the data.
package catalogtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
)

const pins = `
components:
  talos:
    releases: {1.13: {newest: 1.13.11}, 1.14: {newest: 1.14.2, since: null}, 1.15: null}
  kubernetes:
    releases: {1.34: {newest: 1.34.12}, 1.35: {newest: 1.35.9}, 1.36: {newest: 1.36.5}, 1.37: {newest: 1.37.1}, 1.38: null}
  cilium:
    releases: {1.18: {newest: 1.18.14}, 1.19: {newest: 1.19.8}, 1.20: {newest: 1.20.4}}
  longhorn:
    releases: {1.10: {newest: null, knownBad: null}, 1.12: {newest: null, since: null}, 1.13: null}
  rook:
    releases: {1.21: null}
  kyverno:
    releases: {1.19: null}
---
`

// Load lays an overlay, which may be empty, over that catalog.
func Load(t testing.TB, overlay string) *catalog.Catalog {
	t.Helper()
	cat, err := catalog.Load([]byte(pins + overlay))
	require.NoError(t, err)
	return cat
}
