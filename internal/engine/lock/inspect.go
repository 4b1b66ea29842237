package lock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// The Lease also carries what a run is doing, with each renewal, and an operator's wish that it pause. Both end with it.
const (
	liveAnnotation  = "hop/live"
	pauseAnnotation = "hop/pause"
)

// Holder is the run that the lock names.
type Holder struct {
	Who, Purpose string
	// Alive is true once it has been seen to renew the lock.
	Alive      bool
	PauseAsked bool
	Live       cluster.Live

	lease *coordinationv1.Lease
}

// Inspect is nil when the lock is free. It watches one that is not for a renewal, and changes nothing.
func Inspect(ctx context.Context, k *kube.Client) (holder *Holder, err error) {
	var (
		first *metav1.MicroTime
		since time.Time
	)
	err = wait.For(ctx, 3*renewalDue, nil, func(ctx context.Context) error {
		lease, err := k.Core.CoordinationV1().Leases(kube.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			holder = nil
			return nil
		} else if kube.Denied(err) {
			return wait.Final(err)
		} else if err != nil {
			// Nobody can renew the lock while the API is unreachable.
			since = time.Time{}
			return err
		}
		holder = &Holder{
			Who: ptr.Deref(lease.Spec.HolderIdentity, "Another run"), Purpose: lease.Annotations[purposeAnnotation],
			PauseAsked: lease.Annotations[pauseAnnotation] != "", lease: lease,
		}
		_ = json.Unmarshal([]byte(lease.Annotations[liveAnnotation]), &holder.Live) // Only a hop has it.
		first, since = cmp.Or(first, lease.Spec.RenewTime), cmp.Or(since, time.Now())
		if holder.Alive = !first.Equal(lease.Spec.RenewTime); holder.Alive || time.Since(since) >= renewalDue {
			return nil
		}
		return errWatching
	})
	if err != nil {
		return nil, fmt.Errorf("reading the lock: %w", err)
	}
	return holder, nil
}

// Finding is the lock as a preview tells of it.
func (h *Holder) Finding() guard.Finding {
	if h.Alive {
		return locked(guard.Warn, h.lease)
	}
	return guard.Finding{
		Guard: guard.Locked, Level: guard.Warn,
		Seen: fmt.Sprintf("%s took the cluster's lock, for %s, and no longer renews it.", h.Who, h.Purpose),
		Next: fmt.Sprintf("That run is dead or suspended. An update takes the lock over after %s.", staleAfter),
	}
}

// AskPause asks the hop that runs now, and no later one, to pause. It returns whose run that is.
func AskPause(ctx context.Context, k *kube.Client) (*Holder, error) {
	holder, err := Inspect(ctx, k)
	switch {
	case err != nil:
		return nil, err
	case holder == nil || !holder.Alive:
		return nil, errors.New("no hop is running; `hop status` says how the last one ended")
	case holder.Live.Component == "":
		return nil, fmt.Errorf("what runs is %s, which cannot be paused", holder.Purpose)
	}
	patch, err := json.Marshal([]struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}{{"test", "/spec/holderIdentity", holder.Who}, {"add", "/metadata/annotations/" + strings.Replace(pauseAnnotation, "/", "~1", 1), Person()}})
	if err != nil {
		return nil, err
	}
	_, err = k.Core.CoordinationV1().Leases(kube.Namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil, errors.New("that run has just ended")
	}
	return holder, err
}

// Show has each renewal say what the run is doing.
func (l *Lock) Show(live func() cluster.Live) { l.live.Store(&live) }

// PauseAskedBy names who has asked the run to pause, as the lock was last read, or is empty.
func (l *Lock) PauseAskedBy() string { return ptr.Deref(l.pause.Load(), "") }

// syncAnnotations reads a pause request, and writes the live status.
func (l *Lock) syncAnnotations(lease *coordinationv1.Lease) {
	if asker := lease.Annotations[pauseAnnotation]; asker != "" {
		l.pause.Store(&asker)
	}
	if live := l.live.Load(); live != nil {
		text, _ := json.Marshal((*live)()) // It is plain data.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, liveAnnotation, string(text))
	}
}
