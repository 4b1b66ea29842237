package kubehop

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// imageAt is the image that the component has now, at another version.
func (c component) imageAt(v version.Version) string { return retag(c.spec.Image, v) }

// retag keeps an image's registry and flavour. One that is at the version already keeps its digest too.
func retag(image string, v version.Version) string {
	ref, err := imageref.Parse(image)
	if err != nil || imageref.Version(image) == v {
		return image
	}
	return ref.At(v).String()
}

// setImage is, outside a trial, the only edit that this hop makes to a machine config.
func setImage(process cluster.Process, image string) func(*machineconfig.Config) error {
	return func(config *machineconfig.Config) error { return config.SetImage(process, image) }
}

// pull gets every image onto every node that needs it, so that a missing one stops the hop before its first change.
func (r *rollout) pull(ctx context.Context, env plan.Env) error {
	moves := r.moves(cluster.Processes()...)
	onNode := byNode(moves)
	return nodeops.Pull(ctx, env, nodesOf(moves), func(ctx context.Context, node cluster.Node) error {
		pulls, ctx := errgroup.WithContext(ctx)
		for _, c := range onNode[node.Name] {
			image, store := c.imageAt(r.target), talos.CRI
			if c.process == cluster.Kubelet {
				store = talos.System
			}
			pulls.Go(func() error {
				if err := env.Talos.PullImage(ctx, node, image, store); err != nil {
					return fmt.Errorf("cannot pull %s: %w", image, err)
				}
				return nil
			})
		}
		return pulls.Wait()
	})
}
