// Package lock keeps two hops off one cluster, with one Lease for all resources and stacks.
//
// The lock must outlive a single node's reboot, when nobody can renew it, and must not outlive a killed run. So no
// clock is compared: a lock is stale only once it was watched going unrenewed while the API answered.
package lock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leasesv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const (
	name              = "hop-lock"
	purposeAnnotation = "hop/purpose"

	renewEvery = time.Second
	// renewTimeout leaves time to move to another API server and renew there before the lock looks stale.
	renewTimeout = 4 * time.Second
	// renewalDue is the longest that a live run takes to renew the lock while the API answers.
	renewalDue  = renewEvery + renewTimeout
	staleAfter  = 10 * time.Second
	takeTimeout = 2 * time.Minute
	// urgentTimeout is enough to give up a dead connection, and ask through a new one.
	urgentTimeout = 6 * time.Second
)

// ErrLost means that another run took the lock, or that someone removed it.
var ErrLost = errors.New("this run no longer holds the cluster's lock")

// Lock is a held lock, which renews itself until it is released.
type Lock struct {
	// TakenFrom names the dead run that had left the lock behind, or is empty.
	TakenFrom string

	leases leasesv1.LeaseInterface
	holder string
	// renewed is when the last renewal was sent, by the wall clock, which also counts a laptop's sleep.
	renewed atomic.Int64
	lost    context.Context
	lose    context.CancelCauseFunc

	live  atomic.Pointer[func() cluster.Live]
	pause atomic.Pointer[string]

	stop    context.CancelFunc
	renewer sync.WaitGroup
}

func locked(level guard.Level, lease *coordinationv1.Lease) guard.Finding {
	return guard.Finding{
		Guard: guard.Locked, Level: level,
		Seen: fmt.Sprintf("%s holds the cluster's lock, for %s. Only one hop may run at a time.",
			ptr.Deref(lease.Spec.HolderIdentity, "Another run"), lease.Annotations[purposeAnnotation]),
		Next: "Let it finish. `hop status` shows how far it is.",
	}
}

// Take gets the lock, or fails with a `locked` finding as soon as it sees another run renew it.
func Take(ctx context.Context, k *kube.Client, run, purpose string, awaiting func(string)) (*Lock, error) {
	l := &Lock{leases: k.Core.CoordinationV1().Leases(kube.Namespace), holder: identity(run)}
	l.lost, l.lose = context.WithCancelCause(context.Background())
	var watch leaseWatch
	err := wait.For(ctx, takeTimeout, awaiting, func(ctx context.Context) error {
		err := l.try(ctx, purpose, &watch)
		switch {
		case kube.Transient(err):
			watch.since = time.Time{}
		case err != nil && !errors.Is(err, errWatching) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
			return wait.Final(err)
		}
		return err
	})
	if err != nil {
		// A write that was cut short may still have gone through.
		l.remove(ctx)
		return nil, err
	}

	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.renewer.Go(func() { l.keepRenewing(ctx) })
	return l, nil
}

// Sweep removes the lock of a run that was killed at its very end, and so left no hop to take it over.
// A live run's lock stays.
func Sweep(ctx context.Context, k *kube.Client, run string) error {
	if _, err := k.Core.CoordinationV1().Leases(kube.Namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the lock: %w", err)
	}
	l, err := Take(ctx, k, run, "removing a stale lock", nil)
	if errors.As(err, new(guard.Finding)) {
		return nil
	} else if err != nil {
		return err
	}
	l.Release(ctx)
	return nil
}

// leaseWatch is how long one state of another run's lease has been watched.
type leaseWatch struct {
	version string
	since   time.Time
}

var errWatching = errors.New("another run's lock, to see whether that run is alive")

func (l *Lock) try(ctx context.Context, purpose string, watch *leaseWatch) error {
	now := metav1.NowMicro()
	ours := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: kube.Labels(), Annotations: map[string]string{purposeAnnotation: purpose}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &l.holder, AcquireTime: &now, RenewTime: &now, LeaseDurationSeconds: ptr.To(int32(staleAfter.Seconds())),
		},
	}
	found, err := l.leases.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = l.leases.Create(ctx, ours, metav1.CreateOptions{})
		return err
	case err != nil:
		return err
	case l.holds(found):
		return nil
	case watch.version != "" && watch.version != found.ResourceVersion:
		return locked(guard.Refuse, found)
	case watch.since.IsZero():
		*watch = leaseWatch{found.ResourceVersion, time.Now()}
	}
	if time.Since(watch.since) < staleAfter {
		return errWatching
	}
	ours.ResourceVersion, l.TakenFrom = found.ResourceVersion, ptr.Deref(found.Spec.HolderIdentity, "an earlier run")
	_, err = l.leases.Update(ctx, ours, metav1.UpdateOptions{})
	return err
}

func (l *Lock) holds(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == l.holder
}

// Release gives the lock up, and PauseAskedBy is final afterwards.
// If the API is unreachable, the lock stays, and the next run finds it stale.
func (l *Lock) Release(ctx context.Context) {
	l.stop()
	l.renewer.Wait()
	l.remove(ctx)
}

func (l *Lock) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), staleAfter)
	defer cancel()
	_ = kube.Retry(ctx, func(ctx context.Context) error {
		lease, err := l.leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !l.holds(lease) {
			return err
		}
		l.syncAnnotations(lease)
		return l.leases.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
	})
}

// identity tells a person whose run this is, and tells two runs of one person apart.
func identity(run string) string {
	return fmt.Sprintf("%s (process %d, run %s)", Person(), os.Getpid(), run)
}

// Person is the user and the machine.
func Person() string {
	who := "someone"
	if current, err := user.Current(); err == nil {
		who = current.Username
	}
	host, _ := os.Hostname()
	return who + "@" + host
}
