package runner

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/client/alertmanager"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	// silenceLasts outlasts the reboot of the node that Alertmanager itself runs on, and is all that a killed run leaves.
	silenceLasts = 10 * time.Minute
	silenceRenew = time.Minute
)

// silence mutes the alerts of a batch's nodes until lift is called. Alertmanager being unreachable stops no hop.
func (r *run) silence(ctx context.Context, b batch) (lift func()) {
	wanted := r.Policy.Rollout.Silence
	if wanted == nil || b.first().Node.Address == "" {
		return func() {}
	}
	client, silences := alertmanager.Client{Alerts: wanted.Alerts, Kube: r.Kube}, r.silences(wanted, b)
	hold := func(ctx context.Context) error {
		for _, silence := range silences {
			if err := client.Hold(ctx, silence, silenceLasts); err != nil {
				return err
			}
		}
		return nil
	}
	if err := hold(ctx); err != nil && ctx.Err() == nil {
		r.Warn("The alerts of %s are not silenced: %v", strings.Join(b.nodes(), " and "), err)
	}

	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-renewing.Done():
				return
			case <-time.After(min(silenceRenew, r.Policy.Rollout.Timeouts.Gate/4)):
				_ = hold(ctx) // The next round tries again.
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		ctx, cancel := urgent.CleanUp(ctx)
		defer cancel()
		for _, silence := range silences {
			if err := client.Expire(ctx, silence); err != nil {
				r.Warn("A silence for %s stays for up to %s: %v", strings.Join(b.nodes(), " and "), silenceLasts, err)
				return
			}
		}
	}
}

// silences has one for each label, since a silence's matchers must all match.
func (r *run) silences(wanted *policy.Silence, b batch) (all []*alertmanager.Silence) {
	var names []string
	for _, t := range b.tasks {
		names = append(names, regexp.QuoteMeta(t.Node.Name), `\[?`+regexp.QuoteMeta(t.Node.Address)+`\]?`)
	}
	for _, label := range wanted.NodeLabels {
		silence := &alertmanager.Silence{
			Comment:  r.plan.title + " at " + strings.TrimPrefix(r.Place(), " at "),
			Matchers: []policy.Matcher{{Name: label, Value: "(" + strings.Join(names, "|") + `)(:\d+)?`, IsRegex: true, IsEqual: true}},
		}
		for _, text := range wanted.Matchers {
			matcher, _ := policy.ParseMatcher(text) // The inputs were checked.
			silence.Matchers = append(silence.Matchers, matcher)
		}
		all = append(all, silence)
	}
	return all
}
