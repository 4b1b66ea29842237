package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// shownFindings is how many of one list fit on a screen beside the others.
const shownFindings = 3

// overview is what hop check says of a cluster when no hop is named.
type overview struct {
	Nodes         int `json:"nodes"`
	ControlPlanes int `json:"controlPlanes"`
	// Gates names what was looked at, and Health is what those found.
	Gates      []string          `json:"gates"`
	Health     []checkFinding    `json:"health"`
	Components []componentStatus `json:"components"`
	// Unread names what the credentials may not read. Each next hop is then judged by its version alone.
	Unread []string `json:"unread,omitempty"`
	// noMachines is true where Kubernetes's next hop is judged by all that its API tells.
	noMachines bool
}

// componentStatus is one component, and its next hop.
type componentStatus struct {
	Component cluster.Component `json:"component"`
	Runs      string            `json:"runs"`
	Owner     string            `json:"owner,omitempty"`
	// Next is empty where the catalog knows nothing newer. It ends in x where it lists no patch of that minor.
	Next string `json:"next,omitempty"`
	// Obstacles are the blocks and refusals of that hop, beyond the cluster's health.
	Obstacles []checkFinding `json:"obstacles"`
	// KnownBad warns that a version which runs is broken.
	KnownBad []checkFinding `json:"knownBad,omitempty"`
	// Behind is missing where the version that runs is not known.
	Behind *compat.Behind `json:"behind,omitempty"`

	title string
}

// survey judges Talos's and Kubernetes's next hops in full. A chart's is judged by its version, which needs no download.
func (c *checker) survey(ctx context.Context) error {
	seen, err := c.cache.Observe(ctx, c.Session)
	if err != nil {
		return err
	}
	now := seen.Cluster
	workloads, err := seen.Workloads(ctx)
	if err != nil {
		return err
	}
	at, err := versions.Of(ctx, c.Session, now, workloads)
	if err != nil {
		return err
	}
	components := route.InOrder(at.Lowest)
	o := &overview{Nodes: len(now.Nodes), ControlPlanes: len(now.ControlPlanes()), Components: make([]componentStatus, len(components))}
	gates := health.Gates{Machines: c.Machines, Etcd: c.Etcd, Kube: c.Kube, Catalog: c.Catalog, Policy: c.config.Policy(c.config.Dir), SkipForbidden: true}
	if c.Unread != "" {
		o.Unread, o.noMachines = []string{c.Unread}, c.NoMachines
		gates.Policy.Checks = slices.DeleteFunc(gates.Policy.Checks, func(check policy.Check) bool { return check.NodeFile != nil })
	}
	verdict, err := gates.Evaluate(ctx, now, workloads, true)
	o.Unread = append(o.Unread, verdict.Unread...)
	o.Gates, o.Health = verdict.Gates, checkFindings(slices.Concat(guard.EtcdHealthy(now.Etcd, now.ControlPlanes()), verdict.Findings))
	var judging sync.WaitGroup
	for i, component := range components {
		judging.Go(func() {
			o.Components[i] = c.statusOf(ctx, at, component, len(verdict.Unread) == 0 && (c.Unread == "" || c.NoMachines && component != cluster.Talos))
		})
	}
	judging.Wait()
	for i := range o.Components {
		one := &o.Components[i]
		one.Obstacles = slices.DeleteFunc(one.Obstacles, func(f checkFinding) bool { return !f.stops() || slices.Contains(o.Health, f) })
	}
	c.result.Cluster = o
	return err
}

func (c *checker) statusOf(ctx context.Context, at versions.Running, component cluster.Component, inFull bool) componentStatus {
	lowest, highest := at.Lowest[component], at.Highest[component]
	s := componentStatus{Component: component, Runs: component.Spell(lowest), Owner: at.Owners[component], Obstacles: []checkFinding{}, title: c.Catalog.Title(component)}
	if lowest.IsZero() {
		s.Runs = "unknown"
		return s
	} else if lowest != highest {
		s.Runs += " to " + component.Spell(highest)
	}
	s.KnownBad = checkFindings(at.KnownBad(c.Catalog, component))
	entry := c.Catalog.Components[component]
	s.Behind = new(compat.HowFarBehind(entry, lowest, time.Now()))
	next, unfinished := at.Destination(component)
	if !unfinished {
		stops := slices.DeleteFunc(compat.Stops(entry), func(v version.Version) bool { return !lowest.Less(v) || v.Pre != "" })
		if len(stops) == 0 {
			return s
		}
		next = stops[0]
	}
	if s.Next = component.Spell(next); !unfinished && next.Patch == 0 && entry.Releases[next.Line()].Newest.IsZero() {
		s.Next = next.Line().String() + ".x"
	}
	if !inFull || component != cluster.Talos && component != cluster.Kubernetes {
		findings := route.Evaluate(c.Catalog, compat.Hop{Component: component, Target: next, State: at.Lowest, Nodes: at.Nodes})
		s.Obstacles = checkRulings(guard.Evaluate(guard.Hop{Component: component, Target: component.Spell(next)}, findings, c.config.Policy("").Waivers))
		return s
	}
	hop, _ := c.hopOf(ctx, component, next) // Only a chart can be missing.
	judged := c.evaluate(ctx, asked{hop: hop}, nil)
	if s.Obstacles = judged.Findings; judged.Error != "" {
		s.Obstacles = append(s.Obstacles, checkFinding{Guard: guard.UnknownVersion, Level: guard.Block, Message: "The hop could not be planned: " + judged.Error})
	}
	return s
}

func (o *overview) findings() []checkFinding {
	all := slices.Clone(o.Health)
	for _, one := range o.Components {
		all = append(all, one.Obstacles...)
	}
	return all
}

// lags are the values of --fail-if-behind. Each also covers those after it.
var lags = []string{"patch", "minor", "end-of-life"}

func (s componentStatus) lags(least string) bool {
	b := ptr.Deref(s.Behind, compat.Behind{})
	return slices.Contains([]bool{ptr.Deref(b.Patches, 0) > 0, b.Minors > 0, b.Unsupported}[slices.Index(lags, least):], true)
}

func (o *overview) behindBy(least string) error {
	var behind []string
	for _, one := range o.Components {
		if one.lags(least) {
			behind = append(behind, one.title)
		}
	}
	if len(behind) == 0 {
		return nil
	}
	return exit{exitDrift, fmt.Sprintf("--fail-if-behind %s holds for %s", least, strings.Join(behind, ", "))}
}

func (o *overview) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, with %s\n", report.Count(o.Nodes, "node"), report.Count(o.ControlPlanes, "control plane"))
	if len(o.Health) == 0 {
		fmt.Fprintf(&text, "Healthy: %s\n", strings.Join(o.Gates, ", "))
	}
	for _, unread := range o.Unread {
		fmt.Fprintf(&text, "Not read: %s\n", unread)
	}
	text.WriteString(briefly(o.Health) + "\n")

	hops, ages := [][]string{{"COMPONENT", "RUNS", "OWNER", "NEXT HOP", "IN ITS WAY"}}, [][]string{{"COMPONENT", "BEHIND", "SUPPORT"}}
	var details, example string
	for _, one := range o.Components {
		for _, f := range one.KnownBad {
			details += fmt.Sprintf("\n%s %s, which runs now\n%s", one.title, one.Runs, f.row())
		}
		way := "nothing"
		switch {
		case one.Next == "":
			way = ""
		case len(one.Obstacles) > 0:
			way = "see below"
			details += fmt.Sprintf("\n%s %s\n%s", one.title, one.Next, briefly(one.Obstacles))
		case o.noMachines:
			way = "nothing seen"
		case len(o.Unread) > 0:
			way = "not judged"
		}
		if _, hasFlag := route.ConfigKey(one.Component); hasFlag && one.Next != "" && example == "" {
			example = fmt.Sprintf(", as in `hop check --%s %s`", one.Component, one.Next)
		}
		if hops = append(hops, []string{one.title, one.Runs, one.Owner, cmp.Or(one.Next, "none known"), way}); one.Behind != nil {
			ages = append(ages, []string{one.title, one.Behind.Lag(), one.Behind.Support()})
		}
	}
	fmt.Fprintf(&text, "%s\n\n%s\n%s\n", report.Table(hops), report.Table(ages), details)
	if len(o.Unread) > 0 && !o.noMachines {
		return text.String() + "Each next hop is judged here by its version alone. The rest needs an administrator's credentials."
	}
	return text.String() + "Charts are judged here by version alone. Name a hop to see its plan, its diff and every finding" + example + "."
}

// briefly lists the gravest findings, without their next steps.
func briefly(findings []checkFinding) (text string) {
	findings = slices.Clone(findings)
	gravity := []guard.Level{guard.Refuse, guard.Block, guard.Warn}
	slices.SortStableFunc(findings, func(a, b checkFinding) int { return slices.Index(gravity, a.Level) - slices.Index(gravity, b.Level) })
	for _, f := range findings[:min(len(findings), shownFindings)] {
		f.Next = ""
		text += f.row().String()
	}
	if more := len(findings) - shownFindings; more > 0 {
		text += report.Row{Text: fmt.Sprintf("and %d more, which --json lists", more)}.String()
	}
	return text
}
