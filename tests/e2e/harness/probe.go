package harness

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
)

// Availability is what a probe has seen of the API servers.
type Availability struct {
	Rounds int
	// Fewest is the lowest number that were ready at once, and Down for how long that was none.
	Fewest int
	Down   time.Duration
	// Outages is the most times that any one of them stopped being ready.
	Outages int
}

// Probe asks every API server several times a second, until the test ends. seen says how they have done so far.
func (h *Harness) Probe(t testing.TB) (seen func() Availability) {
	t.Helper()
	members, err := h.Members(t.Context())
	require.NoError(t, err)
	servers := slices.DeleteFunc(members, func(m lab.Member) bool { return !m.ControlPlane })
	var (
		ctx    = t.Context()
		prober sync.WaitGroup
		mu     sync.Mutex
		sum    = Availability{Fewest: len(servers)}
	)
	prober.Go(func() {
		outages, before, last := make([]int, len(servers)), make([]error, len(servers)), time.Now()
		for ; ; time.Sleep(250 * time.Millisecond) {
			now, ready := h.askAll(ctx, servers), 0
			if ctx.Err() != nil {
				return
			}
			for i, err := range now {
				if err == nil {
					ready++
				} else if before[i] == nil {
					outages[i]++
				}
			}
			mu.Lock()
			sum.Rounds, sum.Fewest, sum.Outages = sum.Rounds+1, min(sum.Fewest, ready), slices.Max(outages)
			if ready == 0 {
				sum.Down += time.Since(last)
			}
			mu.Unlock()
			before, last = now, time.Now()
		}
	})
	t.Cleanup(prober.Wait)
	return func() Availability {
		mu.Lock()
		defer mu.Unlock()
		return sum
	}
}

func (h *Harness) askAll(ctx context.Context, servers []lab.Member) []error {
	answers := make([]error, len(servers))
	var round sync.WaitGroup
	for i, server := range servers {
		round.Go(func() { answers[i] = h.AskAPIServer(ctx, server) })
	}
	round.Wait()
	return answers
}
