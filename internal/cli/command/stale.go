package command

import (
	"context"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/confighop"
)

const renderAgain = "hop never applies those, but `talosctl apply-config` would. Render the files again, and commit them."

func withStaleConfig(drifts []confighop.NodeDrift) []confighop.NodeDrift {
	return slices.DeleteFunc(slices.Clone(drifts), func(d confighop.NodeDrift) bool { return len(d.Stale) == 0 })
}

// nameStaleConfigs lists the lines of the project's rendered configs that a hop has left behind. The hop is done, so
// a failure here only warns.
func (u update) nameStaleConfigs(ctx context.Context, settings spec.Settings) {
	stale, err := u.staleConfigs(ctx, settings)
	if err != nil && ctx.Err() == nil {
		u.screen.Warn("the rendered configs were not compared with the nodes; run `hop drift`: " + err.Error())
	}
	if len(stale) == 0 {
		return
	}
	u.screen.Say("\nThe project's rendered configs name other images than the nodes have. %s", renderAgain)
	for len(stale) > 0 {
		lines := stale[0].Stale
		var nodes []string
		stale = slices.DeleteFunc(stale, func(d confighop.NodeDrift) bool {
			alike := slices.Equal(d.Stale, lines)
			if alike {
				nodes = append(nodes, d.Node)
			}
			return alike
		})
		u.screen.Say("  %s\n    %s", spelling.Some(nodes, 10, ", "), strings.Join(lines, "\n    "))
	}
}

func (u update) staleConfigs(ctx context.Context, settings spec.Settings) ([]confighop.NodeDrift, error) {
	config, err := u.project.Spec()
	if err != nil {
		return nil, nil // A program of the operator's own has no configs that hop could know.
	}
	given, _ := spec.Find[spec.MachineConfig](config)
	wanted := given.Wanted(config.Dir, u.secrets...)
	if len(wanted.Configs) == 0 {
		return nil, nil
	}
	u.secrets = append(u.secrets, wanted.SecretValues()...)
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	drifts, err := confighop.Drift(ctx, conn, wanted)
	return withStaleConfig(drifts), err
}
