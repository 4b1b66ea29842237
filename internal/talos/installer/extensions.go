package installer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Change is what an image does to a node.
type Change struct {
	// Same is true when the node keeps its schematic.
	Same bool
	// Unknown is true when nothing tells what the image holds.
	Unknown      bool
	Gained, Lost []string
	// LostArgs names the kernel arguments that go or get another value. The values may hold a token.
	LostArgs []string
}

// ChangeOn compares the image with what a machine runs.
func (i Image) ChangeOn(m cluster.Machine) Change {
	if i.Schematic.ID != "" && i.Schematic.ID == m.Talos.Schematic {
		return Change{Same: true}
	}
	if !i.Schematic.Known {
		return Change{Unknown: true}
	}
	running := Running(m)
	change := Change{Gained: i.without(i.Schematic.Extensions, running.Extensions), Lost: i.without(running.Extensions, i.Schematic.Extensions)}
	for _, arg := range running.KernelArgs {
		if name, _, _ := strings.Cut(arg, "="); !slices.Contains(i.Schematic.KernelArgs, arg) && !slices.Contains(change.LostArgs, name) {
			change.LostArgs = append(change.LostArgs, name)
		}
	}
	return change
}

// Running is the schematic that a machine runs. Its own text is the better witness, since an extension may call
// itself by another name than the one that the factory lists it under. Without that, only the extensions are known.
func Running(m cluster.Machine) Schematic {
	if own, err := ParseSchematic(m.Talos.SchematicYAML); err == nil && own.Known {
		own.ID = m.Talos.Schematic
		return own
	}
	return Schematic{ID: m.Talos.Schematic, Known: true, Extensions: m.Talos.ExtensionNames()}
}

func (i Image) without(names, others []string) []string {
	present := func(name string) string { return cmp.Or(i.Renamed[name], name) }
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return present(other) == present(name) })
	})
}
