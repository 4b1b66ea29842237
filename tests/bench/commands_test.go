package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
)

type size struct{ nodes, pods, releases int }

var edits = []struct{ key, flag, from, to string }{
	{"talosVersion", "--talos", "v1.12.6", "v1.13.11"}, {"kubeVersion", "--kubernetes", "v1.32.3", "v1.33.13"}, {"ciliumVersion", "--cilium", "1.18.10", "1.18.12"},
}

// TestCommands times what a user calls, in a stack and in a hop.yaml that each hold all three versions.
func TestCommands(t *testing.T) {
	rounds := rounds(t)
	for _, size := range []size{{7, 280, 3}, {25, 1000, 10}, {250, 10000, 100}} {
		t.Run(fmt.Sprint(size.nodes, " nodes"), func(t *testing.T) {
			h, p := size.start(t)
			fmt.Printf("\n%s, %d pods, %d releases: medians of %d\n", t.Name(), size.pods, size.releases, rounds)
			c := commands{h, p, rounds}
			c.reads(t)
			c.previews(t)
			c.updates(t)
		})
	}
}

func (s size) start(t *testing.T) (*harness.Harness, *harness.Project) {
	h := harness.Start(t, fmt.Sprintf("{talos: %s, kubernetes: %s, cilium: {version: %s}, controlPlanes: %d, workers: %d}",
		edits[0].from, edits[1].from, edits[2].from, controlPlanes, s.nodes-controlPlanes))
	require.NoError(t, h.AddCilium(edits[2].from, edits[2].to))
	for i := range s.releases {
		name := fmt.Sprint("addon-", i)
		require.NoError(t, charts.Addon(h.Charts, name, "1.2.0"))
		require.NoError(t, charts.InstallAddon(t.Context(), h.Plane.Admin(), h.Charts, name, name, "1.2.0", nil))
	}
	load(t, h, s.pods)
	// Memory is measured as a user has it.
	h.Workspace.Setenv("GOGC", "")
	h.Up(t).Succeeds()
	p := h.NewProject(t)
	p.Set(t, "ciliumRepository", h.Charts)
	return h, p
}

type commands struct {
	stack  *harness.Harness
	file   *harness.Project
	rounds int
}

func (c commands) time(name string, run func() usage) {
	var (
		whole, inside []time.Duration
		memory        []int
	)
	for range c.rounds {
		used := run()
		whole, inside, memory = append(whole, used.whole), append(inside, used.inside), append(memory, used.resident)
	}
	fmt.Printf("  %-36s %6.2f s, %4d MB", name, median(whole).Seconds(), median(memory))
	if median(inside) > 0 {
		fmt.Printf(", %.2f s in the provider", median(inside).Seconds())
	}
	fmt.Println()
}

func (c commands) timeHop(t *testing.T, name string, args ...string) {
	c.time("hop "+name, func() usage { return measureHop(t, c.file, args...) })
}

func (c commands) reads(t *testing.T) {
	c.time("hop init", func() usage { return measureHop(t, c.stack.ProjectIn(t, t.TempDir()), "init", "--no-pulumi") })
	for _, line := range []string{"status", "history", "check", "route", "drift --versions", "backup"} {
		c.timeHop(t, line, strings.Fields(line)...)
	}
	backup := strings.TrimSpace(c.file.Run(t, "hop", "backup").Succeeds().Stdout)
	c.timeHop(t, "backup --verify", "backup", "--verify", backup)
	c.timeHop(t, "restore --dry-run", "restore", backup, "--dry-run", "--force")
}

func (c commands) previews(t *testing.T) {
	for _, edit := range edits {
		c.timeHop(t, "check "+edit.flag, "check", edit.flag, edit.to)
		c.file.Set(t, edit.key, edit.to)
		c.timeHop(t, "preview, "+edit.key, "preview")
		c.file.Set(t, edit.key, edit.from)
		c.stack.Set(t, edit.key, edit.to)
		c.time("pulumi preview, "+edit.key, func() usage { return measure(t, c.stack, "preview", "--diff") })
		c.stack.Set(t, edit.key, edit.from)
	}
}

// updates make hops of one step, so that the time is hop's own: the plan, the backup and the gates.
func (c commands) updates(t *testing.T) {
	patch := 0
	next := func(s *harness.Stack) {
		patch++
		version := fmt.Sprint("1.2.", patch)
		require.NoError(t, charts.Addon(c.stack.Charts, "addon-0", version))
		s.SetYAML(t, fmt.Sprintf("addons: [{chart: addon-0, namespace: addon-0, version: %s, repository: %q}]", version, c.stack.Charts))
	}
	c.time("pulumi up, an add-on", func() usage {
		next(c.stack.Stack)
		return measure(t, c.stack, "up", "--yes")
	})
	c.time("hop up, an add-on", func() usage {
		next(c.file.Stack)
		return measureHop(t, c.file, "up", "--yes")
	})
	c.timeHop(t, "reboot, a worker", "reboot", "worker-1", "--yes")
}
