package userfile_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

func TestTheLimitHoldsWithAliasesWrittenOut(t *testing.T) {
	aliased := func(times int) []byte {
		return []byte("a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a, ", times) + "]\n")
	}
	_, err := userfile.Clean(aliased(10))
	require.NoError(t, err)
	_, err = userfile.Clean(aliased(10_000))
	require.EqualError(t, err, "line 2: with its aliases written out, it is larger than the limit of 8.0 MiB")
}

func TestAnEncodedFileIsNeverQuotedAsAPath(t *testing.T) {
	for _, content := range []string{"context: a\nkey: b\n", strings.Repeat("\xff", 600)} {
		_, err := userfile.PathOrContent(base64.StdEncoding.EncodeToString([]byte(content)))
		require.EqualError(t, err, "it is not a path; if it is a file in base64, decode it first")
	}
}
