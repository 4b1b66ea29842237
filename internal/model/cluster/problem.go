package cluster

import "slices"

// Area is the part of a cluster that a problem lies in.
type Area int

// The areas. A member of etcd counts as part of its node, and etcd as a whole apart.
const (
	AreaNodes Area = iota
	AreaEtcd
	AreaStorage
	AreaWorkloads
	AreaChecks
)

// Problem is one thing that keeps a gate shut.
type Problem struct {
	// Key stays the same for as long as the same thing is wrong, whichever pod or figure shows it.
	Key string
	// Causes name what is wrong with it, where that can get worse under one key. A name has no comma.
	Causes  []string
	Area    Area
	Subject string
	// Node is the one node that it lies on, if any.
	Node string
	// Seen follows the subject in a sentence, as in "is degraded".
	Seen string
	// Advice is the operator's next step, where the gate knows one.
	Advice string
}

func (p Problem) String() string { return p.Subject + " " + p.Seen }

// Keys are what a baseline must hold to cover the problem. They are stored in Record.Baseline.
func (p Problem) Keys() []string {
	if len(p.Causes) == 0 {
		return []string{p.Key}
	}
	keys := make([]string, len(p.Causes))
	for i, cause := range p.Causes {
		keys[i] = p.Key + "/" + cause
	}
	return keys
}

// Within reports whether a baseline has the problem, and nothing has been added to it since.
func (p Problem) Within(baseline []string) bool {
	return !slices.ContainsFunc(p.Keys(), func(key string) bool { return !slices.Contains(baseline, key) })
}
