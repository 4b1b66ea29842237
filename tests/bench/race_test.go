package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// race is one piece of work, for which each contender gets a new lab.
type race struct {
	start    func(*testing.T) *harness.Harness
	finished func(*testing.T, *harness.Harness)
}

type contender struct {
	name string
	run  func(*testing.T, *harness.Harness) usage
}

// results holds a contender's figures, one of each for a round.
type results struct {
	whole, inside, apiDown []time.Duration
	outages                []int
}

// between gives the contenders their turns, and prints each one's medians and its ratio to the first's.
func (r race) between(t *testing.T, contenders ...contender) {
	all := make([]results, len(contenders))
	for round := range rounds(t) {
		for i, c := range contenders {
			t.Run(fmt.Sprint(c.name, ", round ", round+1), func(t *testing.T) {
				h := r.start(t)
				// This one has the talosctl that was built with the real nodes.
				h.NeedTools(t, "talos")
				probe := h.Probe(t)
				used, seen, own := c.run(t, h), probe(), &all[i]
				r.finished(t, h)
				own.whole, own.inside = append(own.whole, used.whole), append(own.inside, used.inside)
				own.apiDown, own.outages = append(own.apiDown, seen.Down), append(own.outages, seen.Outages)
			})
		}
	}

	for i, own := range all {
		if len(own.whole) > 0 {
			took := median(own.whole).Seconds()
			fmt.Printf("%s, medians of %d: %-26s %6.1f s (%.2f x), %5.1f s in the provider; API down for %.0f s; outages of each server: %d\n",
				t.Name(), len(own.whole), contenders[i].name, took, took/median(all[0].whole).Seconds(), median(own.inside).Seconds(), median(own.apiDown).Seconds(), median(own.outages))
		}
	}
}
