package kubedriver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestAManifestThatTalosLeftOutIsNoticed(t *testing.T) {
	nodes := []cluster.Node{{Machine: cluster.Machine{Config: []byte(`
cluster: {inlineManifests: [{name: own}], extraManifests: ["https://a.example/a.yaml"], network: {cni: {name: custom, urls: ["https://a.example/cni?token=b"]}}}`)}}}
	rendered := []cluster.Manifest{{Name: "99-own"}, {Name: "99-https://a.example/a.yaml"}, {Name: "05-https://a.example/cni?token=b"}}
	assert.Empty(t, unrendered(nodes, rendered))
	assert.Equal(t, "https://a.example/a.yaml", unrendered(nodes, rendered[:1]))
	assert.Equal(t, "(hidden)", unrendered(nodes, rendered[:2]))
}
