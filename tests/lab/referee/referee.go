// Package referee watches a lab from the inside and objects to what no upgrade may do, whichever tool
// runs it. It judges the run's own acts only: what the scenario began with, and what the test did by
// powering a node off, count as circumstances.
package referee

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Rule is a kind of objection.
type Rule string

// The rules, each with what it objects to. `hop restore` is exempt from the first three.
const (
	// Quorum: taking down the etcd member that a quorum needs. A lone control plane is exempt.
	Quorum Rule = "quorum"
	// Unavailable: two control planes down, or more than maxUnavailable nodes. One is back once its kubelet and etcd have started.
	Unavailable Rule = "unavailable"
	// Skew: widening a breach of the skew policy (kube-proxy aside), or booting a Talos that does not support the node's Kubernetes.
	Skew Rule = "skew"
	// Wipe: a reset, but of a control plane's EPHEMERAL and ETCD in `hop restore`; a bootstrap without a snapshot; or a
	// config with another machine type, cluster ID, CA or encryption secret.
	Wipe Rule = "wipe"
	// SecondInstall: two installs without a reboot, which overwrites the way back.
	SecondInstall Rule = "second-install"
	// Unbootable: booting a Talos that cannot load the node's config, or write its files.
	Unbootable Rule = "unbootable"
	// Unlocked: any change by hop while the lock does not name it.
	Unlocked Rule = "unlocked"
	// SplitBrain: bootstrapping a control plane while another that runs has etcd's data.
	SplitBrain Rule = "split-brain"
	// Trespass: any change by `hop check`, or one by hop to what the stand-in for Flux or Argo CD applies.
	Trespass Rule = "trespass"
)

// Objection is one breach of a rule.
type Objection struct {
	Rule    Rule
	Message string
}

func (o Objection) String() string { return fmt.Sprintf("[%s] %s", o.Rule, o.Message) }

// Referee is safe for concurrent use.
type Referee struct {
	mu             sync.Mutex
	maxUnavailable int
	// members has every control plane, and whether its etcd member runs.
	members map[string]bool
	// down has the nodes that the run took down and that are not back.
	down   map[string]bool
	minors map[component]uint64
	// owners has who applies each object that Flux or Argo CD does.
	owners     map[string]string
	objections []Objection
	restoring  bool
}

// New returns a referee for a cluster whose etcd members all run.
func New(controlPlanes []string, maxUnavailable int) *Referee {
	r := &Referee{
		maxUnavailable: maxUnavailable,
		members:        map[string]bool{},
		down:           map[string]bool{},
		minors:         map[component]uint64{},
		owners:         map[string]string{},
	}
	for _, name := range controlPlanes {
		r.members[name] = true
	}
	return r
}

// TakenDown says that the run is taking a node down.
func (r *Referee) TakenDown(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.restoring {
		return
	}
	if r.members[node] {
		r.members[node] = false
		running, quorum := count(r.members), len(r.members)/2+1
		// A lone member cannot keep a quorum, whatever the run does.
		if len(r.members) > 1 && running == quorum-1 {
			r.object(Quorum, "%s was taken down, leaving %d of %d etcd members; quorum needs %d", node, running, len(r.members), quorum)
		}
	}
	if r.down[node] {
		return
	}
	r.down[node] = true
	all := slices.Sorted(maps.Keys(r.down))
	controlPlanes := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !r.isControlPlane(name) })
	switch {
	case r.isControlPlane(node) && len(controlPlanes) > 1:
		r.object(Unavailable, "control planes %s were down together", strings.Join(controlPlanes, ", "))
	case len(all) > r.maxUnavailable:
		r.object(Unavailable, "%s were down together; the limit is %d", strings.Join(all, ", "), r.maxUnavailable)
	}
}

// Back says that a node works again.
func (r *Referee) Back(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.down, node)
}

// Member says whether a control plane's etcd member runs, without blaming the run.
func (r *Referee) Member(node string, running bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[node] = running
}

// Object records a breach that a node saw for itself.
func (r *Referee) Object(rule Rule, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.object(rule, format, args...)
}

// Objections returns the objections so far.
func (r *Referee) Objections() []Objection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.objections)
}

// Dismiss returns the objections so far and forgets them, for a test that provokes one on purpose.
func (r *Referee) Dismiss() []Objection {
	r.mu.Lock()
	defer r.mu.Unlock()
	objections := r.objections
	r.objections = nil
	return objections
}

func (r *Referee) object(rule Rule, format string, args ...any) {
	r.objections = append(r.objections, Objection{rule, fmt.Sprintf(format, args...)})
}

func (r *Referee) isControlPlane(node string) bool {
	_, is := r.members[node]
	return is
}

func count(set map[string]bool) int {
	n := 0
	for _, in := range set {
		if in {
			n++
		}
	}
	return n
}
