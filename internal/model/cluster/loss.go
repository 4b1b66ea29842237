package cluster

import (
	"time"
)

// Loss is data that would go with a change to an object.
type Loss struct {
	// Object is a kind and a name.
	Object string
	// What follows "would" in a sentence, as in "delete it, and with it 3 objects".
	What string
}

// LocalVolume is data in a folder of a node.
type LocalVolume struct {
	Path string
	// OwnDisk is true if it is not on the partition that holds the node's images and logs.
	OwnDisk bool
	// ReplicaOf names the volume of which it is one copy, and Written is when that copy last changed.
	ReplicaOf string
	Written   time.Time
}
