package talos

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// downgradeLag is the seconds that etcd takes to rewrite its data, scaled down.
const downgradeLag = time.Second

// admitEtcd reports whether an etcd minor can open the cluster's data.
func (c *Cluster) admitEtcd(node string, minor uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if minor < c.etcdStorage {
		return false
	}
	c.etcdMinors[node] = minor
	c.followMembers()
	return true
}

// followMembers moves the data up to the oldest member's minor, unless a downgrade holds it. That ends by itself once
// every member is back. It needs the cluster's lock.
func (c *Cluster) followMembers() {
	minors := slices.Collect(maps.Values(c.etcdMinors))
	if slices.Max(minors) == c.etcdDowngrade {
		c.etcdDowngrade = 0
	}
	if c.etcdDowngrade == 0 {
		c.etcdStorage = slices.Min(minors)
	}
}

// EtcdStorage is the minor, of etcd 3, whose format the data is in.
func (c *Cluster) EtcdStorage() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.etcdStorage
}

func (b *boot) validateDowngrade(version string, enable bool) error {
	if _, err := b.member("etcd downgrade"); err != nil {
		return err
	}
	if strings.Count(version, ".") != 1 {
		return status.Error(codes.InvalidArgument, "version should be in MAJOR.MINOR format")
	}
	c, minor := b.cluster, release.Minor(version)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case minor < 5:
		return status.Error(codes.InvalidArgument, "etcd downgrade is only supported to 3.5 and later versions")
	case minor != c.etcdStorage-1:
		return errors.New("failed to query etcd status: etcdserver: invalid downgrade target version")
	case c.etcdDowngrade != 0:
		return errors.New("failed to query etcd status: etcdserver: cluster has a downgrade job in progress")
	case enable:
		c.etcdDowngrade = minor
		c.tasks.Go(c.lowerStorage)
	}
	return nil
}

// lowerStorage waits, as etcd's leader does, until every member answers.
func (c *Cluster) lowerStorage() {
	for sleep(c.ctx, downgradeLag) {
		if !slices.ContainsFunc(c.controlPlanes(), func(n *Node) bool { return !c.Plane.Member(n.Name()).Running() }) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.etcdStorage = cmp.Or(c.etcdDowngrade, c.etcdStorage)
			return
		}
	}
}

func (b *boot) EtcdDowngradeValidate(_ context.Context, request *machine.EtcdDowngradeValidateRequest) (*machine.EtcdDowngradeValidateResponse, error) {
	return &machine.EtcdDowngradeValidateResponse{Messages: []*machine.EtcdDowngradeValidate{{}}}, b.validateDowngrade(request.GetVersion(), false)
}

func (b *boot) EtcdDowngradeEnable(_ context.Context, request *machine.EtcdDowngradeEnableRequest) (*machine.EtcdDowngradeEnableResponse, error) {
	if err := b.validateDowngrade(request.GetVersion(), true); err != nil {
		return nil, err
	}
	b.node.record(journal.Entry{Event: journal.Downgrade, Version: request.GetVersion()})
	return &machine.EtcdDowngradeEnableResponse{Messages: []*machine.EtcdDowngradeEnable{{}}}, nil
}

// EtcdDowngradeCancel succeeds whether or not there is a downgrade.
func (b *boot) EtcdDowngradeCancel(context.Context, *emptypb.Empty) (*machine.EtcdDowngradeCancelResponse, error) {
	if _, err := b.member("etcd downgrade cancel"); err != nil {
		return nil, err
	}
	b.cluster.mu.Lock()
	defer b.cluster.mu.Unlock()
	b.cluster.etcdDowngrade = 0
	b.cluster.followMembers()
	return &machine.EtcdDowngradeCancelResponse{Messages: []*machine.EtcdDowngradeCancel{{}}}, nil
}
