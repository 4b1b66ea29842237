package soak_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
)

// tap names the changes of one run, and holds one of them: the change has been made, but hop has not heard so.
type tap struct {
	target string
	// reached gets the place of the target.
	reached chan place
	// release lets the held change be answered, and ends the tap.
	release func()

	mu     sync.Mutex
	ended  bool
	points []string
	counts map[string]int
	last   place
}

// place is the node that hop last changed, and the control plane through which it last wrote to Kubernetes.
type place struct {
	node, front string
	// rebooting is true when the change is that node's reboot, which nobody can call off any more.
	rebooting bool
	// answer lets the held change be answered before the mishap is over.
	answer func()
}

func newTap(l *lab.Lab, target string) *tap {
	tp := &tap{target: target, reached: make(chan place, 1), counts: map[string]int{}, last: place{node: "cp-1", front: "cp-1"}}
	var hold *journal.Hold
	var remove func()
	released := make(chan struct{})
	tp.release = sync.OnceFunc(func() {
		tp.mu.Lock()
		tp.ended = true
		tp.mu.Unlock()
		remove()
		hold.Release()
		close(released)
	})
	hold = l.Journal.Hold(func(e journal.Entry) bool {
		// Entries with a user are writes to Kubernetes.
		return e.User == "" && tp.hits("Talos "+string(e.Event), place{node: e.Node, rebooting: e.Event == journal.Reboot})
	})
	remove = l.Plane.Intercept(func(w plane.Write, next func() int) {
		status := next()
		renewal := w.Method == http.MethodPut && strings.Contains(w.Path, "/leases/")
		// Nothing depends on an Event.
		if status/100 == 2 && !renewal && !strings.HasSuffix(w.Path, "/events") && tp.hits(describe(w), place{front: w.Front}) {
			<-released
		}
	})
	return tp
}

// hits counts a change, and reports whether it is the target.
func (tp *tap) hits(change string, at place) bool {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	if tp.ended {
		return false
	}
	tp.counts[change]++
	point := fmt.Sprint(change, " ", tp.counts[change])
	tp.points = append(tp.points, point)
	tp.last = place{cmp.Or(at.node, tp.last.node), cmp.Or(at.front, tp.last.front), at.rebooting, tp.release}
	if point == tp.target {
		tp.reached <- tp.last
	}
	return point == tp.target
}

var (
	apiPrefix = regexp.MustCompile(`^/(api|apis/[^/]+)/[^/]+/(namespaces/[^/]+/)?`)
	// varying are the names that differ from one hop to the next.
	varying = regexp.MustCompile(`^(nodes|pods|replicasets)/[^/]+|\.v\d+$`)
)

func describe(w plane.Write) string {
	object := varying.ReplaceAllString(apiPrefix.ReplaceAllString(w.Path, ""), "$1")
	return w.Method + " " + strings.ReplaceAll(object, "/", " ")
}
