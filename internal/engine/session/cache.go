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
	mu    sync.Mutex
	seen  Observation
	taken time.Time
}

// Observe reads the cluster, unless that was done a moment ago. Each caller gets an Observation to fill in.
func (k *Cache) Observe(ctx context.Context, s *Session) (*Observation, error) {
	if k == nil {
		k = &Cache{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.taken) > cacheLasts {
		c, err := s.Observe(ctx)
		if err != nil {
			return nil, err
		}
		k.seen, k.taken = Observation{Cluster: c, workloads: &sharedWorkloads{}}, time.Now()
	}
	seen := k.seen
	seen.Session = s
	return &seen, nil
}

// Forget drops what was read.
func (k *Cache) Forget() {
	if k != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.seen, k.taken = Observation{}, time.Time{}
	}
}

// sharedWorkloads are read by the first plan that needs them.
type sharedWorkloads struct {
	mu   sync.Mutex
	read *cluster.Workloads
}

func (w *sharedWorkloads) get(ctx context.Context, s *Session) (_ *cluster.Workloads, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.read == nil {
		w.read, err = s.readWorkloads(ctx)
	}
	return w.read, err
}
