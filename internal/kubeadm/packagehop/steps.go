package packagehop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/hops/reboothop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (r *rollout) fetch(ctx context.Context, env plan.Env) error {
	var nodes []cluster.Node
	hosts := map[string]*host{}
	for _, h := range r.hosts {
		nodes, hosts[h.Name] = append(nodes, h.Node), h
	}
	return env.Pull(ctx, func(string) { env.Awaiting("packages on " + report.Count(len(nodes), "node")) }, nodes, func(ctx context.Context, node cluster.Node) error {
		h := hosts[node.Name]
		all := r.pins[h.release]
		fields, err := r.client.Change(ctx, node, kubeadm.Script("packages-fetch", r.Label, all.preferences(r.rules.Kubernetes), all.String()), nil)
		if err != nil || slices.Equal(parseSimulation(fields["simulation"]), h.changes) {
			return err
		}
		return errors.New("its repositories or its packages have changed since the plan was made; preview again")
	})
}

func (r *rollout) step(h *host) plan.Step {
	u := &upgrade{rollout: r, host: h}
	return plan.Step{
		Node: h.Node, Disruption: plan.Reboot, Hooks: true, Parallel: true,
		Done: func(now cluster.Node) bool { return now.Finished(r.Label) },
		Recheck: func(now cluster.Node) error {
			if now.BootID != h.BootID {
				return errors.New("it has rebooted, as kured or unattended-upgrades may make it")
			}
			return nil
		},
		Await: u.awaitLock, Install: u.install, RebootDue: u.rebootDue, Apply: reboothop.Restart, Commit: u.commit,
		CannotUndo: func(context.Context, plan.Env) string { return "apt has no undo" },
	}
}

// upgrade is the step of one host.
type upgrade struct {
	*rollout
	host *host
}

// awaitLock comes before the drain, since the holder may take an hour. hop never ends it.
func (u *upgrade) awaitLock(ctx context.Context, env plan.Env) error {
	name, told := u.host.Name, false
	err := wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		fields, err := u.client.Ask(ctx, env.Node, kubeadm.Script("packages-lock"))
		holders := strings.Join(fields.Lines("holders"), " and ")
		if err != nil || holders == "" {
			return err
		} else if !told {
			told = true
			env.Say("%s: waiting for dpkg's lock, which %s holds", name, holders)
		}
		return fmt.Errorf("%s holds dpkg's lock on %s", holders, name)
	})
	if err != nil {
		return fmt.Errorf("%s was not drained, %w", name, err)
	}
	now, err := u.read(ctx, env.Node)
	if err != nil {
		return err
	}
	var changed []string
	for name, at := range now.installed {
		if u.host.installed[name] != at {
			changed = append(changed, name+" "+at)
		}
	}
	if slices.Sort(changed); len(changed) > 0 {
		env.Warn("Something else has installed %s on %s since the plan was made.", spelling.Some(changed, 5, ", "), name)
	}
	return nil
}

func (u *upgrade) install(ctx context.Context, env plan.Env) error {
	name, removals := u.host.Name, "keep"
	if slices.ContainsFunc(u.host.changes, func(c change) bool { return c.to == "" }) {
		removals = "remove"
	}
	err := u.client.RunJob(ctx, env.Node, "OS packages "+u.Label, kubeadm.Script("packages-upgrade", u.Label, removals), env.Policy.Rollout.Timeouts.Node, env.Awaiting)
	if err != nil {
		return plan.HalfApplied{Err: fmt.Errorf("apt did not finish on %s, which stays cordoned and was not rebooted:\n%w\nIts whole output is in /var/lib/hop/job/log there", name, err)}
	}
	env.Say("%s: upgraded %s", name, report.Count(len(u.host.changes), "package"))
	fields, err := u.client.Ask(ctx, env.Node, kubeadm.Script("packages-kept", u.Label))
	if kept := fields.Lines("kept"); len(kept) > 0 {
		env.Warn("%s keeps its edited config files. Compare them with the new ones: %s.", name, strings.Join(kept, ", "))
	}
	return err
}

func (u *upgrade) rebootDue(ctx context.Context, env plan.Env) (bool, error) {
	now, err := u.read(ctx, env.Node)
	if err != nil {
		return false, err
	}
	// What an earlier run has installed is no longer among the changes.
	sensitive := u.host.begun || slices.ContainsFunc(u.host.changes, func(c change) bool { return u.rules.Kind(c.name) != "" })
	if u.OnlyIfNeeded && !sensitive && !now.rebootRequired {
		env.Say("%s needs no reboot", u.host.Name)
		return false, u.label(ctx, u.host, "")
	}
	findings, err := u.client.NextBoot(ctx, env.Node)
	for _, finding := range findings {
		if !slices.Contains(u.knownBootProblems, finding) {
			return false, fmt.Errorf("%s has its packages, and was not rebooted: %w", u.host.Name, finding)
		}
	}
	if err != nil {
		return false, err
	}
	return true, u.label(ctx, u.host, env.Node.BootID)
}

// label notes that a host has the packages. With a boot, it is finished only once it has left that.
func (r *rollout) label(ctx context.Context, h *host, boot string) error {
	_, err := r.client.Change(ctx, h.Node, kubeadm.Script("packages-label", r.Label, boot), nil)
	if err == nil && boot == "" {
		_, err = r.client.Change(ctx, h.Node, kubeadm.Script("packages-forget", r.Label), nil)
	}
	return err
}

// commit frees the disk. The next label does that too, so a failure is not the hop's.
func (u *upgrade) commit(ctx context.Context, _ plan.Env) error {
	_, _ = u.client.Change(ctx, u.host.Node, kubeadm.Script("packages-forget", u.Label), nil)
	return nil
}
