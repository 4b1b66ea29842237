package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

// TestPreview edits each version in turn, in a stack that holds all three.
func TestPreview(t *testing.T) {
	rounds := rounds(t)
	edits := []struct{ key, from, to string }{
		{"talosVersion", "v1.12.6", "v1.13.11"}, {"kubeVersion", "v1.32.3", "v1.33.13"}, {"ciliumVersion", "1.18.10", "1.18.12"},
	}
	fmt.Printf("\n%s, medians of %d\n", t.Name(), rounds)
	for _, size := range []struct{ nodes, pods int }{{7, 100}, {10, 300}, {100, 3000}} {
		t.Run(fmt.Sprint(size.nodes, " nodes"), func(t *testing.T) {
			h := harness.Start(t, fmt.Sprintf("{talos: %s, kubernetes: %s, cilium: {version: %s}, controlPlanes: %d, workers: %d}",
				edits[0].from, edits[1].from, edits[2].from, controlPlanes, size.nodes-controlPlanes))
			load(t, h, size.pods)
			h.Up(t).Succeeds()
			for _, args := range [][]string{nil, {"--talos", edits[0].to}, {"--kubernetes", edits[1].to}, {"--cilium", edits[2].to, "--repository", h.Charts}} {
				require.NoError(t, h.AddCilium(edits[2].to))
				var took []time.Duration
				for range rounds {
					result := h.Run(t, "hop", append([]string{"check"}, args...)...)
					require.Regexp(t, "NEXT HOP|The check passed", result.Stdout)
					took = append(took, result.Took)
				}
				fmt.Printf("  %3d nodes, %4d pods, hop check %-14s %5.2f s\n", size.nodes, size.pods, args[:min(len(args), 1)], median(took).Seconds())
			}
			for _, edit := range edits {
				h.Set(t, edit.key, edit.to)
				var (
					whole, inside []time.Duration
					memory        []int
				)
				for range rounds {
					used := measure(t, h, "preview", "--diff")
					whole, inside, memory = append(whole, used.whole), append(inside, used.inside), append(memory, used.resident)
				}
				h.Set(t, edit.key, edit.from)
				fmt.Printf("  %3d nodes, %4d pods, %-14s provider %5.2f s, %3d MB  (whole %.1f s)\n",
					size.nodes, size.pods, edit.key, median(inside).Seconds(), median(memory), median(whole).Seconds())
			}
		})
	}
}
