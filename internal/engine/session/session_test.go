package session_test

import (
	"context"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestConnect(t *testing.T) {
	l := labtest.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2, controlPlanes: 3, endpoint: cp-1}")
	other := labtest.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2}")
	issued := func(lifetime time.Duration, r role.Role) string {
		path, err := l.IssueTalosconfig(lifetime, r)
		require.NoError(t, err)
		return path
	}
	for want, settings := range map[string]spec.Settings{
		`\[credentials\] .* expired at`:                          {Talosconfig: issued(-time.Minute, role.Admin)},
		`\[credentials\] .* \[os:operator\]`:                     {Talosconfig: issued(time.Hour, role.Operator)},
		`\[wrong-cluster\] .* do not all belong to one`:          {Talosconfig: l.Talosconfig, Settings: session.Settings{Kubeconfig: other.Kubeconfig}},
		`\[wrong-cluster\] .* hop:clusterId allows only`:         {Talosconfig: l.Talosconfig, Settings: session.Settings{ClusterID: "another"}},
		`hop:kubeContext is set without hop:kubeconfig`:          {Talosconfig: l.Talosconfig, Settings: session.Settings{KubeContext: "home"}},
		`is broken: unknown context "home"; the choices are lab`: {Talosconfig: l.Talosconfig, TalosContext: "home"},
	} {
		_, err := settings.Connect(t.Context(), session.ToChange)
		require.Error(t, err, want)
		require.Regexp(t, want, err.Error())
	}

	t.Run("a record in format 1 opens, and a newer format is not guessed at", func(t *testing.T) {
		conn := runnertest.Connect(t, runnertest.Settings(t, other))
		write := func(format string) {
			require.NoError(t, other.Plane.Apply(t.Context(), []byte(`
apiVersion: v1
kind: ConfigMap
metadata: {name: hop-status, namespace: kube-system}
data:
  format: "`+format+`"
  hop.talos: >-
    {"phase":"Failed","from":"v1.13.11","to":"v1.13.5","digest":"0a1b","wayBack":true,"message":"m","started":"2026-01-02T03:04:05Z",
    "backup":"b","baseline":["x"],"steps":{"a":{"node":"n","step":"install","bootId":"i","image":"r:v1"}},"notes":{"k":"v"}}`)))
		}
		write("1")
		c, err := conn.Observe(t.Context())
		require.NoError(t, err)
		require.Equal(t, cluster.Progress{cluster.Talos: {
			Phase: cluster.PhaseFailed, From: "v1.13.11", To: "v1.13.5", Digest: "0a1b", IsRollback: true, Message: "m",
			Started: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Backup: "b", Baseline: []string{"x"}, Notes: map[string]string{"k": "v"},
			Steps: map[string]cluster.Step{"a": {Node: "n", Action: cluster.Install, BootID: "i", Image: "r:v1"}},
		}}, c.Progress)

		write("2")
		_, err = conn.Observe(t.Context())
		require.ErrorContains(t, err, "which a newer hop wrote")
	})

	t.Run("resources share one observation, which an update neither uses nor leaves standing", func(t *testing.T) {
		conn := runnertest.Connect(t, runnertest.Settings(t, l))
		before := l.Node("cp-1").State().Version
		request, _ := runnertest.Request(t, &observer{})
		request.Cache = &session.Cache{}
		for _, do := range []func(context.Context, runner.Request) (runner.Outcome, error){conn.Status, conn.Preview, conn.Apply, conn.Status} {
			_, err := do(t.Context(), request)
			require.NoError(t, err)
		}
		seen := request.Hop.(*observer).seen
		require.Len(t, seen, 4)
		require.Equal(t, before, seen[0].TalosVersion().Tag())
		require.Same(t, seen[0], seen[1])
		require.NotSame(t, seen[1], seen[2])
		require.NotSame(t, seen[1], seen[3])
		workloads := request.Hop.(*observer).workloads
		require.Same(t, workloads[0], workloads[1])
		require.NotSame(t, workloads[1], workloads[2])
	})

	t.Run("a caller can wait for an API that is down", func(t *testing.T) {
		conn := runnertest.Connect(t, runnertest.Settings(t, other))
		front := other.Plane.Front("cp-1")
		front.Stop()
		defer front.Start()
		require.NoError(t, wait.For(t.Context(), time.Minute, func(string) { front.Start() }, conn.ConnectKube))
	})

	t.Run("a watch has one kubeconfig issued", func(t *testing.T) {
		conn, err := runnertest.Settings(t, other).Open(t.Context(), session.ToRead)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.Reach(t.Context()))
		first := conn.Kube
		// The cluster's record is in a format that hop refuses by now, which makes no difference here.
		_, _ = status.Read(t.Context(), conn, status.Pulumi)
		require.Same(t, first, conn.Kube)
	})

	t.Run("the control plane that both configs name first is down", func(t *testing.T) {
		l.Node("cp-1").PowerOff()
		var c *cluster.Cluster
		// The others may first have to elect a leader.
		require.Eventually(t, func() bool {
			conn, err := spec.Settings{Talosconfig: l.Talosconfig, Settings: session.Settings{Kubeconfig: l.Kubeconfig}}.Connect(t.Context(), session.ToChange)
			if err == nil {
				defer conn.Close()
				c, err = conn.Observe(t.Context())
			}
			return err == nil
		}, time.Minute, 100*time.Millisecond)
		require.NotEmpty(t, c.Nodes[0].Unreachable)
		require.Empty(t, c.Nodes[1].Unreachable)
	})
}

// observer is a hop that is always at its target, and keeps each cluster that it was shown.
type observer struct {
	plan.Hop
	seen      []*cluster.Cluster
	workloads []*cluster.Workloads
}

func (*observer) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.Talos}
}

func (o *observer) Status(ctx context.Context, s *session.Observation) (plan.Status, error) {
	workloads, err := s.Workloads(ctx)
	o.seen, o.workloads = append(o.seen, s.Cluster), append(o.workloads, workloads)
	return plan.Status{}, err
}
