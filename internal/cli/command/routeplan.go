package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
)

// routePlan is a route as one stack can walk it.
type routePlan struct {
	route route.Route
	// start is each component's version once what is half-finished has been finished.
	start compat.State
	// externalEtcd is zero where the hops move etcd.
	externalEtcd version.Version
	// onTrial is true of the cluster, and wantsTrial of the config.
	onTrial, wantsTrial bool
	// managed holds the components whose version hop may edit in the config.
	managed map[cluster.Component][]spec.Version
	// missing are the waivers that the route needs and the config lacks, ready to paste.
	missing []string
	// unwaived is the route as far as it needs no waiver, and cutShort is true once it has taken the route's place.
	unwaived route.Route
	cutShort bool
	// instead are the waivers that would spare an add-on the hops that others must make.
	instead map[cluster.Component][]string

	cat     *catalog.Catalog
	waivers []policy.Waiver
	owners  map[cluster.Component]string
	// unescorted holds the path of each version that the config sets for a chart which hop would refuse to apply.
	unescorted map[cluster.Component]string
}

// newRoutePlan plans the way to the wanted versions or, with none, to the newest known.
func newRoutePlan(cat *catalog.Catalog, at versions.Running, config *spec.Cluster, wanted compat.State) (*routePlan, error) {
	policy := config.Policy(config.Dir)
	it := &routePlan{cat: cat, onTrial: at.OnTrial, externalEtcd: at.ExternalEtcd, instead: map[cluster.Component][]string{}, waivers: policy.Waivers, managed: config.Versions(cat)}
	err := guard.ValidateWaivers(policy.Waivers, policy.Checks)
	if err != nil {
		return nil, err
	}
	kubernetes, _ := spec.Find[spec.KubernetesVersion](config)
	it.wantsTrial = kubernetes.Trial
	var finishing route.Route
	finishing, it.start = at.Finish(cat, wanted)
	it.assignOwners(at)

	to := maps.Clone(wanted)
	if len(to) == 0 {
		to = route.Newest(cat, it.start)
		maps.DeleteFunc(to, func(component cluster.Component, _ version.Version) bool { return it.owners[component] != "" })
	}
	if it.route, err = it.plan(to); err != nil {
		return nil, err
	}
	it.waiveOnlyRollback(at, policy.Rollout.ConfirmRollback)
	if it.unwaived = it.route; it.route.NeedsWaivers() {
		it.unwaived = it.route.Unwaived(cat, it.start, to)
	}
	it.route, it.unwaived = slices.Concat(finishing, it.route), slices.Concat(finishing, it.unwaived)
	it.route.Assign(it.owners)
	it.unwaived.Assign(it.owners)
	it.missing = it.lacking(it.route, func(guard.Finding) bool { return true })
	return it, nil
}

// avoidWaivers ends the route where it would need one.
func (it *routePlan) avoidWaivers() {
	if it.route.NeedsWaivers() {
		it.route, it.missing, it.cutShort = it.unwaived, nil, true
		clear(it.instead)
	}
}

// assignOwners says who moves each component that this stack does not. A stack that manages nothing yet is no evidence.
func (it *routePlan) assignOwners(at versions.Running) {
	it.owners, it.unescorted = map[cluster.Component]string{}, map[cluster.Component]string{}
	adopted := len(it.managed) > 0
	for component := range at.Lowest {
		var entry spec.Version
		entries, managed := it.managed[component]
		if managed {
			entry = entries[0]
		}
		switch {
		case managed && it.cat.Components[component].ChartNumberedApart:
			it.owners[component] = entry.Path + ", by the chart that ships this version"
		case managed && at.Owners[component] != "" && !entry.Escorted:
			it.owners[component], it.unescorted[component] = at.Owners[component], entry.Path
		case managed:
		case at.Owners[component] != "":
			it.owners[component] = at.Owners[component]
		case adopted:
			it.owners[component] = "whatever installed it"
		}
	}
	maps.DeleteFunc(it.managed, func(component cluster.Component, _ []spec.Version) bool {
		return it.owners[component] != "" || it.start[component].IsZero()
	})
}

// plan leaves an add-on that others own where it is, if the operator has written all the waivers which that takes.
func (it *routePlan) plan(to compat.State) (route.Route, error) {
	r, err := route.Plan(it.cat, it.start, to)
	if err != nil {
		return nil, err
	}
	for _, component := range slices.Sorted(maps.Keys(it.owners)) {
		if _, given := to[component]; given || !r.Moves(component) {
			continue
		}
		held := maps.Clone(to)
		held[component] = it.start[component]
		without, err := route.Plan(it.cat, it.start, held)
		if err != nil {
			continue
		}
		if missing := it.lacking(without, func(o guard.Finding) bool { return o.Cause == component }); len(missing) > 0 {
			it.instead[component] = missing
		} else {
			r, to = without, held
		}
	}
	return r, nil
}

// waiveOnlyRollback leaves a first hop that undoes the last only the waiver that confirms it. The guards ask for no other.
func (it *routePlan) waiveOnlyRollback(at versions.Running, confirm bool) {
	if len(it.route) == 0 {
		return
	}
	first := &it.route[0]
	if last := at.Progress[first.Component]; last.UndoneBy(first.Component.Spell(first.To)) {
		first.Waivers = guard.Rollback(last, true, confirm)
	}
}

func (it *routePlan) lacking(r route.Route, matters func(guard.Finding) bool) []string {
	var entries []string
	for _, step := range r {
		hop := guard.Hop{Component: step.Component, Target: step.Component.Spell(step.To)}
		for _, finding := range step.Waivers {
			if step.Owner == "" && matters(finding) && !guard.Evaluate(hop, []guard.Finding{finding}, it.waivers).Waives(finding) {
				entries = append(entries, hop.WaiverFor(finding))
			}
		}
	}
	return entries
}

func (it *routePlan) String() string {
	const further = "going further needs a waiver, which `hop route` shows without --no-waivers."
	switch {
	case len(it.route) == 0 && it.cutShort:
		return "Nothing to do: " + further
	case len(it.route) == 0:
		return "Nothing to do: the cluster runs those versions."
	}
	sections := []string{it.route.WithWarnings()}
	if due := it.cat.Kubeadm.At(it.route.End()[cluster.Kubernetes].Line()).Etcd; !it.externalEtcd.IsZero() && it.externalEtcd.Line().Less(due) {
		seen, next := compat.ExternalEtcd(it.cat.Etcd, it.externalEtcd, due)
		sections = append(sections, seen+"\n"+next)
	}
	if it.cutShort {
		sections = append(sections, "It stops there: "+further)
	}
	if len(it.missing) > 0 {
		sections = append(sections, "Add these to waivers in the config, each with your reason"+withCheck(it.missing)+":\n"+entries(it.missing), it.stop())
	}
	for _, component := range slices.Sorted(maps.Keys(it.instead)) {
		sections = append(sections, fmt.Sprintf("To leave %s as it is instead, add these waivers%s:\n%s",
			it.cat.Title(component), withCheck(it.instead[component]), entries(it.instead[component])))
	}
	for _, component := range slices.Sorted(maps.Keys(it.unescorted)) {
		if path := it.unescorted[component]; it.route.Moves(component) {
			sections = append(sections, fmt.Sprintf("%s is set, but %s applies %s. To have hop escort its hops, set %s to owner.",
				path, it.owners[component], it.cat.Title(component), strings.NewReplacer("Version", "AppliedBy", "version", "appliedBy").Replace(path)))
		}
	}
	return strings.Join(sections, "\n\n")
}

// stop says how far the route goes without a waiver.
func (it *routePlan) stop() string {
	var versions []string
	end := it.unwaived.End()
	for _, component := range route.InOrder(end) {
		versions = append(versions, compat.Name(it.cat, component, end[component]))
	}
	if len(versions) == 0 {
		return "Without a waiver, no hop gets nearer to the targets."
	}
	return "Without a waiver, --no-waivers goes as far as " + strings.Join(versions, ", ") + "."
}

func entries(waivers []string) string { return "  " + strings.Join(waivers, "\n  ") }

func withCheck(waivers []string) string {
	if !strings.Contains(entries(waivers), "check:") {
		return ""
	}
	return " (check names one of your checks that exercises the add-on)"
}
