package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Outcome is what some scenes have shown.
type Outcome struct {
	Findings []guard.Finding
	// Served are the kinds that their API servers serve.
	Served []schema.GroupVersionKind
	// NotRun says why some could not be played.
	NotRun error

	began  time.Time
	scenes int
}

// PlayAll plays the scenes side by side. next is the advice for a binary that rejects its part.
func PlayAll(ctx context.Context, env plan.Env, scenes []Scene, next string) Outcome {
	env.Awaiting("the rehearsal")
	var mu sync.Mutex
	o := Outcome{began: time.Now(), scenes: len(scenes)}
	o.NotRun = session.Each(ctx, scenes, func(ctx context.Context, scene Scene) error {
		kinds, err := scene.Play(ctx, env.Kube, env.Policy.Rollout.Timeouts.Pull)
		mu.Lock()
		defer mu.Unlock()
		o.Served = append(o.Served, kinds...)
		if rejected, ok := errors.AsType[Rejected](err); ok {
			o.Findings = append(o.Findings, guard.Rehearsed(scene.Node.Name, rejected.Container, rejected.Error(), next))
		} else if err != nil {
			return fmt.Errorf("%s: %w", scene.Node.Name, err)
		}
		return nil
	})
	return o
}

// Judge fails for a finding that is not waived. Otherwise it says how the rehearsal of something went, unless NotRun is set.
func (o Outcome) Judge(ctx context.Context, env plan.Env, hop guard.Hop, something string) error {
	verdict := guard.Evaluate(hop, o.Findings, env.Policy.Waivers)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(verdict.Stopping()) > 0:
		return errors.New(strings.TrimSpace(report.Plan{Headline: "the rehearsal failed", Verdict: verdict}.String()))
	case slices.ContainsFunc(o.Findings, func(f guard.Finding) bool { return f.Level != guard.Warn }):
		env.Warn("The rehearsal of %s failed, and that is waived.", something)
	case o.NotRun == nil && o.scenes > 0:
		env.Say("The rehearsal of %s passed, after %s", something, time.Since(o.began).Round(time.Second))
	}
	return nil
}
