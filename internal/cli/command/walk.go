package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/program/reinstall"
)

// exportFile is the stack's state from before a hop, in that hop's backup.
const exportFile = "stack-export.json"

const goOn = "run this again to go on"

// walker makes the hops of a route. It keeps nothing between runs: going on is planning again.
type walker struct {
	*terminal
	*routePlan
	stack   *stack.Stack
	conn    *session.Session
	backups *backup.Store
	// answers is nil when the operator has said yes to everything.
	answers *bufio.Reader
	// log takes Pulumi's output.
	log  io.Writer
	done int
}

func (f *routeFlags) walk(ctx context.Context, t *terminal, wanted compat.State) error {
	s, settings, err := f.open(ctx, t)
	if err != nil {
		return err
	}
	w := &walker{terminal: t, stack: s, log: t.Out}
	if w.backups, err = settings.Store(); err != nil {
		return err
	}
	if w.conn, err = settings.Connect(ctx, session.ToChange); err != nil {
		return err
	}
	defer w.conn.Close()
	if w.routePlan, err = planFrom(ctx, w.conn, s.Config, wanted); err != nil {
		return err
	}
	if len(w.managed) == 0 {
		return fmt.Errorf("the stack %s manages no version yet; run `hop init` first", s.Name)
	}
	if f.noWaivers {
		w.avoidWaivers()
	}
	if !f.yes {
		w.answers = bufio.NewReader(t.In)
	}
	if t.json {
		w.log = t.Err
	}

	w.say("%s", w.routePlan)
	err = w.walk(ctx)
	if t.json {
		err = errors.Join(err, t.print("", w.asJSON(w.done)))
	}
	return err
}

func (w *walker) say(format string, args ...any) {
	fmt.Fprintln(w.log, report.Printable(fmt.Sprintf(format, args...)))
}

func (w *walker) walk(ctx context.Context) error {
	if len(w.missing) > 0 {
		return exit{exitWaiting, fmt.Sprintf("nothing was changed: the route needs %s that the config lacks; add what is listed above, or pass --no-waivers",
			report.Count(len(w.missing), "waiver"))}
	}
	switch trial, _ := w.stack.Config.Lookup("kubeTrial"); {
	case trial == "true" && w.route.Moves(cluster.Kubernetes):
		return exit{exitWaiting, "nothing was changed: the route moves Kubernetes for good, and kubeTrial is true; set it to false, or make that hop with `pulumi up`"}
	case trial != "true" && w.onTrial && len(w.route) > 0 && !w.route.Moves(cluster.Kubernetes) && w.managed[cluster.Kubernetes] != nil:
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
			chosen, _ := version.Parse(entry.Value)
			if chosen.Line() != step.To.Line() || chosen.Less(step.To) {
				return exit{exitWaiting, fmt.Sprintf("%s, needs a version: the catalog lists no patch of %s; set %s to the newest, and %s", where, step.To.Line(), entry.Path, goOn)}
			}
			step.To, step.AnyPatch = chosen, false
		}
		w.say("\nHop %d of %d: %s", i+1, len(w.route), step)
		state[step.Component] = step.To
		if err := w.hop(ctx, step, state); err != nil {
			return fmt.Errorf("stopped at %s: %w", where, err)
		}
		w.done++
	}
	if w.done > 0 {
		w.say("\nThe route is done, after %s. Commit the stack config.", report.Count(w.done, "hop"))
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
		if written, _ := version.Parse(entry.Value); written != w.start[component] && !w.route.Moves(component) {
			return fmt.Errorf("nothing was changed: %s is %s, but %s runs and this route does not move it; set it back, or make it a target",
				entry.Path, entry.Value, compat.Name(w.cat, component, w.start[component]))
		}
	}
	return nil
}

// hop puts the config back unless the update has begun. From then on the config must keep naming the hop's target.
func (w *walker) hop(ctx context.Context, step route.Step, state compat.State) error {
	before := maps.Clone(w.managed)
	export, err := w.prepare(ctx, step, state)
	if err != nil {
		return errors.Join(err, w.restore(context.WithoutCancel(ctx), before))
	}

	backups := w.backups
	older := backups.Folders()
	err = explain(ctx, "update", w.stack.Update(ctx, w.log))
	for _, folder := range backups.Folders() {
		if !slices.Contains(older, folder) {
			err = errors.Join(err, backups.Attach(folder, exportFile, export))
		}
	}
	if err == nil {
		return w.verify(ctx, step)
	}
	if progress, _, _ := w.conn.Kube.Progress(ctx); slices.ContainsFunc(slices.Collect(maps.Values(progress)), func(r cluster.Record) bool { return r.State() == cluster.Paused }) {
		return exit{exitWaiting, "it is paused; " + goOn}
	}
	return err
}

// prepare does all that comes before the update, and returns the stack's state.
func (w *walker) prepare(ctx context.Context, step route.Step, state compat.State) ([]byte, error) {
	// Every version is set, since one that was edited ahead would otherwise hop out of turn.
	for _, component := range route.InOrder(state) {
		for i, entry := range w.managed[component] {
			// Of several releases of one chart, one may be ahead of the route for good.
			if written, _ := version.Parse(entry.Value); written == state[component] || i > 0 && state[component].Less(written) {
				continue
			}
			if err := w.set(ctx, component, i, component.Spell(state[component])); err != nil {
				return nil, err
			}
		}
	}
	if err := w.stack.Preview(ctx, w.log); err != nil {
		return nil, explain(ctx, "preview", err)
	}
	if err := w.refuseReinstalls(ctx); err != nil {
		return nil, err
	}
	if err := w.confirm(ctx, step); err != nil {
		return nil, err
	}
	return w.stack.Export(ctx)
}

// refuseReinstalls judges the steps of all providers, since the update takes them all. The program may have no guard.
func (w *walker) refuseReinstalls(ctx context.Context) error {
	preview, err := w.stack.PreviewJSON(ctx)
	if err != nil {
		return explain(ctx, "preview", err)
	}
	steps, err := review.Read(strings.NewReader(preview), reinstall.Rule{})
	if err == nil && len(steps.Reinstalls) > 0 {
		return errors.New(strings.Join(steps.Reinstalls, "\n"))
	}
	return err
}

// explain adds the next step to an error whose cause Pulumi has just printed.
func explain(ctx context.Context, operation string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the %s was interrupted; %s", operation, goOn)
	}
	return fmt.Errorf("%w; fix what it names above, and %s", err, goOn)
}

func (w *walker) set(ctx context.Context, component cluster.Component, i int, value string) error {
	// Earlier copies of the map keep what it had.
	entries := slices.Clone(w.managed[component])
	entries[i].Value, w.managed[component] = value, entries
	w.say("Setting %s to %s", entries[i].Path, value)
	return w.stack.Set(ctx, entries[i].Path, value)
}

func (w *walker) restore(ctx context.Context, before map[cluster.Component][]stack.Version) error {
	var errs []error
	for _, component := range slices.Sorted(maps.Keys(before)) {
		for i, entry := range before[component] {
			if entry != w.managed[component][i] {
				errs = append(errs, w.set(ctx, component, i, entry.Value))
			}
		}
	}
	return errors.Join(errs...)
}

func (w *walker) confirm(ctx context.Context, step route.Step) error {
	if w.answers == nil {
		return nil
	}
	answer, err := w.ask(ctx, w.answers, fmt.Sprintf("Make this hop, %s? [y/N]", step))
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		err = exit{exitWaiting, "it was not confirmed; answer yes, or pass --yes"}
	}
	return err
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
