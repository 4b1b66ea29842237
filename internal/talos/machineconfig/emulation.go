package machineconfig

import (
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

func (c *Config) emulationField(process cluster.Process) field {
	where := c.extraArgsField(process)
	return at(where.kind, append(where.path, cluster.EmulationFlag)...)
}

// Emulates is the minor that a control plane's component is told to behave as, or zero.
func (c *Config) Emulates(process cluster.Process) version.Line {
	return cluster.Emulated([]string{"--" + cluster.EmulationFlag + "=" + c.text(c.emulationField(process))})
}

// SetEmulation has a control plane's component behave as an older minor or, given zero, as its own.
func (c *Config) SetEmulation(process cluster.Process, as version.Line) error {
	where := c.emulationField(process)
	if as != (version.Line{}) {
		return c.set(where, as.String())
	}
	if c.node(where) == nil {
		return nil
	}
	if len(c.ExtraArgs(process)) == 1 {
		where = c.extraArgsField(process)
	}
	return c.remove(where)
}

// KeepEmulation makes c emulate what live does, so that a config which knows nothing of a trial does not end it.
func (c *Config) KeepEmulation(live *Config) error {
	for _, process := range cluster.ControlPlaneProcesses() {
		if as := live.Emulates(process); as != (version.Line{}) {
			if err := c.SetEmulation(process, as); err != nil {
				return err
			}
		}
	}
	return nil
}
