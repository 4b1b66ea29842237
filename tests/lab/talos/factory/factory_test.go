package factory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/talos/factory"
)

// The public factory's IDs for these schematics.
const (
	empty    = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"
	longhorn = "613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245"
)

func TestResolve(t *testing.T) {
	f, err := factory.New([]string{"customization: {systemExtensions: {officialExtensions: [siderolabs/iscsi-tools, siderolabs/util-linux-tools]}}"})
	require.NoError(t, err)

	image, _, err := f.Resolve("mirror:5000/talos/digital-ocean-installer-secureboot/" + longhorn + ":v1.13.5")
	require.NoError(t, err)
	assert.Equal(t, []string{"siderolabs/iscsi-tools", "siderolabs/util-linux-tools"}, image.Extensions)
	assert.Equal(t, "digital-ocean", image.Platform)
	assert.True(t, image.SecureBoot)

	for ref, want := range map[string]error{
		"factory.talos.dev/installer/" + empty + ":v1.14.2":            nil,
		"ghcr.io/siderolabs/installer:v1.13.9":                         nil,
		"ghcr.io/siderolabs/installer:v1.14.2":                         factory.ErrNotFound,
		"factory.talos.dev/metal-installer/" + empty + ":v1.15.0":      factory.ErrNotFound,
		"factory.talos.dev/metal-installer/" + empty + ":1.13.9":       factory.ErrNotFound,
		"factory.talos.dev/metal-installer/0" + empty[1:] + ":v1.13.9": factory.ErrNotFound,
	} {
		_, isInstaller, err := f.Resolve(ref)
		assert.True(t, isInstaller, ref)
		assert.Equal(t, want, err, ref)
	}
}
