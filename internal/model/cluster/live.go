package cluster

import (
	"maps"
	"slices"
	"time"
)

// Live is what a running hop says of itself. It holds spans of time and no times, since machines' clocks differ.
type Live struct {
	Component Component `json:"component"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	// Place is the current step, as in "cp-2 (node 3 of 7)", and Nodes are that step's.
	Place string   `json:"place,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
	// Awaited is what it waits for.
	Awaited        string `json:"awaited,omitempty"`
	AwaitedSeconds int    `json:"awaitedSeconds,omitempty"`
	// LeftSeconds is an estimate. It is zero until a step has been taken.
	LeftSeconds int `json:"leftSeconds,omitempty"`
}

// RunState is what one hop carries from run to run, beside its steps. It is stored with the record.
type RunState struct {
	// Waiting names the nodes that have a step ahead of them, and Reached those that have one behind them.
	Waiting []string `json:"waiting,omitempty"`
	Reached []string `json:"reached,omitempty"`
	// StepSeconds holds how long the latest steps took, in seconds, by their name.
	StepSeconds map[string][]int `json:"pace,omitempty"`
	// Alerts are the fingerprints of those that were firing when the hop began.
	Alerts []string `json:"alerts,omitempty"`
	// Canary is the node that went first.
	Canary string `json:"canary,omitempty"`
	// SoakDue and PauseDue are due before the next step. The pause is given as its reason.
	SoakDue  bool   `json:"soakOwed,omitempty"`
	PauseDue string `json:"pauseOwed,omitempty"`
	// FailedSteps names those that have failed and not passed since. Failures counts each time that one did.
	FailedSteps []string `json:"failedSteps,omitempty"`
	Failures    int      `json:"failures,omitempty"`
}

// durationsKept is enough for a median that one slow step does not move.
const durationsKept = 5

// AddDuration notes how long a step took.
func (c *RunState) AddDuration(step string, took time.Duration) {
	if c.StepSeconds == nil {
		c.StepSeconds = map[string][]int{}
	}
	latest := append(c.StepSeconds[step], int(took.Seconds())+1)
	c.StepSeconds[step] = latest[max(len(latest)-durationsKept, 0):]
}

// ExpectedDuration is how long a step will, going by the earlier ones of its name, or else by all. It is zero before the first.
func (c *RunState) ExpectedDuration(step string) time.Duration {
	seconds := slices.Clone(c.StepSeconds[step])
	if len(seconds) == 0 {
		seconds = slices.Concat(slices.Collect(maps.Values(c.StepSeconds))...)
	}
	if slices.Sort(seconds); len(seconds) == 0 {
		return 0
	}
	return time.Duration(seconds[len(seconds)/2]) * time.Second
}
