package taloshop_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const olderVolumes = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumes.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {kind: Volume, plural: volumes}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: longhorn.io/v1beta1
kind: Volume
metadata: {name: files, namespace: default}
status: {state: attached, robustness: faulted}
`

func TestAGateReadsTheVersionThatIsServed(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2")
	require.NoError(t, b.Plane.Apply(t.Context(), []byte(olderVolumes)))
	said, err := b.preview(t, to("v1.13.11"))
	require.ErrorContains(t, err, "[storage-unhealthy]")
	require.Contains(t, said, "Volume default/files")
}
