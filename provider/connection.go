package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// connection is the one session of a provider process. It is opened on first use, since a destroy needs none.
type connection struct {
	settings spec.Settings
	// secrets are the settings that the operator has marked as secret.
	secrets []string
	cache   session.Cache
	// stackLog names no resource.
	stackLog p.Logger
	// told holds the leftovers that a resource has mentioned.
	told sync.Map

	mu     sync.Mutex
	runner *runner.Runner
	// failure is kept, so that a stack of ten resources waits for a dead cluster once.
	failure *unreachable
}

func (c *connection) configure(ctx context.Context, req p.ConfigureRequest) error {
	c.stackLog = p.GetLogger(context.WithoutCancel(ctx))
	s, err := shape.Decode[spec.Config](shape.FromJSON[spec.Config](req.Args))
	c.secrets = shape.Leaves(req.Args, shape.SecretPaths[spec.Config](req.Args))
	c.settings = s.Settings(userfile.ProjectDir())
	c.settings.Awaiting = c.stackLog.InfoStatus
	return err
}

// open gives the runner. Its error is an *unreachable, unless the call was cancelled.
func (c *connection) open(ctx context.Context) (*runner.Runner, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runner == nil && c.failure == nil {
		switch s, err := c.settings.Connect(ctx, session.ToChange); {
		case err == nil:
			c.runner = c.settings.NewRunner(s, Version)
			// The distribution's name is that of a component only for Talos.
			if warning := s.Catalog.Stale(time.Now(), cluster.Kubernetes, cluster.Component(strings.ToLower(s.Machines.Name()))); warning != "" {
				p.GetLogger(ctx).Warning(warning)
			}
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		default:
			c.failure = &unreachable{cause: err}
		}
	}
	if c.failure != nil {
		return nil, c.failure
	}
	return c.runner, nil
}

// status is Runner.Status. It notes a cluster that has become unreachable since the session was opened.
func (c *connection) status(ctx context.Context, request runner.Request) (runner.Outcome, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return runner.Outcome{}, err
	}
	outcome, err := conn.Status(ctx, request)
	if errors.Is(err, session.ErrUnreachable) && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failure = &unreachable{cause: err}
		return outcome, c.failure
	}
	return outcome, err
}

// tellLeftovers warns of each once, whichever resource sees it first. One with a hop ahead deals with them itself.
func (c *connection) tellLeftovers(to log, outcome runner.Outcome) {
	if len(outcome.Pending) > 0 || outcome.Touched {
		return
	}
	for _, note := range outcome.Leftovers {
		if _, told := c.told.LoadOrStore(note, true); !told {
			to.Warn(report.Printable(note))
		}
	}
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
func (c *connection) openFor(ctx context.Context, resource string) (*runner.Runner, error) {
	conn, err := c.open(ctx)
	if other, told := toldAlready(err, resource); told {
		return nil, fmt.Errorf("hop has no connection to the cluster, so state stays as it is; the message for %q says why", other)
	}
	return conn, secret.NewMask(c.secrets).Error(err)
}

func isWrongCluster(err error) bool {
	finding, ok := errors.AsType[guard.Finding](err)
	return ok && finding.Guard == guard.WrongCluster
}
