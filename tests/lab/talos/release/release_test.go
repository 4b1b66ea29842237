package release_test

import (
	"fmt"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/compatibility"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// Machinery has no table for 1.14, so it can vouch for the other targets only.
func TestWindowsAreThoseOfMachinery(t *testing.T) {
	both := func(minor int) (release.Release, *compatibility.TalosVersion) {
		tag := fmt.Sprintf("v1.%d.3", minor)
		ours, err := release.Find(tag)
		require.NoError(t, err)
		theirs, err := compatibility.ParseTalosVersion(&machine.VersionInfo{Tag: tag})
		require.NoError(t, err)
		return ours, theirs
	}
	for minor := 11; minor <= 13; minor++ {
		ours, theirs := both(minor)
		for k := 27; k <= 38; k++ {
			version := fmt.Sprintf("1.%d.2", k)
			kubernetes, err := compatibility.ParseKubernetesVersion(version)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(kubernetes.SupportedWith(theirs)), fmt.Sprint(ours.Supports(version)))
		}
		for host := 11; host <= 14; host++ {
			ourHost, theirHost := both(host)
			assert.Equal(t, fmt.Sprint(theirs.UpgradeableFrom(theirHost)), fmt.Sprint(ours.InstallableOn(ourHost)))
		}
	}
}

func TestImageVersion(t *testing.T) {
	for image, want := range map[string]string{
		"ghcr.io/siderolabs/kubelet:v1.35.2-fat":        "v1.35.2",
		"mirror:5000/kube-proxy:v1.37.0-rc.0@sha256:ab": "v1.37.0-rc.0",
		"mirror:5000/kube-proxy":                        "",
	} {
		assert.Equal(t, want, release.ImageVersion(image))
	}
}
