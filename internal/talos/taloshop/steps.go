package taloshop

import (
	"context"
	"errors"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func (r *rollout) steps(s *session.Observation) []plan.Step {
	steps := []plan.Step{{Name: "the machine configs", Apply: r.prepareConfigs}}
	for _, t := range r.done {
		if t.bootedUnverified(s) {
			step := t.step()
			step.CannotUndo = cannotUndo(version.MustParse(s.Last.From))
			steps = append(steps, step)
		}
	}
	for _, t := range r.due {
		if open, installed := t.installedNotBooted(s); installed {
			steps = append(steps, t.bootWhatIsInstalled(open))
		}
	}
	steps = append(steps, r.etcdMove(s).Steps(s)...)
	for _, t := range r.due {
		step := t.step()
		step.PullsAtBoot = t.stages(s)
		steps = append(steps, step)
	}
	// A step of its own would let a closed window hold back a hop that is done.
	last := &steps[len(steps)-1]
	if last.Disruption == plan.None {
		last.Verify = r.thenNameInstallers(last.Verify)
	} else {
		last.Commit = r.thenNameInstallers(last.Commit)
	}
	return steps
}

// installedNotBooted gives the step of an earlier run that may have changed the node's next boot.
func (t target) installedNotBooted(s *session.Observation) (cluster.Step, bool) {
	open, midStep := s.OpenStep(t.Node)
	// Before 1.13 a node that accepts an upgrade reboots by itself, so one that still runs never accepted it.
	return open, midStep && (open.Action != cluster.Install || talos.HasLifecycle(t.OS.Version))
}

// step is the whole change of one node, in the way of the Talos that it runs now.
func (t target) step() plan.Step {
	step := plan.Step{
		Node: t.Node, Disruption: plan.Reboot, Hooks: true, Parallel: true, Image: t.image.String(),
		Done:       func(now cluster.Node) bool { return t.image.Runs(now.Machine) },
		Recheck:    t.recheck,
		Fetch:      t.fetchEtcd,
		Apply:      t.upgradeInOneCall,
		Booted:     t.booted,
		Commit:     t.finish,
		CannotUndo: cannotUndo(version.Version{}),
		Undo:       rollBack,
	}
	if nodeops.InstallsApart(t.Node) {
		apart := &installation{target: t}
		step.Fetch, step.Install, step.Apply = apart.fetch, apart.install, reboot
	}
	return step
}

// bootWhatIsInstalled deals with a node that an earlier run left between install and reboot. A second install would
// overwrite the boot entry of the running version, and with it the way back. So it reboots the node, and looks.
func (t target) bootWhatIsInstalled(open cluster.Step) plan.Step {
	return plan.Step{
		Node: t.Node, Disruption: plan.Reboot, Hooks: true, Begun: open.Action == cluster.Rollback,
		Done: func(now cluster.Node) bool { return now.BootID != open.BootID },
		Install: func(ctx context.Context, env plan.Env) error {
			env.Say("%s was left at its %s; rebooting it to see what it boots", t.Name, open.Action)
			return nodeops.AwaitInstaller(ctx, env, env.Node)
		},
		Apply:  reboot,
		Commit: t.finish,
		CannotUndo: func(ctx context.Context, env plan.Env) string {
			if env.Node.SameImage(env.Before.Machine) {
				return "it runs the old image already"
			}
			return cannotUndo(t.OS.Version)(ctx, env)
		},
		Undo: rollBack,
	}
}

// bootedUnverified reports whether an earlier run of this hop rebooted the node into its image, and died before it was back.
func (t target) bootedUnverified(s *session.Observation) bool {
	recorded, ok := s.Last.Steps[t.Address]
	_, err := version.Parse(s.Last.From)
	return ok && err == nil && s.Resumes(t.OS.Version.Tag()) && imageref.Version(recorded.Image) == t.OS.Version
}

func (r *rollout) prepareConfigs(ctx context.Context, env plan.Env) error {
	for _, t := range r.due {
		if err := pinImages(ctx, env, t.Node); err != nil {
			return err
		}
	}
	for _, t := range r.done {
		if err := alignInstallImage(ctx, env, t); err != nil {
			return err
		}
	}
	return nil
}

func (t target) recheck(now cluster.Node) error {
	config, err := machineconfig.Parse(now.Config)
	switch {
	case err != nil:
		return err
	case len(pins(now, config)) > 0:
		return errors.New("its config no longer pins the Kubernetes images")
	case !slices.Equal(nodeops.KernelArgs(now), nodeops.KernelArgs(t.Node)):
		return errors.New("it has other machine.install.extraKernelArgs")
	}
	return nil
}
