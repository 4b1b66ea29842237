package confighop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/rehearsal"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// newFlags are those of one component on one node.
type newFlags struct {
	change
	process cluster.Process
	flags   []string
}

// planRehearsal has the components try their new flags first. A hop that resumes or goes back does not wait for that.
func planRehearsal(s *session.Observation, changes []change, p *plan.Plan) {
	due := toRehearse(changes, s.Catalog)
	if len(due) == 0 || s.Resumes(p.To) || s.IsRollback(p.To) {
		return
	}
	p.Rows = append(p.Rows, report.Row{Label: "first", Text: "a rehearsal: the components start with their new flags, in pods of their own"})
	p.Prepare = func(ctx context.Context, env plan.Env) error {
		scenes, notCast := scenesOf(ctx, env, due)
		o := rehearsal.PlayAll(ctx, env, scenes, "Correct that flag in the config.")
		redact := func(text string) string {
			for _, d := range due {
				text = d.wanted.Redact(text)
			}
			return text
		}
		for i := range o.Findings {
			o.Findings[i].Seen = redact(o.Findings[i].Seen)
		}
		if o.NotRun = errors.Join(notCast, o.NotRun); o.NotRun != nil && ctx.Err() == nil {
			env.Say("The rehearsal could not run: %s", redact(o.NotRun.Error()))
		}
		return o.Judge(ctx, env, guard.Hop{Component: cluster.MachineConfig, Target: p.To, Digest: p.Digest}, "the new flags")
	}
}

// toRehearse keeps the components whose coming command line is known.
func toRehearse(changes []change, cat *catalog.Catalog) (due []newFlags) {
	for _, c := range changes {
		processes := []cluster.Process{cluster.Kubelet}
		if c.ControlPlane {
			processes = append(processes, cluster.APIServer, cluster.ControllerManager, cluster.Scheduler)
		}
		for _, process := range processes {
			flags := slices.DeleteFunc(c.wanted.NewFlags(c.live, process), func(flag string) bool { return rehearsal.Overrides(process, flag) })
			rewrites := slices.ContainsFunc(cat.RewritingFlags[process], func(prefix string) bool {
				return slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--"+prefix) })
			})
			if len(flags) > 0 && !rewrites && c.Ready() && !c.rejected() {
				due = append(due, newFlags{c, process, flags})
			}
		}
	}
	return due
}

func scenesOf(ctx context.Context, env plan.Env, due []newFlags) ([]rehearsal.Scene, error) {
	var scenes []rehearsal.Scene
	for _, d := range due {
		running, err := d.running(ctx, env)
		if err != nil {
			return nil, err
		}
		scenes = append(scenes, rehearsal.Scene{
			Node: d.Node, Etcd: nodeops.ScratchEtcd(env.Observation), Running: []rehearsal.Part{running}, Coming: []rehearsal.Part{running.WithFlags(d.flags)},
		})
	}
	return rehearsal.Distinct(ctx, env.Machines, scenes), nil
}

func (d newFlags) running(ctx context.Context, env plan.Env) (rehearsal.Part, error) {
	if d.process != cluster.Kubelet {
		return rehearsal.StaticPod(ctx, env.Kube, d.Node, d.process)
	}
	// A kubelet's complaint is read from its pod's log, which takes the same way as a forwarded port.
	if _, err := rehearsal.StaticPod(ctx, env.Kube, env.Cluster.ControlPlanes()[0], cluster.APIServer); err != nil {
		return rehearsal.Part{}, err
	}
	specs, err := talos.Of(env.Machines).Specs(ctx, d.Node)
	return nodeops.KubeletPart(specs[cluster.Kubelet]), err
}
