package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec"
)

// Follow gives the guard for a cluster that follows another, or nil if it follows none. It reads the other one on first use.
func Follow(follows *spec.Follows, dir, ownID string) func(context.Context, cluster.Component, version.Version) []guard.Finding {
	if follows == nil {
		return nil
	}
	var (
		once   sync.Once
		leader guard.Leader
		err    error
	)
	return func(ctx context.Context, component cluster.Component, v version.Version) []guard.Finding {
		if once.Do(func() { leader, err = ReadLeader(ctx, *follows, dir, ownID) }); err != nil {
			return guard.LeaderUnread(err)
		}
		return guard.Followed(leader, component, v, time.Now())
	}
}

// ReadLeader reads the cluster that another follows. It changes nothing there, and needs only credentials that may read.
func ReadLeader(ctx context.Context, follows spec.Follows, dir, ownID string) (guard.Leader, error) {
	p, err := Open(ctx, Ref{userfile.In(dir, follows.Project), follows.Stack}, "")
	if err != nil {
		return guard.Leader{}, err
	} else if !p.About().Stateless && follows.Stack == "" {
		return guard.Leader{}, fmt.Errorf("%s is a Pulumi project, so follows.stack must name one of its stacks", p.About().Dir)
	}
	leader, err := readLeader(ctx, p, ownID)
	// Two clusters often have one name, and two projects never do.
	leader.Name, leader.For = cmp.Or(follows.Stack, filepath.Base(follows.Project)), follows.Wait()
	if strings.HasPrefix(leader.Name, "hop.y") {
		leader.Name = filepath.Base(p.About().Dir)
	}
	return leader, secret.NewMask(p.Secrets()).Error(err)
}

func readLeader(ctx context.Context, p Project, ownID string) (leader guard.Leader, err error) {
	settings, err := p.Settings()
	if err != nil {
		return leader, err
	}
	conn, err := settings.Connect(ctx, session.ToRead)
	if err != nil {
		return leader, err
	}
	defer conn.Close()
	if conn.ClusterID == ownID {
		return leader, errors.New("its credentials reach this very cluster")
	}
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return leader, err
	}
	leader.Runs = compat.Detect(conn.Catalog, c, workloads)
	maps.DeleteFunc(leader.Runs, func(name cluster.Component, v version.Version) bool {
		return v.IsZero() || conn.Catalog.Components[name].ChartNumberedApart
	})
	earlier, err := conn.Kube.History(ctx)
	leader.History = earlier.With(c.Progress)
	return leader, err
}
