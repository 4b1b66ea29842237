package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/rig/sandbox"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Needs is what one kind of real node needs before the sandbox closes.
type Needs struct {
	// Programs maps programs of the host to the Debian packages that have them.
	Programs map[string]string
	// Fetch gets the tools.
	Fetch func(context.Context) error
}

// Enter must come before Start, and before anything that the program should not do twice. Outside a sandbox it gets
// the tools, runs this program again inside one, and reports that with the exit status. Inside, it returns at once.
func Enter(ctx context.Context, kinds ...Needs) (status int, ran bool, err error) {
	if sandbox.Inside() {
		return 0, false, sandbox.Furnish()
	}
	if err := checkHost(kinds); err != nil {
		return 0, false, err
	}
	// Nothing can be fetched later.
	if _, err := tools.Get(ctx, "pulumi", "talosctl", "kubectl", "helm3"); err != nil {
		return 0, false, err
	}
	for _, kind := range kinds {
		if err := kind.Fetch(ctx); err != nil {
			return 0, false, err
		}
	}
	status, err = sandbox.Run()
	return status, true, err
}

func checkHost(kinds []Needs) error {
	var problems []error
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		problems = append(problems, errors.New("real nodes need Linux on amd64"))
	}
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("real nodes need root, to make namespaces and cgroups"))
	}
	wanted := map[string]string{"ip": "iproute2", "mmdebstrap": "mmdebstrap"}
	for _, kind := range kinds {
		maps.Copy(wanted, kind.Programs)
	}
	var missing []string
	for _, program := range slices.Sorted(maps.Keys(wanted)) {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, wanted[program])
		}
	}
	if len(missing) > 0 {
		problems = append(problems, fmt.Errorf("real nodes need packages that are missing: apt-get install %s", strings.Join(missing, " ")))
	}
	return errors.Join(problems...)
}
