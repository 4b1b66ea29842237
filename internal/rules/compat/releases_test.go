package compat_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

func TestStops(t *testing.T) {
	for name, test := range map[string]struct{ release, want string }{
		"the newest patch":       {"newest: 2.0.4", "[2.0.4]"},
		"no patch known":         {"", "[2.0.0]"},
		"only a pre-release":     {"newest: 2.0.0-rc.1", "[2.0.0-rc.1]"},
		"before a bad newest":    {"newest: 2.0.4, knownBad: {2.0.4: {reason: r}, 2.0.3: {reason: r}}", "[2.0.2]"},
		"a fix beyond newest":    {"newest: 2.0.4, knownBad: {2.0.4: {reason: r, fix: 2.0.5}}", "[2.0.5]"},
		"all bad":                {"newest: 2.0.0, knownBad: {2.0.0: {reason: r}}", "[]"},
		"before a range changes": {"newest: 2.0.4, since: {2.0.3: {minKubernetes: 1.31}}", "[2.0.2 2.0.4]"},
	} {
		t.Run(name, func(t *testing.T) {
			cat, err := catalog.Load([]byte("components: {x: {title: X, releases: {2.0: {kubernetes: 1.30-1.33, " + test.release + "}}}}"))
			require.NoError(t, err)
			assert.Equal(t, test.want, fmt.Sprint(compat.Stops(cat.Components["x"])))
		})
	}
}
