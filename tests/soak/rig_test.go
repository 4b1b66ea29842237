package soak_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

const (
	system         = "kube-system"
	progressRecord = "hop-status"
	// attempts is how many hops may pass without a point. The leader's place and the pods' differ from hop to hop.
	attempts = 3
)

type setup struct {
	kind kind
	size size
}

// rig is a lab whose stack makes one kind of hop.
type rig struct {
	*harness.Harness
	kind    kind
	hops    int
	target  string
	hookLog string
	// kept is a backup that outlasts the cases.
	kept string
	// firstRun holds more arguments for the runs that are struck, and not for those that resume.
	firstRun []string
	// failedAt is when a fault made this hop's first run fail, or zero.
	failedAt time.Time
}

func (s setup) start(t *testing.T) *rig {
	h := harness.Start(t, "{ownCharts: true, timings: {boot: 300ms}, "+s.kind.scenario+", "+s.size.scenario+"}")
	h.SetYAML(t, baseConfig)
	require.NoError(t, h.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 2}))
	r := &rig{Harness: h, kind: s.kind, hookLog: filepath.Join(t.TempDir(), "hooks")}
	r.setHooks(t)
	return r
}

const baseConfig = `
talosVersion:
talosInstallVersion:
kubeVersion:
ciliumVersion:
ciliumRepository:
rollout: {timeouts: {pull: 1m, drain: 1m, node: 1m, gate: 1m}}`

func (r *rig) setHooks(t *testing.T) {
	log := []string{"sh", "-c", `echo "$HOP_NODE $HOP_EVENT" >> "$0"`, r.hookLog}
	r.Set(t, "hooks", []map[string]any{{"at": "beforeNode", "command": log}, {"at": "afterNode", "command": log}})
}

// rival is a second stack that asks for the same hop.
func (r *rig) rival(t *testing.T) *rig {
	other, h := *r, *r.Harness
	h.Stack, other.Harness = r.NewStack(t), &h
	other.SetYAML(t, baseConfig)
	other.setHooks(t)
	r.kind.ask(t, &other, r.target)
	return &other
}

// owedHooks names the nodes whose last hook was beforeNode.
func (r *rig) owedHooks(t *testing.T) []string {
	log, err := os.ReadFile(r.hookLog)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	last := map[string]string{}
	for line := range strings.Lines(string(log)) {
		node, event, _ := strings.Cut(strings.TrimSpace(line), " ")
		last[node] = event
	}
	maps.DeleteFunc(last, func(_, event string) bool { return event == "afterNode" })
	return slices.Collect(maps.Keys(last))
}

// next asks for another hop.
func (r *rig) next(t *testing.T) {
	r.hops, r.failedAt = r.hops+1, time.Time{}
	if r.kind.setOut != nil {
		r.kind.setOut(t, r)
	}
	r.target = r.kind.target(r.hops)
	r.kind.ask(t, r, r.target)
	r.Journal.Clear()
}

// record makes a clean hop, and returns its changes.
func (r *rig) record(t *testing.T) []string {
	r.next(t)
	tp := newTap(r.Lab, "")
	defer tp.release()
	r.Up(t).Succeeds()
	tp.release()
	r.requireFinished(t, nil)
	require.NotEmpty(t, tp.points)
	return tp.points
}

// survive lets a mishap strike a hop at one point, and then runs the hop again.
func (r *rig) survive(t *testing.T, m mishap, point string) {
	for range attempts {
		if r.strike(t, m, point) {
			r.resume(t)
			return
		}
		// The recorded hop was the cluster's first, and so made the progress record.
		require.NoError(t, r.Kube().CoreV1().ConfigMaps(system).Delete(t.Context(), progressRecord, metav1.DeleteOptions{}))
	}
	t.Skipf("%d hops went by without this change", attempts)
}

func (r *rig) strike(t *testing.T, m mishap, point string) (reached bool) {
	r.next(t)
	// Each case has the folder to itself, so that any backup in it is of this hop.
	require.NoError(t, os.RemoveAll(r.Workspace.BackupDir()))
	tp := newTap(r.Lab, point)
	defer tp.release()
	run := r.StartUp(t, r.firstRun...)
	select {
	case <-run.Done():
		run.Wait(t).Succeeds()
		return false
	case at := <-tp.reached:
		if fix := m.strike(t, r, run, at); fix != nil {
			defer fix()
		}
	}
	tp.release()
	if result := run.Wait(t); result.Status != 0 {
		m.judge(t, r, result.Fails())
		if m.fault {
			r.failedAt = time.Now()
		}
	}
	return true
}

// awaitLoneNode waits for a cluster's only node, without which there is nothing to talk to.
func (r *rig) awaitLoneNode(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if len(r.Nodes()) == 1 {
		require.NoError(t, r.Nodes()[0].WaitReady(ctx))
	}
}

func (r *rig) resume(t *testing.T) {
	backups := r.backups(t)
	r.awaitLoneNode(t)
	r.Up(t).Succeeds()
	r.requireFinished(t, backups)
	r.Preview(t, "--expect-no-changes").Succeeds()
}

func (r *rig) requireFinished(t *testing.T, earlierBackups map[string]int64) {
	t.Helper()
	r.kind.runs(t, r, r.target)
	assert.Empty(t, r.Referee.Dismiss(), "the referee's objections")
	assert.Empty(t, r.needlessReboots(), "reboots of finished nodes")
	assert.Empty(t, needlessUndos(r.Journal.Entries(), r.failedAt), "changes that were undone though nothing had failed")
	assert.Empty(t, r.leftovers(t))
	assert.Empty(t, r.cordoned(t), "cordoned nodes")
	assert.Empty(t, r.owedHooks(t), "nodes without their afterNode hook")

	status, err := r.Kube().CoreV1().ConfigMaps(system).Get(t.Context(), progressRecord, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "Completed", status.Data["phase"])

	backups := r.backups(t)
	assert.NotEmpty(t, backups)
	assert.Subset(t, backups, earlierBackups, "the first backup is still there")
	partial, err := filepath.Glob(filepath.Join(r.Workspace.BackupDir(), ".partial*"))
	require.NoError(t, err)
	assert.Empty(t, partial)

	if t.Failed() {
		t.Logf("journal: %v", r.Journal.Entries())
	}
}

func (r *rig) needlessReboots() (nodes []string) {
	changed, finished, config := map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, e := range r.Journal.Entries() {
		switch {
		case e.Event == journal.Reboot && (finished[e.Node] || r.kind.arrives == nil):
			nodes = append(nodes, e.Node)
		case e.Event == journal.Rollback:
			changed[e.Node], finished[e.Node] = false, false
		case e.Event == journal.Boot:
			finished[e.Node] = changed[e.Node]
		case r.kind.arrives != nil && r.kind.arrives(e):
			// Another config is an undo, or the change again after one. Each takes its reboot, and needlessUndos judges it.
			finished[e.Node] = finished[e.Node] && config[e.Node] == e.Config
			changed[e.Node], config[e.Node] = true, e.Config
		}
	}
	return nodes
}

// leftovers lists the lock, the pre-flight and pending releases.
func (r *rig) leftovers(t *testing.T) (found []string) {
	for _, resource := range []schema.GroupVersionResource{
		{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
		{Group: "apps", Version: "v1", Resource: "daemonsets"},
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterrolebindings"},
		{Version: "v1", Resource: "serviceaccounts"},
		{Version: "v1", Resource: "secrets"},
	} {
		list, err := r.Plane.Dynamic().Resource(resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, object := range list.Items {
			name, state := object.GetName(), object.GetLabels()["status"]
			preflight := strings.Contains(name, "pre-flight") || strings.Contains(name, "preflight")
			if object.GetDeletionTimestamp() == nil && (name == "hop-lock" || preflight || strings.HasPrefix(state, "pending")) {
				found = append(found, strings.TrimSpace(object.GetKind()+" "+name+" "+state))
			}
		}
	}
	return found
}

func (r *rig) cordoned(t *testing.T) (names []string) {
	nodes, err := r.Kube().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, node := range nodes.Items {
		if _, marked := node.Annotations["hop/cordoned"]; marked || node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

// backups returns the size of each finished backup's snapshot, by its path.
func (r *rig) backups(t *testing.T) map[string]int64 {
	dir := os.DirFS(r.Workspace.BackupDir())
	paths, err := fs.Glob(dir, "[^.]*/etcd.snapshot*")
	require.NoError(t, err)
	sizes := map[string]int64{}
	for _, path := range paths {
		info, err := fs.Stat(dir, path)
		require.NoError(t, err)
		sizes[path] = info.Size()
	}
	return sizes
}
