package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/shape"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// connection is the one session of a provider process. It is opened on first use, since a destroy needs none.
type connection struct {
	settings upgrade.Settings
	glance   upgrade.Glance

	mu      sync.Mutex
	session *upgrade.Session
	// failure is kept, so that a stack of ten resources waits for a dead cluster once.
	failure *unreachable
}

func (c *connection) configure(_ context.Context, req p.ConfigureRequest) error {
	s, err := shape.Decode[Settings](shape.FromJSON[Settings](req.Args))
	c.settings = upgrade.Settings{
		Talosconfig: string(s.Talosconfig), TalosContext: s.TalosContext,
		Kubeconfig: string(s.Kubeconfig), KubeContext: s.KubeContext,
		ClusterID: s.ClusterID, BackupDir: s.BackupDir, BackupRecipients: s.BackupRecipients, CatalogFile: s.CatalogFile,
	}
	return err
}

// open gives the session. Its error is an *unreachable, unless the call was cancelled.
func (c *connection) open(ctx context.Context) (*upgrade.Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil && c.failure == nil {
		session, err := upgrade.Connect(ctx, c.settings)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			c.failure = &unreachable{cause: err}
		}
		c.session = session
	}
	if c.failure != nil {
		return nil, c.failure
	}
	return c.session, nil
}

// status is Session.Status. It notes a cluster that has gone away since the session was opened.
func (c *connection) status(ctx context.Context, request upgrade.Request) (upgrade.Outcome, error) {
	session, err := c.open(ctx)
	if err != nil {
		return upgrade.Outcome{}, err
	}
	outcome, err := session.Status(ctx, request)
	if errors.Is(err, upgrade.ErrUnreachable) && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failure = &unreachable{cause: err}
		return outcome, c.failure
	}
	return outcome, err
}

// unreachable is a failure to connect. It is spelt out for one resource only.
type unreachable struct {
	cause  error
	toldTo atomic.Pointer[string]
}

func (u *unreachable) Error() string { return u.cause.Error() }

func (u *unreachable) Unwrap() error { return u.cause }

// toldAlready names the resource whose message explained this error. If none has, it is now this one's turn.
func toldAlready(err error, resource string) (string, bool) {
	u, ok := errors.AsType[*unreachable](err)
	if !ok || u.toldTo.CompareAndSwap(nil, &resource) {
		return "", false
	}
	return *u.toldTo.Load(), true
}

// openFor is open for a step that fails without the cluster.
func (c *connection) openFor(ctx context.Context, resource string) (*upgrade.Session, error) {
	session, err := c.open(ctx)
	if other, told := toldAlready(err, resource); told {
		return nil, fmt.Errorf("hop has no connection to the cluster, so state stays as it is; the message for %q says why", other)
	}
	return session, err
}

func isWrongCluster(err error) bool {
	finding, ok := errors.AsType[guard.Finding](err)
	return ok && finding.Guard == guard.WrongCluster
}
