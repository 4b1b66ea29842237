package installer

import (
	"slices"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

// Change is what an image does to a node's extensions.
type Change struct {
	// Same is true when the node keeps its schematic.
	Same bool
	// Unknown is true when nothing tells what the image holds.
	Unknown      bool
	Gained, Lost []string
}

// ChangeOn compares the image with what a machine runs.
func (i Image) ChangeOn(m cluster.Machine) Change {
	if i.Schematic.ID != "" && i.Schematic.ID == m.Schematic {
		return Change{Same: true}
	}
	if !i.Schematic.Known {
		return Change{Unknown: true}
	}
	have := Running(m).Extensions
	return Change{Gained: without(i.Schematic.Extensions, have), Lost: without(have, i.Schematic.Extensions)}
}

// Running is the schematic that a machine runs. Its own text is the better witness, since an extension may call
// itself by another name than the one that the factory lists it under.
func Running(m cluster.Machine) Schematic {
	if own, err := ParseSchematic(m.SchematicYAML); err == nil && own.Known {
		return Schematic{ID: m.Schematic, Known: true, Extensions: own.Extensions}
	}
	return Schematic{ID: m.Schematic, Known: true, Extensions: m.ExtensionNames()}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
