// Package explore_test searches the engine for faults. It plays random sequences of an operator's actions and a
// cluster's faults on package fake, and checks every event against a model that shares no code with the runner.
//
// A failure is shrunk, and printed with all that happened. The seed is the commit's, or HOP_EXPLORE_SEED.
package explore_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var (
	sequences = flag.Int("sequences", 0, "run so many sequences, however long that takes")
	lasts     = flag.Duration("for", time.Minute, "otherwise, run for so long")
)

// batch is how many sequences run between two looks at the clock.
const batch = 100

func TestSequences(t *testing.T) {
	explore(t, 1, func(draws *rapid.T) func() *play { return drawScenario(draws).play })
}

// TestRestores gets a smaller share, since its backups are real files.
func TestRestores(t *testing.T) {
	explore(t, 20, func(draws *rapid.T) func() *play {
		s := drawRestores(draws)
		return func() *play { return s.play(t.TempDir()) }
	})
}

// explore runs one part in so many of what the flags ask for.
func explore(t *testing.T, parts int, draw func(*rapid.T) func() *play) {
	sequences, lasts, batch := *sequences/parts, *lasts/time.Duration(parts), batch/parts
	if testing.Short() {
		lasts = 0
	}
	commit, _ := exec.Command("git", "rev-parse", "--short", "HEAD").Output() // Outside a checkout, any seed will do.
	seed := cmp.Or(os.Getenv("HOP_EXPLORE_SEED"), strings.TrimSpace(string(commit)))
	require.NoError(t, errors.Join(flag.Set("rapid.checks", fmt.Sprint(batch)), flag.Set("rapid.nofailfile", "true")))

	start, done, seen := time.Now(), 0, map[string]int{}
	defer func() {
		t.Logf("HOP_EXPLORE_SEED=%s: %d sequences in %s; %v", seed, done, time.Since(start).Round(time.Second), seen)
	}()
	for ; done == 0 || done < sequences || sequences == 0 && time.Since(start) < lasts; done += batch {
		hash := fnv.New64()
		fmt.Fprint(hash, seed, " ", done)
		require.NoError(t, flag.Set("rapid.seed", fmt.Sprint(hash.Sum64())))
		rapid.Check(t, func(draws *rapid.T) {
			var played *play
			drawn := draw(draws)
			synctest.Test(t, func(*testing.T) { played = drawn() })
			if played.model.broken != nil {
				draws.Fatalf("%v\n\n%s", played.model.broken, played)
			}
			for _, result := range played.model.endings {
				seen[result]++
			}
		})
	}
}
