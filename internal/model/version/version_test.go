package version_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/version"
)

func TestOneVersionHoweverItIsWritten(t *testing.T) {
	for _, text := range []string{"v1.13.5", "1.13.5", " V1.13.5 ", "1.13.5\r\n", "1.13.5+build"} {
		v, err := version.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, version.Version{Major: 1, Minor: 13, Patch: 5}, v, text)
	}
}

func TestMalformedVersions(t *testing.T) {
	for text, want := range map[string]string{
		"1.2":                     "write all three parts",
		"v1.20":                   "write all three parts",
		"":                        `"" is not a version`,
		"latest":                  `"latest" is not a version`,
		"1.13.x":                  "write major.minor.patch",
		"1.13.5.1":                "write major.minor.patch",
		"0.0.0":                   "is not a version",
		"1.99999999999999999.0":   "is not a version",
		"1.13.5 && rm -rf /tmp/x": "is not a version",
	} {
		_, err := version.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOrder(t *testing.T) {
	ascending := []string{"1.9.10", "1.10.0-alpha.2", "1.10.0-rc.1", "1.10.0", "1.10.2", "1.10.11", "2.0.0"}
	for i := 1; i < len(ascending); i++ {
		older, newer := version.MustParse(ascending[i-1]), version.MustParse(ascending[i])
		assert.True(t, older.Less(newer) && !newer.Less(older), "%s < %s", older, newer)
		assert.Equal(t, older, version.Lowest(newer, version.Version{}, older))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"v1.13.5", "1.14.0-rc.1", " V1.2 ", "1.2.3+x", "01.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := version.Parse(text); err == nil {
			require.False(t, v.IsZero())
			require.Equal(t, v, version.MustParse(v.Tag()))
		}
		if line, err := version.ParseLine(text); err == nil {
			again, err := version.ParseLine(line.String())
			require.NoError(t, err)
			require.Equal(t, line, again)
		}
	})
}
