package referee

import (
	"cmp"
	"maps"
	"slices"
)

const apiServer = "kube-apiserver"

type component struct{ node, name string }

// allowedLag is how many minors each component may be behind an API server. None but another API server
// may be ahead of one. See https://kubernetes.io/releases/version-skew-policy/.
var allowedLag = map[string]uint64{apiServer: 1, "kube-controller-manager": 1, "kube-scheduler": 1, "kubelet": 3}

// Runs says that a node runs a Kubernetes component at a minor version. The first report of each is the
// scenario's, and is not judged.
func (r *Referee) Runs(node, name string, minor uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	moved := component{node, name}
	before, known := r.minors[moved]
	r.minors[moved] = minor
	if !known || before == minor || r.restoring {
		return
	}
	if name == apiServer && minor > before+1 {
		r.object(Skew, "%s on %s skipped from 1.%d to 1.%d", name, node, before, minor)
		return
	}
	others := slices.SortedFunc(maps.Keys(r.minors), func(a, b component) int {
		return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.name, b.name))
	})
	for _, other := range others {
		theirs := r.minors[other]
		if other != moved && breach(name, minor, other.name, theirs) > breach(name, before, other.name, theirs) {
			r.object(Skew, "%s on %s went to 1.%d while %s on %s runs 1.%d", name, node, minor, other.name, other.node, theirs)
			return
		}
	}
}

// breach is by how many minors two components are outside the policy.
func breach(a string, aMinor uint64, b string, bMinor uint64) uint64 {
	if a != apiServer || b == apiServer && bMinor > aMinor {
		a, aMinor, b, bMinor = b, bMinor, a, aMinor
	}
	switch {
	case a != apiServer:
		return 0
	case bMinor > aMinor:
		return bMinor - aMinor
	}
	return max(aMinor-bMinor, allowedLag[b]) - allowedLag[b]
}
