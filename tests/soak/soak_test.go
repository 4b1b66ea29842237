// Package soak_test stops hops halfway, through the real Pulumi CLI, and requires the next `pulumi up` to finish them.
//
// The stopping points are the changes of a recorded clean run, so a new step in a hop is covered without anyone
// listing it. One lab serves many cases, each hopping on to the next patch. With HOP_SOAK=1 every point is taken;
// otherwise a sample is, which the commit chooses, or HOP_SOAK_SEED.
package soak_test

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
)

const (
	// labsAtOnce is above the number of cores, since a lab mostly waits: ten seconds for each dead run's lock.
	labsAtOnce  = 9
	sampledLabs = 3
	// faultPoints is at how many points a full run tries each fault.
	faultPoints = 3
)

var full = os.Getenv("HOP_SOAK") != ""

var seed = sync.OnceValue(func() string {
	commit, _ := exec.Command("git", "rev-parse", "--short", "HEAD").Output() // Outside a checkout, any seed will do.
	return cmp.Or(os.Getenv("HOP_SOAK_SEED"), strings.TrimSpace(string(commit)))
})

// shuffled orders a list by the seed and a name, so that one lab's choice does not depend on another's.
func shuffled[T any](name string, list []T) []T {
	hash := fnv.New64()
	fmt.Fprint(hash, seed(), name)
	list = slices.Clone(list)
	rand.New(rand.NewPCG(hash.Sum64(), 0)).Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func TestAStoppedHopResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	t.Parallel()
	fmt.Printf("HOP_SOAK_SEED=%s\n", seed())
	var labs errgroup.Group
	labs.SetLimit(labsAtOnce)
	for _, b := range batches() {
		labs.Go(func() error {
			t.Run(b.name, b.soak)
			return nil
		})
	}
	_ = labs.Wait() // Failures go to t.
}

// batch is the cases that one lab serves.
type batch struct {
	setup
	name    string
	mishaps []mishap
}

// batches starts the longest first, and mixes the faults, which mostly wait, with the stops, which keep the cores busy.
// A sample is three kinds, on each size in turn.
func batches() (all []batch) {
	add := func(s setup, name string, mishaps ...mishap) {
		all = append(all, batch{s, path.Join(s.kind.name, s.size.name, name), mishaps})
	}
	if !full {
		for i, kind := range shuffled("kinds", kinds)[:sampledLabs] {
			add(setup{kind, []size{oneNode, fiveNodes}[i%2]}, "sample", ctrlC, kill, shuffled(kind.name, rivals)[0])
		}
		return all
	}
	stopped := func(s setup) {
		add(s, "killed", kill)
		add(s, "interrupted", ctrlC)
	}
	for _, kind := range waysBack {
		stopped(setup{kind, oneNode})
	}
	for _, size := range []size{fiveNodes, oneNode} {
		for _, kind := range slices.Backward(kinds) {
			stopped(setup{kind, size})
			add(setup{kind, size}, "faults", faults(size)...)
			add(setup{kind, size}, "rivals", rivals...)
		}
	}
	return all
}

func (b batch) soak(t *testing.T) {
	r := b.start(t)
	points := r.record(t)
	t.Logf("a clean run makes %d changes: %q", len(points), points)
	for _, mishap := range b.mishaps {
		chosen := points
		if count := mishap.count(len(points)); count < len(points) {
			chosen = shuffled(t.Name()+mishap.name, points)[:count]
		}
		for _, point := range chosen {
			if !t.Run(mishap.name+" at "+point, func(t *testing.T) { r.survive(t, mishap, point) }) {
				// What a failed case left behind must not fail the next.
				_ = r.Close()
				r = b.start(t)
				r.record(t)
			}
		}
	}
}
