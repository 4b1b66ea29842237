package taloshop

import "github.com/hop-cluster/hop/internal/talos"

// Distribution is Talos.
func (Hop) Distribution() (name, inputs string) { return talos.Name, "talosVersion" }
