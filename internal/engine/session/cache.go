package session

import (
	"context"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// cacheLasts spans the resources of one preview, and not another provider's slow step between two of them.
const cacheLasts = 5 * time.Second

// Cache is the observation that the resources of one run share, so that a large cluster is read once and not for each
// of them. Only what changes nothing goes by it: Apply looks for itself. The zero value is ready, and nil shares nothing.
type Cache struct {
	mu      sync.Mutex
	cluster *cluster.Cluster
	taken   time.Time
}

// Observe reads the cluster, unless that was done a moment ago.
func (k *Cache) Observe(ctx context.Context, s *Session) (*cluster.Cluster, error) {
	if k == nil {
		return s.Observe(ctx)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.taken) > cacheLasts {
		c, err := s.Observe(ctx)
		if err != nil {
			return nil, err
		}
		k.cluster, k.taken = c, time.Now()
	}
	return k.cluster, nil
}

// Forget drops what was read.
func (k *Cache) Forget() {
	if k != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.cluster, k.taken = nil, time.Time{}
	}
}
