// Package guardtest asserts on findings.
package guardtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Says checks that there is exactly one finding, which starts with want; or none, when want is empty.
func Says(t *testing.T, want string, findings []guard.Finding) {
	t.Helper()
	if want == "" {
		assert.Empty(t, findings)
	} else if assert.Len(t, findings, 1, want) {
		said := string(findings[0].Level) + " " + findings[0].String()
		assert.Equal(t, want, said[:min(len(said), len(want))])
	}
}

// SayInOrder checks that each finding starts with its text, and names a next step.
// SayInOrder holds findings to what is wanted of each: its level, and how its text begins.
func SayInOrder(t *testing.T, findings []guard.Finding, want ...string) {
	t.Helper()
	require.Len(t, findings, len(want), "%v", findings)
	for i, finding := range findings {
		said := fmt.Sprint(finding.Level, " ", finding)
		assert.Equal(t, want[i], said[:min(len(said), len(want[i]))])
		assert.NotEmpty(t, finding.Next)
	}
}
