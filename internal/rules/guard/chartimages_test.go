package guard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestImagesLeftBehind(t *testing.T) {
	const own = "longhornio/longhorn-manager:"
	digest, from, to := "@sha256:"+strings.Repeat("a", 64), version.MustParse("1.11.0"), version.MustParse("1.12.0")
	for image, want := range map[guard.PinnedImage]guard.Level{
		{Image: own + "v1.11.0-hotfix-1", Default: own + "v1.12.0"}:                   guard.Block,
		{Image: "--image=" + own + "v1.11.0", Default: "--image=" + own + "v1.12.0"}:  guard.Block,
		{Image: own + "v1.12.0" + digest, Default: own + "v1.12.0", RunsDigest: true}: guard.Block,
		{Image: own + "stable", Default: own + "v1.12.0", Runs: true}:                 guard.Block,
		{Image: own + "v1.12.0" + digest, Default: own + "v1.12.0"}:                   "",
		{Image: own + "v1.12.0-hotfix-1", Default: own + "v1.12.0"}:                   "",
		{Image: "mirror.example/manager:v1.12.0", Default: own + "v1.12.0"}:           "",
		{Image: "csi/attacher:v4.8.0", Default: "csi/attacher:v4.9.0"}:                guard.Warn,
		{Image: "--level=2", Default: "--level=3"}:                                    "",
	} {
		var level guard.Level
		for _, finding := range guard.ImagesLeftBehind([]guard.PinnedImage{image}, from, to) {
			level = finding.Level
		}
		assert.Equal(t, want, level, image.Image)
	}
	assert.Equal(t, guard.Warn, guard.ImagesLeftBehind([]guard.PinnedImage{{Image: own + "v1.11.0", Default: own + "v1.12.0"}}, to, to)[0].Level, "a change of values")
}
