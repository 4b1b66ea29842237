package taloshop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// compareCommandLine fails a node that booted without an argument of its config, and warns of any other that is gone.
func compareCommandLine(env plan.Env, before, back cluster.Node) error {
	if missing := missingArgs(nodeops.KernelArgs(back), back.Talos.KernelArgs); len(missing) > 0 {
		return fmt.Errorf("%s runs Talos %s, but booted without %s of machine.install.extraKernelArgs; compare `talosctl -n %s read /proc/cmdline` with its config",
			back.Name, back.OS.Version.Tag(), strings.Join(argNames(missing), ", "), back.Address)
	}
	// GRUB adds BOOT_IMAGE, and a reboot through kexec does not pass GRUB.
	if gone := missingArgs(argNames(before.Talos.KernelArgs), append(argNames(back.Talos.KernelArgs), "BOOT_IMAGE")); len(gone) > 0 {
		env.Warn("%s booted without these kernel arguments, which it had before: %s. An install keeps only those of the schematic and of machine.install.extraKernelArgs.",
			back.Name, strings.Join(gone, ", "))
	}
	return nil
}

// missingArgs passes over an entry such as -console, which removes an argument.
func missingArgs(wanted, booted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return strings.HasPrefix(arg, "-") || slices.Contains(booted, arg) || slices.Contains(wanted, "-"+name)
	})
}

// argNames leaves out the values, which may hold a token.
func argNames(args []string) (names []string) {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// finish ends the change of a node that runs its new image.
func (t target) finish(ctx context.Context, env plan.Env) error {
	if !t.image.Runs(env.Node.Machine) {
		return nil
	}
	if err := alignInstallImage(ctx, env, target{Node: env.Node, image: t.image}); err != nil {
		return err
	}
	return compareCommandLine(env, env.Before, env.Node)
}
