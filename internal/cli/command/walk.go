package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
)

const goOn = "run this again to go on"

// walker makes the hops of a route. It keeps nothing between runs: going on is planning again.
type walker struct {
	update
	*routePlan
	conn *session.Session
	done int
}

func (f *routeFlags) walk(ctx context.Context, t *terminal, wanted compat.State) error {
	p, settings, err := f.open(ctx, t)
	if err != nil {
		return err
	}
	if err := p.Validate(); err != nil {
		return err
	}
	w := &walker{update: update{terminal: t, project: p, screen: t.screen()}}
	settings.Awaiting = t.Status
	if w.conn, err = settings.Connect(ctx, session.ToChange); err != nil {
		return err
	}
	defer w.conn.Close()
	// What a killed run has started on a host goes on by itself, and moves the route's start.
	if err := w.conn.AwaitIdle(ctx, t.Status); err != nil {
		return err
	}
	if w.routePlan, err = planFrom(ctx, w.conn, p, wanted); err != nil {
		return err
	}
	if len(w.managed) == 0 {
		return fmt.Errorf("%s manages no version yet; run `hop init` first", p.About().Name)
	}
	if f.noWaivers {
		w.avoidWaivers()
	}
	if !f.yes {
		w.answers = bufio.NewReader(t.In)
	}

	w.screen.Say("%s%s", report.Heading(w.conn.ClusterName(ctx)), w.routePlan)
	err = w.walk(ctx)
	if w.done > 0 {
		w.nameStaleConfigs(ctx, settings)
	}
	if w.screen.Summary(); err == nil && w.done > 0 {
		w.screen.Say("\nThe route is done, after %s. Commit the config.", report.Count(w.done, "hop"))
	}
	if t.json {
		err = errors.Join(err, t.print("", w.asJSON(w.done)))
	}
	return err
}

func (w *walker) walk(ctx context.Context) error {
	if len(w.missing) > 0 {
		return exit{exitWaiting, fmt.Sprintf("nothing was changed: the route needs %s that the config lacks; add what is listed above, or pass --no-waivers",
			report.Count(len(w.missing), "waiver"))}
	}
	switch {
	case w.wantsTrial && w.route.Moves(cluster.Kubernetes):
		return exit{exitWaiting, "nothing was changed: the route moves Kubernetes for good, and kubeTrial is true; set it to false, or make that hop with `" + w.about.Update + "`"}
	case !w.wantsTrial && w.onTrial && len(w.route) > 0 && !w.route.Moves(cluster.Kubernetes) && w.managed[cluster.Kubernetes] != nil:
		return errors.New("nothing was changed: Kubernetes is on trial and this route leaves it so, but an update would make it final; set kubeTrial to true, or make Kubernetes a target")
	}
	if err := w.unrelatedEdit(); err != nil {
		return err
	}
	state, written := maps.Clone(w.start), maps.Clone(w.managed)
	for i, step := range w.route {
		where := fmt.Sprintf("hop %d of %d, %s", i+1, len(w.route), step)
		if step.Owner != "" {
			return exit{exitWaiting, fmt.Sprintf("%s, is yours to make: raise it through %s, and %s", where, step.Owner, goOn)}
		}
		if step.AnyPatch {
			// A minor's first release is the one that most needs its patches.
			entry := written[step.Component][0]
			chosen := entry.Value
			if chosen.Line() != step.To.Line() || chosen.Less(step.To) {
				return exit{exitWaiting, fmt.Sprintf("%s, needs a version: the catalog lists no patch of %s; set %s to the newest, and %s", where, step.To.Line(), entry.Path, goOn)}
			}
			step.To, step.AnyPatch = chosen, false
		}
		w.screen.Say("\nHop %d of %d: %s", i+1, len(w.route), step)
		state[step.Component] = step.To
		if err := w.hop(ctx, step, state); err != nil {
			return fmt.Errorf("stopped at %s: %w", where, err)
		}
		w.done++
	}
	return nil
}

// unrelatedEdit finds a version that was edited for a hop outside this route, which the first update would make unasked.
func (w *walker) unrelatedEdit() error {
	for _, component := range route.InOrder(w.start) {
		if w.managed[component] == nil || len(w.route) == 0 {
			continue
		}
		entry := w.managed[component][0]
		if entry.Value != w.start[component] && !w.route.Moves(component) {
			return fmt.Errorf("nothing was changed: %s is %s, but %s runs and this route does not move it; set it back, or make it a target",
				entry.Path, entry.Written, compat.Name(w.cat, component, w.start[component]))
		}
	}
	return nil
}

// hop puts the config back unless the update has begun. From then on the config must keep naming the hop's target.
func (w *walker) hop(ctx context.Context, step route.Step, state compat.State) error {
	before := maps.Clone(w.managed)
	if err := w.prepareHop(ctx, step, state); err != nil {
		return errors.Join(err, w.restore(context.WithoutCancel(ctx), before))
	}
	if err := w.apply(ctx); err != nil {
		return fmt.Errorf("%w\nTo go on with the route, run this command again.", err) //nolint:revive,staticcheck // a message for the operator
	}
	return w.verify(ctx, step)
}

// prepareHop does all that comes before the update.
func (w *walker) prepareHop(ctx context.Context, step route.Step, state compat.State) error {
	// Every version is set, since one that was edited ahead would otherwise hop out of turn.
	for _, component := range route.InOrder(state) {
		for i, entry := range w.managed[component] {
			// Of several releases of one chart, one may be ahead of the route for good.
			if written := entry.Value; written == state[component] || i > 0 && state[component].Less(written) {
				continue
			}
			if err := w.set(ctx, component, i, component.Spell(state[component])); err != nil {
				return err
			}
		}
	}
	if _, err := w.preview(ctx); err != nil {
		return err
	}
	return w.confirm(ctx, fmt.Sprintf("Make this hop, %s?", step))
}

func (w *walker) set(ctx context.Context, component cluster.Component, i int, value string) error {
	// Earlier copies of the map keep what it had.
	entries := slices.Clone(w.managed[component])
	entries[i].Value, entries[i].Written, w.managed[component] = spec.VersionOf(value), value, entries
	w.screen.Say("Setting %s to %s", entries[i].Path, value)
	return w.project.Set(ctx, entries[i].Path, value)
}

func (w *walker) restore(ctx context.Context, before map[cluster.Component][]spec.Version) error {
	var errs []error
	for _, component := range slices.Sorted(maps.Keys(before)) {
		for i, entry := range before[component] {
			if entry != w.managed[component][i] {
				errs = append(errs, w.set(ctx, component, i, entry.Written))
			}
		}
	}
	return errors.Join(errs...)
}

// verify sees the hop's version on every node, which an update under rollout.only or rollout.skip does not promise.
func (w *walker) verify(ctx context.Context, step route.Step) error {
	at, err := readVersions(ctx, w.conn)
	if err != nil {
		return fmt.Errorf("the update succeeded, but was not followed up: %w; %s", err, goOn)
	}
	for _, runs := range []version.Version{at.Lowest[step.Component], at.Highest[step.Component]} {
		if runs != step.To {
			return fmt.Errorf("the update succeeded, but %s still runs; a route needs every node, so check rollout.only and rollout.skip",
				compat.Name(w.cat, step.Component, runs))
		}
	}
	return nil
}
