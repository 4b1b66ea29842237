// Package queue starts the labs of tests one after the other, whenever the machine has CPU to spare.
//
// A lab mostly waits, so many must run at once to keep the cores busy. But a fixed number of them is too few while they
// wait, and too many while they work: hop's timeouts would then fire. The queue is shared by all test processes.
package queue

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

const (
	// busy is the number of runnable threads for each core at which no further lab starts.
	busy = 1.75
	// The load is the mean of so many samples.
	samples     = 10
	samplePause = 50 * time.Millisecond
	// rampUp lets a lab's own load show before the next one is judged.
	rampUp = time.Second
	// longestTurn keeps the queue moving on a machine that is busy with something else.
	longestTurn = 10 * time.Second
)

var (
	// head lets one test of this process at a time wait for the lock of all.
	head sync.Mutex
	// admitted holds the tests that wait no more, by name.
	admitted sync.Map
)

// Jump lets a test and its subtests start their labs at once. It is for a test that takes a minute or more, and
// that would otherwise run on alone after all others have ended.
func Jump(t testing.TB) { admitted.Store(t.Name(), true) }

// Wait returns when the test may start a lab. Only its first lab waits.
func Wait(t testing.TB) {
	t.Helper()
	for name := t.Name(); name != "."; name = path.Dir(name) {
		if _, ok := admitted.Load(name); ok {
			return
		}
	}
	Jump(t)
	root, err := tools.Root()
	require.NoError(t, err)
	head.Lock()
	defer head.Unlock()
	lock, err := os.Open(filepath.Join(root, "tests", "run"))
	require.NoError(t, err)
	defer time.AfterFunc(rampUp, func() { lock.Close() })
	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	for began := time.Now(); time.Since(began) < longestTurn; {
		if load(t) < busy*float64(runtime.NumCPU()) {
			return
		}
	}
}

// load is the mean number of runnable threads, but for the one that asks.
func load(t testing.TB) (mean float64) {
	for range samples {
		time.Sleep(samplePause)
		text, err := os.ReadFile("/proc/loadavg")
		require.NoError(t, err)
		var average, runnable float64
		_, err = fmt.Sscanf(string(text), "%f %f %f %f/", &average, &average, &average, &runnable)
		require.NoError(t, err)
		mean += (runnable - 1) / samples
	}
	return mean
}
