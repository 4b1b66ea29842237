package nodeops

import (
	"context"
	"fmt"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// KernelArgs are the extraKernelArgs that an install must write. A node that boots a UKI takes none from its config.
func KernelArgs(node cluster.Node) []string {
	config, err := machineconfig.Parse(node.Config)
	if err != nil || node.Talos.BootedWithUKI {
		return nil
	}
	return config.KernelArgs()
}

// InstallsApart reports whether a node installs and reboots in separate calls. Those keep extraKernelArgs from the
// installer, so a node that has any gets the older, single call.
func InstallsApart(node cluster.Node) bool {
	return talos.HasLifecycle(node.OS.Version) && len(KernelArgs(node)) == 0
}

// AwaitInstaller waits for one whose call was lost.
func AwaitInstaller(ctx context.Context, env plan.Env, node cluster.Node) error {
	if !talos.HasLifecycle(node.OS.Version) {
		return nil
	}
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		busy, err := talos.UpgraderOf(env.Machines).Installing(ctx, node.Address)
		if err != nil {
			return fmt.Errorf("%s does not say whether its installer has finished: %w", node.Name, err)
		} else if busy {
			return fmt.Errorf("the installer is still at work on %s", node.Name)
		}
		return nil
	})
}

// BootStaged follows a staged upgrade. That reboots a running node by itself, but cannot interrupt a boot, and a boot
// without etcd or a kubelet lasts 70 minutes. A plain reboot can.
func BootStaged(ctx context.Context, env plan.Env, node cluster.Node) error {
	if !node.Booting() {
		return nil
	}
	// The boot may have ended since the node was read.
	if now, err := env.Machines.Read(ctx, node); err == nil && now.BootID == node.BootID && now.Booting() {
		return talos.UpgraderOf(env.Machines).Reboot(ctx, node.Address, env.Policy.Rollout.Reboot)
	}
	return nil
}
