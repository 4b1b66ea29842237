package realtalos

import (
	"context"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
)

// Needs is what container nodes need of the host, or with vm what QEMU machines need too.
func Needs(vm bool) rig.Needs {
	needs := rig.Needs{Fetch: func(ctx context.Context) error {
		_, err := image.Open(ctx, vm)
		return err
	}}
	if vm {
		needs.Programs = map[string]string{qemu: "qemu-system-x86", "mksquashfs": "squashfs-tools", "cpio": "cpio", "depmod": "kmod"}
	}
	return needs
}
