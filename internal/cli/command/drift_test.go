package command

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/confighop"
)

func TestEachComponentOfKubernetesIsCompared(t *testing.T) {
	old, next := version.Version{Major: 1, Minor: 35, Patch: 2}, version.Version{Major: 1, Minor: 36, Patch: 1}
	drift := func(apiServer, want, trialFrom version.Version, trial bool) []string {
		node := confighop.NodeDrift{Kubernetes: old.Tag(), Trial: trialFrom, Runs: map[cluster.Process]cluster.Running{
			cluster.APIServer: {Version: apiServer}, cluster.Kubelet: {Version: old},
		}}
		return versionDrift(node, map[cluster.Component]version.Version{cluster.Kubernetes: want}, trial)
	}
	var none version.Version
	assert.Empty(t, drift(old, old, none, false))
	assert.Equal(t, []string{"kube-apiserver is v1.36.1, and the config says v1.35.2"}, drift(next, old, none, false))
	assert.Equal(t, []string{"Kubernetes is v1.35.2, and the config says v1.36.1"}, drift(old, next, none, true), "the trial has not begun")
	assert.Empty(t, drift(next, next, old, true))
	assert.Equal(t, []string{"kubelet is v1.35.2, and the config says v1.36.1"}, drift(next, next, old, false), "the trial is to be made final")
}
