package cluster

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
	// Keys are stored in Record.Baseline.
	Key     string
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
