package catalog

import (
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// DeniedFlags are the flags that a machine config may not give a component, by name.
type DeniedFlags map[cluster.Process]map[string]Denial

// Denial says from which minor on Talos denies a flag. It is zero for one that all do.
type Denial struct {
	Since version.Line `yaml:"since"`
	// Why is for a flag that Talos does not set itself.
	Why string `yaml:"why"`
}

// Denies reports whether a Talos version denies a flag.
func (d DeniedFlags) Denies(talos version.Version, process cluster.Process, flag string) bool {
	denial, listed := d[process][flag]
	return listed && !talos.Line().Less(denial.Since)
}

// RewritingFlags are the beginnings of the flags for which Talos changes a component's other flags.
type RewritingFlags map[cluster.Process][]string
