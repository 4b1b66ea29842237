package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
)

// While gives a context that ends, with ErrLost, as soon as the lock is seen to be lost.
func (l *Lock) While(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.lost, func() { cancel(l.Lost()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Lost is nil until the lock is seen to be lost.
func (l *Lock) Lost() error { return context.Cause(l.lost) }

// Check asks once whether the lock is still this run's.
func (l *Lock) Check(ctx context.Context) error {
	// One that looks stale could be taken over at any moment, so only a renewal proves it.
	return l.ask(ctx, l.age() > staleAfter/2)
}

// Confirm is Check, and waits for an API that is briefly unreachable. An urgent call goes ahead unless the lock is known lost.
func (l *Lock) Confirm(ctx context.Context) error {
	if !urgent.Is(ctx) {
		err := kube.Retry(ctx, l.Check)
		if err != nil && !errors.Is(err, ErrLost) && ctx.Err() == nil {
			return fmt.Errorf("cannot confirm the cluster's lock: %w", err)
		}
		return err
	}
	_ = wait.For(ctx, urgentTimeout, nil, func(ctx context.Context) error { // Only a loss counts.
		if err := l.Check(ctx); l.age() > staleAfter {
			return err
		}
		return nil
	})
	return l.Lost()
}

func (l *Lock) age() time.Duration { return time.Since(time.Unix(0, l.renewed.Load())) }

func (l *Lock) keepRenewing(ctx context.Context) {
	for l.Lost() == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewEvery):
		}
		_ = l.ask(ctx, true) // The next round tries again.
	}
}

func (l *Lock) ask(ctx context.Context, renew bool) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if l.Lost() != nil {
			return wait.Final(l.Lost())
		}
		sent := metav1.NowMicro()
		lease, err := l.leases.Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			l.lose(fmt.Errorf("%w: Lease %s/%s was deleted", ErrLost, kube.Namespace, name))
		case err != nil:
			return err
		case !l.holds(lease):
			l.lose(fmt.Errorf("%w: %s took it over", ErrLost, ptr.Deref(lease.Spec.HolderIdentity, "another run")))
		case !renew:
			l.syncAnnotations(lease)
		default:
			l.syncAnnotations(lease)
			lease.Spec.RenewTime = &sent
			if _, err := l.leases.Update(ctx, lease, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
				l.lose(fmt.Errorf("%w: Lease %s/%s was deleted", ErrLost, kube.Namespace, name))
			} else if err != nil {
				return err
			}
			l.renewed.Store(sent.UnixNano())
		}
		return wait.Final(l.Lost())
	})
}
