package drain

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// renewal is a little more than the period at which a leader renews its Lease by default.
	renewal = 3 * time.Second
	// startUp is how long a new leader takes to start its controllers.
	startUp = 3 * time.Second
	// abandoned is the age of a Lease that stems from before leader election was turned off.
	abandoned = time.Hour
)

// election follows the controller managers' Lease. One that has restarted is ready at once, and does nothing until the old
// Lease has expired. Meanwhile an evicted pod would stay in its Service, and get requests after its end.
type election struct {
	first *metav1.MicroTime
	since time.Time
	over  bool
}

// await fails while no controller manager is at work. It gives up on a Lease that it cannot read.
func (e *election) await(ctx context.Context, k *kube.Client) error {
	if e.over {
		return nil
	}
	lease, err := k.Core.CoordinationV1().Leases(kube.Namespace).Get(ctx, string(cluster.ControllerManager), metav1.GetOptions{})
	if kube.Transient(err) {
		return err
	}
	if e.over = err != nil || e.decided(lease.Spec, time.Now()); !e.over {
		return errors.New("a controller manager to become the leader")
	}
	return nil
}

func (e *election) decided(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if lease.RenewTime == nil || now.Sub(lease.RenewTime.Time) > abandoned {
		return true
	}
	if e.first == nil {
		e.first, e.since = lease.RenewTime, now
	}
	// This machine's clock may be off, so a renewal that hop has seen happen counts too.
	renewed := now.Sub(lease.RenewTime.Time).Abs() < renewal || !lease.RenewTime.Equal(e.first)
	started := lease.AcquireTime == nil || lease.RenewTime.Sub(lease.AcquireTime.Time) >= startUp
	// Any candidate would have taken the Lease by then.
	expired := now.Sub(e.since) > 2*time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second
	return renewed && started || expired
}
