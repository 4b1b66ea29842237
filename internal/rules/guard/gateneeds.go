package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// unmetNeeds blocks on each gate that would be on without a gate or an API that it needs at the target.
func (j flagCheck) unmetNeeds(gates, apis map[string]bool) (findings []Finding) {
	isOn := func(name string) bool {
		on, set := gates[name]
		since := j.removals.FeatureGates[name].OnSince
		return on || !set && since != version.Line{} && !j.target.Less(since)
	}
	block := func(gate, seen, next string) {
		findings = append(findings, Finding{Guard: RemovedFlag, Level: Block, Subject: fmt.Sprintf("%s feature gate %s", j.Process, gate), Seen: seen, Next: next})
	}
	for _, name := range slices.Sorted(maps.Keys(j.removals.FeatureGates)) {
		gate := j.removals.FeatureGates[name]
		for _, since := range slices.SortedFunc(maps.Keys(gate.Needs), version.Line.Compare) {
			for _, needed := range gate.Needs[since] {
				if !j.crosses(since) || !isOn(name) || isOn(needed) {
					continue
				}
				// The subject is the gate that the config names.
				named := name
				if _, set := gates[name]; !set {
					named = needed
				}
				block(named, fmt.Sprintf("From Kubernetes %s on, %s needs %s. With that off, %s would not start.", since, name, needed, j.Process),
					fmt.Sprintf("Set %s=true or %s=false in the machine config, and apply that first.", needed, name))
			}
		}
		if since, api := gate.APIAt(j.target); api != "" && j.Process == cluster.APIServer && j.crosses(since) && gates[name] && !serves(apis, api) {
			block(name, fmt.Sprintf("From Kubernetes %s on, it needs %s, without which the API server never becomes ready.", since, api),
				fmt.Sprintf("Add %s=true to runtime-config in the machine config, and apply that first.", api))
		}
	}
	return findings
}

// serves reports whether --runtime-config turns a pre-release API version on.
func serves(apis map[string]bool, apiVersion string) bool {
	stage := "api/beta"
	if strings.Contains(apiVersion, "alpha") {
		stage = "api/alpha"
	}
	for _, key := range []string{apiVersion, stage, "api/all"} {
		if on, set := apis[key]; set {
			return on
		}
	}
	return false
}
