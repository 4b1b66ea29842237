package upgrade

import (
	"context"
	"sync"
	"time"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

// glanceLasts spans the resources of one preview, and not another provider's slow step between two of them.
const glanceLasts = 5 * time.Second

// Glance is the observation that the resources of one run share, so that a large cluster is read once and not for each
// of them. Only what changes nothing goes by it: Apply looks for itself. The zero value is ready, and nil shares nothing.
type Glance struct {
	mu      sync.Mutex
	cluster *cluster.Cluster
	taken   time.Time
}

func (g *Glance) at(ctx context.Context, s *Session) (*cluster.Cluster, error) {
	if g == nil {
		return s.Observe(ctx)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.taken) > glanceLasts {
		c, err := s.Observe(ctx)
		if err != nil {
			return nil, err
		}
		g.cluster, g.taken = c, time.Now()
	}
	return g.cluster, nil
}

func (g *Glance) forget() {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.cluster, g.taken = nil, time.Time{}
	}
}
