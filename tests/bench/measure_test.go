// Package bench_test measures hop in labs: hops beside the real talosctl, each command, and memory. `make bench` runs it.
//
// These are measurements and not tests of speed: a run fails only when a tool does not finish its work.
package bench_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func rounds(t *testing.T) int {
	rounds, _ := strconv.Atoi(os.Getenv("HOP_BENCH_ROUNDS"))
	if rounds < 1 {
		t.Skip("`make bench` runs the benchmarks")
	}
	return rounds
}

// load starts pods, in Deployments of ten.
func load(t *testing.T, h *harness.Harness, pods int) {
	const replicas = 10
	var apps []workloads.Installable
	for i := range pods / replicas {
		apps = append(apps, workloads.App{Name: fmt.Sprintf("app-%d", i), Replicas: replicas})
	}
	// The lab waits only so long for one install.
	for some := range slices.Chunk(apps, 100) {
		require.NoError(t, h.Workloads.Install(t.Context(), some...))
	}
}

// usage is what one command took.
type usage struct {
	// inside is the time in the provider, which only Pulumi's commands have.
	whole, inside time.Duration
	// resident is hop's peak in megabytes, with the files that it maps. anonymous leaves those out.
	resident, anonymous int
}

// measure runs Pulumi, which must succeed.
func measure(t *testing.T, h *harness.Harness, args ...string) usage {
	calls := filepath.Join(t.TempDir(), "calls.json")
	run := h.Background(t, "env", append([]string{"PULUMI_DEBUG_GRPC=" + calls, "pulumi"}, args...)...)
	used := watch(t, run, run.Providers)
	used.inside = timeInProvider(t, calls)
	return used
}

// measureHop runs the hop command, which must succeed.
func measureHop(t *testing.T, p *harness.Project, args ...string) usage {
	run := p.Background(t, "hop", args...)
	return watch(t, run, func() []int { return []int{run.Pid()} })
}

func watch(t *testing.T, run *harness.Process, pids func() []int) (used usage) {
	for ended := false; !ended; {
		for _, pid := range pids() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
			used.resident = max(used.resident, megabytes(status, "VmHWM:"))
			used.anonymous = max(used.anonymous, megabytes(status, "RssAnon:"))
		}
		select {
		case <-run.Done():
			ended = true
		case <-time.After(20 * time.Millisecond):
		}
	}
	used.whole = run.Wait(t).Succeeds().Took
	return used
}

func megabytes(status []byte, field string) int {
	var kibibytes int
	_, value, _ := strings.Cut(string(status), field)
	_, _ = fmt.Sscan(value, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// timeInProvider adds up Pulumi's calls to the provider, from Pulumi's own log of them.
func timeInProvider(t *testing.T, file string) (total time.Duration) {
	log, err := os.ReadFile(file)
	require.NoError(t, err)
	for line := range bytes.Lines(log) {
		var call struct {
			Method   string
			Duration time.Duration
		}
		require.NoError(t, json.Unmarshal(line, &call))
		if strings.HasPrefix(call.Method, "/pulumirpc.ResourceProvider/") {
			total += call.Duration
		}
	}
	require.Positive(t, total)
	return total
}

func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) > 0 {
		middle = slices.Sorted(slices.Values(values))[len(values)/2]
	}
	return middle
}
