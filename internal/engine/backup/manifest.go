package backup

import (
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const manifestFormat = 1

// Manifest describes a backup. It is stored data: fields may be added, but never changed.
type Manifest struct {
	Format    int       `json:"format"`
	Taken     time.Time `json:"taken"`
	ClusterID string    `json:"clusterId"`
	// Authority tells the cluster while its ID, which is in etcd, cannot be read. It is empty in a backup of 0.1.0 or 0.2.0.
	Authority string            `json:"authority,omitempty"`
	Component cluster.Component `json:"component"`
	From      string            `json:"from"`
	To        string            `json:"to"`
	Etcd      Snapshot          `json:"etcd"`
	// BeforeRestore marks what a restore has replaced.
	BeforeRestore bool `json:"beforeRestore,omitempty"`
	// Nodes is empty in a backup of 0.1.0 or 0.2.0.
	Nodes []Node `json:"nodes,omitempty"`
	// Encrypted means that each file is stored with ".age" added to its name.
	Encrypted bool `json:"encrypted"`
	// Files holds the SHA-256 of each file in clear.
	Files map[string]string `json:"files"`
}

func (s *Store) newManifest(source Source) Manifest {
	m := Manifest{
		Format: manifestFormat, Taken: time.Now().UTC(), ClusterID: source.Cluster.ID, Authority: source.Authority,
		Component: source.Component, From: source.From, To: source.To, BeforeRestore: source.BeforeRestore, Encrypted: s.Encrypted(), Files: map[string]string{},
	}
	for _, node := range source.Cluster.Nodes {
		m.Nodes = append(m.Nodes, Node{
			Name: node.Name, Address: node.Address, ControlPlane: node.ControlPlane, OSVersion: node.OS.Version.Tag(), Kubernetes: node.KubernetesVersion().Tag(),
		})
	}
	return m
}

// String says when the backup was taken, why, and of what.
func (m Manifest) String() string {
	occasion := "on demand"
	if m.Component != "" {
		occasion = fmt.Sprintf("before %s %s to %s", m.Component, m.From, m.To)
	} else if m.BeforeRestore {
		occasion = "before a restore"
	}
	return fmt.Sprintf("Taken %s, %s, from cluster %s.", m.Taken.Format(time.DateTime+" MST"), occasion, m.ClusterID)
}

// Snapshot is what etcd's own code found in a restored copy.
type Snapshot struct {
	Revision int64 `json:"revision"`
	Keys     int   `json:"keys"`
	Bytes    int64 `json:"bytes"`
}

// Node is one of the cluster's nodes, whether or not it answered.
type Node struct {
	Name         string `json:"name"`
	Address      string `json:"address"`
	ControlPlane bool   `json:"controlPlane"`
	OSVersion    string `json:"osVersion"`
	// Kubernetes is the lowest version that ran on it. A machine config need not name one.
	Kubernetes string `json:"kubernetes,omitempty"`
}
