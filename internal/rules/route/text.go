package route

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

// String is the hop in short, such as "Talos v1.11.6 -> v1.12.12".
func (s Step) String() string {
	to := s.Component.Spell(s.To)
	if s.AnyPatch {
		to += "+"
	}
	return fmt.Sprintf("%s %s -> %s", s.Title, s.Component.Spell(s.From), to)
}

// String numbers the hops, each with its reason, its owner and the waivers that it needs.
func (r Route) String() string { return r.text(false) }

// WithWarnings is String with the warnings of each hop too.
func (r Route) WithWarnings() string { return r.text(true) }

func (r Route) text(warnings bool) string {
	width := 0
	for _, step := range r {
		width = max(width, len(step.String()))
	}
	var lines []string
	for i, step := range r {
		lines = append(lines, fmt.Sprintf("%2d. %-*s  %s", i+1, width, step, step.Why))
		if step.Owner != "" {
			lines = append(lines, fmt.Sprintf("    not made by hop: raise it through %s", step.Owner))
		}
		for _, waiver := range step.Waivers {
			lines = append(lines, fmt.Sprintf("    needs a waiver: [%s] %s", waiver.Guard, waiver.Seen))
		}
		for _, warning := range step.Warnings {
			if warnings {
				lines = append(lines, fmt.Sprintf("    warning: [%s] %s", warning.Guard, warning.Seen))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// ConfigKey is the stack config's key for a component's version. Add-ons are entries of a list, and have none.
func ConfigKey(component cluster.Component) (string, bool) {
	key, ok := map[cluster.Component]string{
		cluster.Talos: "talosVersion", cluster.Kubernetes: "kubeVersion", cluster.Cilium: "ciliumVersion",
	}[component]
	return key, ok
}

// Edit is what the operator does to set a component's version.
func Edit(component cluster.Component, v version.Version) string {
	if key, ok := ConfigKey(component); ok {
		return fmt.Sprintf("pulumi config set %s %s", key, component.Spell(v))
	}
	return fmt.Sprintf("# set %s to %s, in the stack's addons list or wherever it is managed", component, v)
}

// Detour is the next step for a target that lies more than one hop away: the route, and the edits that begin it.
func Detour(r Route, component cluster.Component, state compat.State) string {
	edits := []string{Edit(r[0].Component, r[0].To)}
	if r[0].Component != component {
		edits = append(edits, Edit(component, state[component]))
	}
	return "The route:\n" + r.String() + "\nFor its first hop:\n  " + strings.Join(edits, "\n  ")
}
