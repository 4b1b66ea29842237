package guard_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestTheManualHasEveryGuardWithItsRemedy(t *testing.T) {
	page, err := os.ReadFile("../../../docs/guards.md")
	require.NoError(t, err)
	var documented []guard.Name
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| [^|]+ \\| [^|]+ \\| [^|]+ \\|$").FindAllSubmatch(page, -1) {
		documented = append(documented, guard.Name(row[1]))
	}
	assert.ElementsMatch(t, guard.Names(), documented)
}
