package realtalos

import (
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Node is one real Talos node.
type Node struct {
	scenario.Machine
	*rig.Power

	cluster *Cluster
	dir     string
	config  []byte
}
