package nodeops

import (
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/rehearsal"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// KubeletPart is the kubelet as Talos starts it, for a rehearsal.
func KubeletPart(spec cluster.Spec) rehearsal.Part {
	return rehearsal.KubeletPart(spec.Image, append([]string{"/usr/local/bin/kubelet"}, spec.Args...), "/etc/kubernetes/kubelet.yaml", "/etc/kubernetes/pki/ca.crt")
}

// ScratchEtcd is the image of etcd that a control plane runs, so that the nodes can surely pull it for a rehearsal.
func ScratchEtcd(s *session.Observation) string {
	for _, node := range s.Cluster.ControlPlanes() {
		if config, err := machineconfig.Parse(node.Config); err == nil && config.EtcdImage() != "" {
			return config.EtcdImage()
		}
	}
	return s.Catalog.Components[cluster.Talos].Releases[s.Cluster.TalosVersion().Line()].EtcdImage + s.Cluster.Etcd.Oldest().String()
}
