// Package rig is what real nodes of any kind run on: a bridge that leads nowhere, a load balancer for the API servers,
// a registry, and containers. All of it lives in a sandbox, which keeps it from the host.
package rig

import (
	"errors"
	"net/http"
	"slices"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
	"github.com/hop-cluster/hop/tests/lab/rig/sandbox"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Rig is the surroundings of one scenario's nodes. A sandbox has room for one at a time.
type Rig struct {
	// Files is what the nodes can fetch from Mirror.
	Files *http.ServeMux

	store         *parts.Store
	controlPlanes []scenario.Machine
	cleanups      []func() error
}

// Start makes the network and starts its servers. The registry keeps its layers in the store.
func Start(s *scenario.Scenario, store *parts.Store) (*Rig, error) {
	if !sandbox.Inside() {
		return nil, errors.New("real nodes run only under `hop-lab run` and `make real`, which keep them from the host")
	}
	r := &Rig{Files: http.NewServeMux(), store: store, controlPlanes: s.Machines()[:s.ControlPlanes]}
	for _, start := range []func() error{r.startBridge, r.startEndpoint, r.startMirror} {
		if err := start(); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

// OnClose adds a step to Close, which takes the last one first.
func (r *Rig) OnClose(cleanup func() error) { r.cleanups = append(r.cleanups, cleanup) }

// Close ends the nodes and removes the network.
func (r *Rig) Close() error {
	var errs []error
	for _, cleanup := range slices.Backward(r.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}
