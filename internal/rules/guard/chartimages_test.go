package guard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/version"
)

func TestImagesLeftBehind(t *testing.T) {
	const own = "longhornio/longhorn-manager:"
	digest, from, to := "@sha256:"+strings.Repeat("a", 64), version.MustParse("1.11.0"), version.MustParse("1.12.0")
	for image, want := range map[PinnedImage]Level{
		{Image: own + "v1.11.0-hotfix-1", Default: own + "v1.12.0"}:                   Block,
		{Image: "--image=" + own + "v1.11.0", Default: "--image=" + own + "v1.12.0"}:  Block,
		{Image: own + "v1.12.0" + digest, Default: own + "v1.12.0", RunsDigest: true}: Block,
		{Image: own + "stable", Default: own + "v1.12.0", Runs: true}:                 Block,
		{Image: own + "v1.12.0" + digest, Default: own + "v1.12.0"}:                   "",
		{Image: own + "v1.12.0-hotfix-1", Default: own + "v1.12.0"}:                   "",
		{Image: "mirror.example/manager:v1.12.0", Default: own + "v1.12.0"}:           "",
		{Image: "csi/attacher:v4.8.0", Default: "csi/attacher:v4.9.0"}:                Warn,
		{Image: "--level=2", Default: "--level=3"}:                                    "",
	} {
		var level Level
		for _, finding := range ImagesLeftBehind([]PinnedImage{image}, from, to) {
			level = finding.Level
		}
		assert.Equal(t, want, level, image.Image)
	}
	assert.Equal(t, Warn, ImagesLeftBehind([]PinnedImage{{Image: own + "v1.11.0", Default: own + "v1.12.0"}}, to, to)[0].Level, "a change of values")
}
