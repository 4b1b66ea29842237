package realtalos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/realtalos/sandbox"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// need is a program of the host, and the Debian package that has it.
type need struct{ program, debian string }

var (
	needs   = []need{{"ip", "iproute2"}, {"mmdebstrap", "mmdebstrap"}}
	vmNeeds = []need{{qemu, "qemu-system-x86"}, {"mksquashfs", "squashfs-tools"}, {"cpio", "cpio"}, {"depmod", "kmod"}}
)

// Enter must come before Start, and before anything that the program should not do twice. Outside a sandbox it gets
// the tools, runs this program again inside one, and reports that with the exit status. Inside, it returns at once.
func Enter(ctx context.Context, vm bool) (status int, ran bool, err error) {
	if sandbox.Inside() {
		return 0, false, sandbox.Furnish()
	}
	if err := checkHost(vm); err != nil {
		return 0, false, err
	}
	// Nothing can be fetched later.
	if _, err := tools.Get(ctx, "pulumi", "talosctl", "kubectl", "helm3"); err != nil {
		return 0, false, err
	}
	if _, err := image.Open(ctx, vm); err != nil {
		return 0, false, err
	}
	status, err = sandbox.Run()
	return status, true, err
}

func checkHost(vm bool) error {
	var problems []error
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		problems = append(problems, errors.New("real nodes need Linux on amd64"))
	}
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("real nodes need root, to make namespaces and cgroups"))
	}
	wanted := needs
	if vm {
		wanted = slices.Concat(needs, vmNeeds)
	}
	var missing []string
	for _, n := range wanted {
		if _, err := exec.LookPath(n.program); err != nil {
			missing = append(missing, n.debian)
		}
	}
	if len(missing) > 0 {
		problems = append(problems, fmt.Errorf("real nodes need packages that are missing: apt-get install %s", strings.Join(missing, " ")))
	}
	return errors.Join(problems...)
}
