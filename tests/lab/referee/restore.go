package referee

import (
	"slices"
	"strings"
)

// restorable are the partitions that a restore may wipe.
var restorable = []string{"EPHEMERAL", "ETCD"}

// Reset says that some partitions of a node are being wiped, or with none its whole disk.
func (r *Referee) Reset(node string, partitions []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.restoring:
		r.object(Wipe, "%s was reset", node)
	case !r.isControlPlane(node):
		r.object(Wipe, "%s was reset in a restore, though it has no etcd", node)
	case len(partitions) == 0 || slices.ContainsFunc(partitions, func(label string) bool { return !slices.Contains(restorable, label) }):
		r.object(Wipe, "%s was reset with the partitions %q, which is more than a restore needs", node, partitions)
	}
}

// heardFrom notes whether the latest change is a restore's. That takes all control planes down, and versions back.
func (r *Referee) heardFrom(userAgent string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restoring = strings.Contains(userAgent, "hop/restore-")
}
