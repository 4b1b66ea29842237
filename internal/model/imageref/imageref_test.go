package imageref_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

func TestOnlyTheVersionChanges(t *testing.T) {
	const digest = "@sha256:376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"
	for image, want := range map[string]string{
		"registry.k8s.io/kube-apiserver:v1.35.4":          "registry.k8s.io/kube-apiserver:v1.36.2",
		"mirror.example:5000/k8s/kubelet:v1.35.4-fat":     "mirror.example:5000/k8s/kubelet:v1.36.2-fat",
		"me/kubelet:v1.35.4-slim":                         "me/kubelet:v1.36.2-slim",
		"registry.k8s.io/kube-scheduler:v1.35.4" + digest: "registry.k8s.io/kube-scheduler:v1.36.2",
	} {
		ref, err := imageref.Parse(image)
		require.NoError(t, err)
		assert.Equal(t, image, ref.String())
		assert.Equal(t, "1.35.4", imageref.Version(image).String())
		assert.Equal(t, want, ref.At(version.MustParse("1.36.2")).String())
	}
	assert.True(t, imageref.Version("mirror.example:5000/kubelet").IsZero())
}
