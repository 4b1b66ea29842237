package restore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

// method is how a control plane's etcd is emptied.
type method int

const (
	moveAside method = iota
	wipeEtcd
	wipeEphemeral
	// byHand is for a container whose folder hop cannot move.
	byHand
)

// kubeletGrace is how long a node that has just been started may take to start its kubelet.
const kubeletGrace = time.Minute

// emptying is what it takes to empty one control plane's etcd.
type emptying struct {
	method method
	// named says that the operator has asked for the wipe.
	named       bool
	kubeletRuns bool
	// image is the one that moves the folder.
	image string
	etcd  talos.EtcdService
	// lastCopies are the volumes that a wipe would destroy, and unlisted says why there may be more.
	lastCopies []string
	unlisted   error
}

func (r *rollout) chooseMethods(ctx context.Context, api API) error {
	err := session.Each(ctx, r.controlPlanes, func(ctx context.Context, t *target) error {
		t.named = slices.ContainsFunc(r.Wipe, t.Is)
		return t.chooseMethod(ctx, api, r.Log)
	})
	if err == nil && slices.ContainsFunc(r.controlPlanes, func(t *target) bool { return t.method == wipeEphemeral }) {
		r.findLastCopies(ctx, api)
	}
	return err
}

// chooseMethod takes the one that destroys least.
func (t *target) chooseMethod(ctx context.Context, api API, log report.Log) error {
	if has, err := api.HasEtcdPartition(ctx, t.Address); err != nil {
		return fmt.Errorf("asking %s about its partitions: %w", t.Name, err)
	} else if has {
		t.method = wipeEtcd
		return nil
	}
	if t.method = wipeEphemeral; t.Talos.InContainer() {
		t.method = byHand
	}
	if t.named {
		return nil
	}
	err := wait.For(ctx, kubeletGrace, func(why string) { log.Status(t.Name + ": " + why) }, func(ctx context.Context) (err error) {
		t.kubeletRuns, err = api.KubeletRuns(ctx, t.Address)
		return err
	})
	if ctx.Err() != nil {
		return err
	}
	t.etcd, err = api.EtcdService(ctx, t.Address)
	// What stopped its kubelet may be the very config, or Talos, that the restore takes back.
	mayRun := !t.Talos.InContainer() && (t.reinstalls() || len(t.changes) > 0)
	if empty := err == nil && !t.etcd.HasData; t.kubeletRuns || mayRun || empty {
		t.method = moveAside
	}
	return nil
}

// findLastCopies counts no copy on a node that it cannot list.
func (r *rollout) findLastCopies(ctx context.Context, api API) {
	var (
		mu    sync.Mutex
		kept  []cluster.LocalVolume
		found = map[*target][]cluster.LocalVolume{}
	)
	_ = session.Each(ctx, r.all(), func(ctx context.Context, t *target) error {
		volumes, err := api.Volumes(ctx, t.Address)
		mu.Lock()
		defer mu.Unlock()
		found[t], t.unlisted = volumes, err
		for _, volume := range volumes {
			if volume.OwnDisk || t.method != wipeEphemeral {
				kept = append(kept, volume)
			}
		}
		return nil
	})
	for _, t := range r.controlPlanes {
		t.lastCopies = talosguard.LastCopies(found[t], kept)
	}
}
