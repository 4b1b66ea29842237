package fake

import (
	"context"
	"encoding/json"
	"path"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

type coordination struct {
	typedcoordinationv1.CoordinationV1Interface
	*Run
}

func (a api) CoordinationV1() typedcoordinationv1.CoordinationV1Interface {
	return coordination{Run: a.Run}
}

type leases struct {
	typedcoordinationv1.LeaseInterface
	*Run
}

func (c coordination) Leases(namespace string) typedcoordinationv1.LeaseInterface {
	if namespace == corev1.NamespaceNodeLease {
		return heartbeats{Run: c.Run}
	}
	return leases{Run: c.Run}
}

// heartbeats are the kubelets' leases, which are always fresh.
type heartbeats leases

func (h heartbeats) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return read(ctx, h.Run, func(c *Cluster) (*coordinationv1.Lease, error) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(c.stored.revision + 2)}}, nil
	})
}

func (l leases) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return read(ctx, l.Run, func(c *Cluster) (*coordinationv1.Lease, error) {
		if c.stored.lease == nil {
			return nil, errNotFound
		}
		return c.stored.lease.DeepCopy(), nil
	})
}

func (l leases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return nil, l.take(ctx, lease)
}

func (l leases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	renewed, err := read(ctx, l.Run, func(c *Cluster) (bool, error) {
		if c.stored.holder() != *lease.Spec.HolderIdentity || c.stored.lease.ResourceVersion != lease.ResourceVersion {
			return false, nil
		}
		c.stored.storeLease(lease)
		return true, nil
	})
	if renewed || err != nil {
		return nil, err
	}
	return nil, l.take(ctx, lease)
}

func (l leases) take(ctx context.Context, lease *coordinationv1.Lease) error {
	return l.writeUnfenced(ctx, func(e *Event) (func() error, error) {
		stored := &l.cluster.stored
		if e.Kind = Lock; ptr.Deref(stored.lease, coordinationv1.Lease{}).ResourceVersion != lease.ResourceVersion {
			return nil, errConflict
		}
		return func() error {
			stored.storeLease(lease)
			return nil
		}, nil
	})
}

// Patch knows only the one that asks for a pause.
func (l leases) Patch(ctx context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*coordinationv1.Lease, error) {
	var operations [2]struct{ Path, Value string }
	if err := json.Unmarshal(patch, &operations); err != nil {
		return nil, err
	}
	return read(ctx, l.Run, func(c *Cluster) (*coordinationv1.Lease, error) {
		if c.stored.holder() != operations[0].Value {
			return nil, errNotFound
		}
		c.stored.lease.Annotations[strings.Replace(path.Base(operations[1].Path), "~1", "/", 1)] = operations[1].Value
		c.stored.storeLease(c.stored.lease)
		return nil, nil
	})
}

// Delete has its event come first, so that a pause can arrive between the run's last read and the deletion.
func (l leases) Delete(ctx context.Context, _ string, options metav1.DeleteOptions) error {
	err := l.writeUnfenced(ctx, func(e *Event) (func() error, error) {
		e.Kind = Unlock
		return failsIf(false, ""), nil
	})
	if err != nil {
		return err
	}
	_, err = read(ctx, l.Run, func(c *Cluster) (struct{}, error) {
		if c.stored.lease == nil || c.stored.lease.ResourceVersion != *options.Preconditions.ResourceVersion {
			return struct{}{}, errConflict
		}
		c.stored.lease = nil
		return struct{}{}, nil
	})
	return err
}
