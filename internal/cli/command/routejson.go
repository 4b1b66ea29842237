package command

import (
	"cmp"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// routeJSON is what --json prints.
type routeJSON struct {
	Hops           []hopJSON `json:"hops"`
	MissingWaivers []string  `json:"missingWaivers"`
	// WaiversInstead holds, by add-on, the waivers that would replace the hops which others must make.
	WaiversInstead map[cluster.Component][]string `json:"waiversInstead"`
	// WithoutWaivers is where --no-waivers would leave each component that it moves.
	WithoutWaivers compat.State `json:"withoutWaivers"`
}

type hopJSON struct {
	Component cluster.Component `json:"component"`
	From      string            `json:"from"`
	To        string            `json:"to"`
	AnyPatch  bool              `json:"anyPatch"`
	Why       string            `json:"why"`
	Owner     string            `json:"owner"`
	Waivers   []findingJSON     `json:"waivers"`
	Warnings  []findingJSON     `json:"warnings"`
	Done      bool              `json:"done"`
}

type findingJSON struct {
	Guard      guard.Name `json:"guard"`
	Subject    string     `json:"subject,omitempty"`
	Message    string     `json:"message"`
	NeedsCheck bool       `json:"needsCheck,omitempty"`
}

// asJSON marks the first hops as done.
func (it *routePlan) asJSON(done int) routeJSON {
	findings := func(findings []guard.Finding) []findingJSON {
		all := []findingJSON{}
		for _, o := range findings {
			all = append(all, findingJSON{o.Guard, o.Subject, o.Seen, o.NeedsCheck})
		}
		return all
	}
	result := routeJSON{Hops: []hopJSON{}, MissingWaivers: append([]string{}, it.missing...), WaiversInstead: it.instead, WithoutWaivers: it.unwaived.End()}
	for i, s := range it.route {
		result.Hops = append(result.Hops, hopJSON{
			Component: s.Component, From: s.Component.Spell(s.From), To: s.Component.Spell(s.To), AnyPatch: s.AnyPatch,
			Why: s.Why, Owner: cmp.Or(s.Owner, "hop"), Waivers: findings(s.Waivers), Warnings: findings(s.Warnings), Done: i < done,
		})
	}
	return result
}
