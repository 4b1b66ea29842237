package stack

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
)

func TestEachReleaseOfAChartHasItsVersion(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	config := Config{"addons": `[{"chart": "longhorn", "version": "1.11.3"}, {"chart": "longhorn", "version": "1.11.2", "releaseName": "second"}]`}
	versions, err := config.Versions(cat)
	require.NoError(t, err)
	assert.Equal(t, []Version{{Path: "addons[1].version", Value: "1.11.2"}, {Path: "addons[0].version", Value: "1.11.3"}}, versions["longhorn"])
}
