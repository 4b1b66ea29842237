package cluster

import (
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// EmulationFlag has a control plane's component behave, and store data, as an older minor does.
const EmulationFlag = "emulated-version"

// Emulated reads that flag from a command line. It is zero without one.
func Emulated(args []string) (as version.Line) {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, "--"+EmulationFlag+"="); found {
			as, _ = version.ParseLine(strings.TrimPrefix(value, "kube="))
		}
	}
	return as
}

// Trial is the version that an open trial of Kubernetes leads back to, or zero when none is open.
func (c *Cluster) Trial() version.Version {
	from, _ := version.Parse(c.Progress[Kubernetes].Trial)
	for _, node := range c.ControlPlanes() {
		for _, running := range node.Runs {
			if Emulated(running.Args) == from.Line() {
				return from
			}
		}
	}
	return version.Version{}
}
