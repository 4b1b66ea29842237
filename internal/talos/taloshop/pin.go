package taloshop

import (
	"cmp"
	"context"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// pins are the images that a node runs and its config leaves to Talos's default, which each Talos release moves.
func pins(node cluster.Node, config *machineconfig.Config) map[cluster.Process]string {
	images := map[cluster.Process]string{}
	for _, process := range cluster.Processes() {
		unused := (!node.ControlPlane && process != cluster.Kubelet) || (process == cluster.Proxy && config.ProxyDisabled())
		if unused || config.Image(process) != "" {
			continue
		}
		// A component whose pod is missing would come back at the version of the others.
		if running := cmp.Or(node.Runs[process].Version, node.KubernetesVersion()); !running.IsZero() {
			images[process] = process.DefaultRepository() + ":" + running.Tag()
		}
	}
	return images
}

func pinImages(ctx context.Context, env plan.Env, node cluster.Node) error {
	changed, err := nodeops.EditConfig(ctx, env, node, func(config *machineconfig.Config) error {
		images := pins(node, config)
		for _, process := range cluster.Processes() {
			if image, ok := images[process]; ok {
				if err := config.SetImage(process, image); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if changed && err == nil {
		env.Say("%s: pinned its Kubernetes images at what it runs", node.Name)
	}
	return err
}

// alignInstallImage makes the config name what the node runs. Talos ignores that field in an upgrade, but a later
// reinstall from a stale one would bring back an old version, or drop extensions.
func alignInstallImage(ctx context.Context, env plan.Env, t target) error {
	_, err := nodeops.EditConfig(ctx, env, t.Node, func(config *machineconfig.Config) error {
		if !config.HasInstall() {
			return nil
		}
		return config.SetInstallImage(t.image.String())
	})
	return err
}
