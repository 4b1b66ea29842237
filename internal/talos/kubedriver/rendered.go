package kubedriver

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// nameImagesAfter has the last step say what the configs now hold. A step of its own would let a closed window hold
// back a hop that is done.
func (r *rollout) nameImagesAfter(step *plan.Step) {
	last := &step.Commit
	if step.Disruption == plan.None {
		last = &step.Verify
	}
	action := *last
	*last = func(ctx context.Context, env plan.Env) error {
		err := action.Do(ctx, env)
		if err == nil {
			r.nameImages(ctx, env)
		}
		return err
	}
}

// nameImages reads the nodes again, since an earlier run may have made some of the moves.
func (r *rollout) nameImages(ctx context.Context, env plan.Env) {
	var lines machineconfig.ImageLines
	for _, node := range env.Cluster.Nodes {
		// This is advice, and a node that does not answer is for the gates to find.
		if node.Unreachable != "" || env.ReadMachine(ctx, &node) != nil {
			continue
		}
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			continue
		}
		for _, process := range cluster.Processes() {
			if image := config.Image(process); imageref.Version(image) == r.Target {
				lines.Add(node.Name, config.ImageField(process), image)
			}
		}
	}
	if advice := lines.Advice("`talosctl apply-config` takes Kubernetes back"); advice != "" {
		env.Say("%s", advice)
	}
}
