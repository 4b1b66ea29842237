package e2e_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"sync"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/stack"
)

// standIn serves any type token, and records each change that reaches it. A new image replaces, and a new note updates.
type standIn struct {
	mu    sync.Mutex
	calls []string
}

func (s *standIn) record(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
}

// taken gives the calls since it was last asked.
func (s *standIn) taken() (calls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}

func (s *standIn) provider() p.Provider {
	accept := func(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
		return p.CheckResponse{Inputs: req.Inputs}, nil
	}
	return p.Provider{
		CheckConfig: accept,
		Check:       accept,
		Cancel:      func(context.Context) error { return nil },
		Diff: func(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
			diff := p.DiffResponse{DetailedDiff: map[string]p.PropertyDiff{}}
			for key, kind := range map[string]p.DiffKind{"image": p.UpdateReplace, "note": p.Update} {
				if !req.State.Get(key).Equals(req.Inputs.Get(key)) {
					diff.HasChanges, diff.DetailedDiff[key] = true, p.PropertyDiff{Kind: kind}
				}
			}
			return diff, nil
		},
		Create: func(_ context.Context, req p.CreateRequest) (p.CreateResponse, error) {
			s.record("create " + req.Urn.Name())
			return p.CreateResponse{ID: req.Urn.Name(), Properties: req.Properties}, nil
		},
		Update: func(_ context.Context, req p.UpdateRequest) (p.UpdateResponse, error) {
			s.record("update " + req.Urn.Name())
			return p.UpdateResponse{Properties: req.Inputs}, nil
		},
		Delete: func(_ context.Context, req p.DeleteRequest) error {
			s.record("delete " + req.Urn.Name())
			return nil
		},
	}
}

// serve listens on loopback, and gives the entry for PULUMI_DEBUG_PROVIDERS.
func (s *standIn) serve(t *testing.T, name string) string {
	t.Helper()
	provider, err := p.RawServer(name, "1.0.0", s.provider())(nil)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	rpc.RegisterResourceProviderServer(server, provider)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return fmt.Sprintf("%s:%d", name, listener.Addr().(*net.TCPAddr).Port)
}

func TestReinstallGuardStopsOtherProviders(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it runs the Pulumi CLI")
	}
	workspace, err := stack.NewWorkspace(t.Context(), t.TempDir(), "", "")
	require.NoError(t, err)
	others := &standIn{}
	workspace.Setenv("PULUMI_DEBUG_PROVIDERS", others.serve(t, "ovh")+","+others.serve(t, "talos")+","+others.serve(t, "cilium"))
	h := &harness.Harness{Workspace: workspace}
	h.Precompile(t, "testdata/hosted")
	s := h.StackIn(t, "testdata/hosted")

	const (
		task    = "ovh:Dedicated/serverReinstallTask:ServerReinstallTask"
		secrets = "talos:machine/secrets:Secrets"
		server  = "ovh:Dedicated/server:Server"
	)
	type entry = map[string]any
	// edit sets the stack's resources to the first three, with some changed, added or (nil) removed.
	edit := func(t *testing.T, changes map[string]entry) {
		resources := map[string]entry{"task": {"type": task}, "keys": {"type": secrets}, "host": {"type": server}}
		maps.Copy(resources, changes)
		maps.DeleteFunc(resources, func(_ string, e entry) bool { return e == nil })
		s.Set(t, "resources", resources)
	}
	edit(t, nil)
	s.Set(t, "allow", []string{"task", "keys"})
	s.Up(t).Succeeds()
	require.ElementsMatch(t, []string{"create task", "create keys", "create host"}, others.taken())
	s.Set(t, "allow", nil)

	t.Run("the preview fails", func(t *testing.T) {
		edit(t, map[string]entry{"task": {"type": task, "image": "v1.14.2"}})
		s.Preview(t).Fails("[reinstall] task: ", "reinstall.allow")
		assert.Empty(t, others.taken())
	})

	t.Run("the preview of a replaced host fails", func(t *testing.T) {
		edit(t, map[string]entry{"host": {"type": server, "image": "other"}})
		s.Preview(t).Fails("[reinstall] host: ")
		assert.NotContains(t, others.taken(), "delete host")
	})

	for name, changes := range map[string]map[string]entry{
		"a changed task":               {"task": {"type": task, "note": "new"}},
		"a replaced task":              {"task": {"type": task, "image": "v1.14.2"}},
		"a task that is deleted first": {"task": {"type": task, "image": "v1.14.2", "deleteFirst": true}},
		"a renamed task":               {"task": nil, "task-2": {"type": task}},
		"removed secrets":              {"keys": nil},
		"a host that is deleted first": {"host": {"type": server, "image": "other", "deleteFirst": true}},
	} {
		t.Run("without a preview, "+name+" reaches no provider", func(t *testing.T) {
			edit(t, changes)
			s.Up(t).Fails("[reinstall]")
			assert.Empty(t, others.taken())
		})
	}

	t.Run("a host may change, and a named task may be added", func(t *testing.T) {
		edit(t, map[string]entry{"host": {"type": server, "note": "new"}, "task-2": {"type": task}})
		s.Set(t, "allow", []string{"task-2"})
		s.Up(t).Succeeds()
		assert.ElementsMatch(t, []string{"update host", "create task-2"}, others.taken())
	})

	t.Run("Cilium's installer may be forgotten, but not deleted", func(t *testing.T) {
		with := func(cni entry) {
			edit(t, map[string]entry{"host": {"type": server, "note": "new"}, "task-2": {"type": task}, "cni": cni})
		}
		with(entry{"type": "cilium:index/install:Install"})
		s.Up(t).Succeeds()
		with(nil)
		s.Up(t).Fails("[reinstall] cni: ", "uninstalls Cilium")
		with(entry{"type": "cilium:index/install:Install", "retain": true})
		s.Up(t).Succeeds()
		with(nil)
		s.Run(t, "sh", "-c", "pulumi preview --json | hop review").Succeeds()
		s.Up(t).Succeeds()
		assert.Equal(t, []string{"create cni"}, others.taken())
	})

	t.Run("destroy is refused too", func(t *testing.T) {
		s.Set(t, "allow", nil)
		s.Destroy(t).Fails("--run-program")
		assert.Empty(t, others.taken())
	})
}
