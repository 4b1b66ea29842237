package taloshop

import (
	"context"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// thenNameInstallers says, once an action has passed, which installer each node's config has after the hop.
func (r *rollout) thenNameInstallers(action plan.Action) plan.Action {
	return func(ctx context.Context, env plan.Env) error {
		if err := action.Do(ctx, env); err != nil {
			return err
		}
		var lines machineconfig.ImageLines
		for _, t := range slices.Concat(r.done, r.due) {
			if config, err := machineconfig.Parse(t.Config); err == nil && config.HasInstall() {
				lines.Add(t.Name, config.InstallImageField(), t.image.String())
			}
		}
		if advice := lines.Advice("a reinstall from them brings the old Talos back"); advice != "" {
			env.Say("%s", advice)
		}
		return nil
	}
}
