package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// CommandLine is how one component on one node is started.
type CommandLine struct {
	Node    string
	Process cluster.Process
	cluster.Spec
	// Accepted is the minor that is seen to run with it, or zero when the component is not up.
	Accepted version.Line
}

// RemovedFlags blocks on each flag, feature gate and admission plugin with which a component would not start at the
// target, and warns of deprecated flags. It never shows a flag's value, which may be a secret.
func RemovedFlags(removals catalog.Removals, components []CommandLine, target version.Line) []Finding {
	var order []Finding
	nodes := map[Finding][]string{}
	for _, c := range components {
		if !c.Accepted.Less(target) {
			continue
		}
		for _, finding := range (flagCheck{c, removals, target}).findings() {
			if nodes[finding] == nil {
				order = append(order, finding)
			}
			if !slices.Contains(nodes[finding], c.Node) {
				nodes[finding] = append(nodes[finding], c.Node)
			}
		}
	}
	for i, finding := range order {
		slices.Sort(nodes[finding])
		order[i].Seen = fmt.Sprintf("It is set on %s. %s", spelling.Some(nodes[finding], 8, ", "), finding.Seen)
	}
	return order
}

// flagCheck judges one command line.
type flagCheck struct {
	CommandLine
	removals catalog.Removals
	target   version.Line
}

// crosses reports whether the hop passes a date. A command line that is seen to work has passed the earlier ones.
func (j flagCheck) crosses(date version.Line) bool {
	return j.Accepted.Less(date) && !j.target.Less(date)
}

func (j flagCheck) findings() []Finding {
	var findings []Finding
	gates, apis := map[string]bool{}, map[string]bool{}
	maps.Copy(gates, j.FeatureGates)
	for _, arg := range j.Args {
		flag, isFlag := strings.CutPrefix(arg, "--")
		if !isFlag {
			continue
		}
		name, value, _ := strings.Cut(flag, "=")
		name = flagName(name)
		findings = append(findings, j.flag(name)...)
		for item := range strings.SplitSeq(value, ",") {
			key, setting, _ := strings.Cut(item, "=")
			switch key = strings.TrimSpace(key); name {
			case "feature-gates":
				gates[strings.TrimPrefix(key, "kube:")], _ = strconv.ParseBool(strings.TrimSpace(setting))
			case "enable-admission-plugins", "disable-admission-plugins", "admission-control":
				findings = append(findings, j.removed("admission plugin "+key, j.removals.AdmissionPlugins[key], "--"+name)...)
			case "runtime-config":
				// A key may go on to name one resource.
				parts := strings.Split(key, "/")
				apiVersion := strings.Join(parts[:min(2, len(parts))], "/")
				on, _ := strconv.ParseBool(cmp.Or(strings.TrimSpace(setting), "true"))
				if len(parts) <= 2 || on {
					apis[apiVersion] = on
				}
				findings = append(findings, j.removed("runtime config "+apiVersion, j.removals.APIVersions[apiVersion], "--"+name)...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		findings = append(findings, j.gate(name, gates[name])...)
	}
	return append(findings, j.unmetNeeds(gates, apis)...)
}

// flagName is a flag as the components compare it.
func flagName(written string) string { return strings.ReplaceAll(written, "_", "-") }

func (j flagCheck) flag(name string) []Finding {
	flag, listed := j.removals.Flags[j.Process][name]
	own := slices.ContainsFunc(j.ExtraArgs, func(extra string) bool { return flagName(extra) == name })
	if !listed || (flag.SetByTalos && !own) {
		return nil
	}
	findings := j.removed("--"+name, flag.Removed, "extraArgs")
	deprecated := Finding{Guard: RemovedFlag, Level: Warn, Subject: fmt.Sprintf("%s --%s", j.Process, name), Next: "Take it out of " + cmp.Or(j.EditedIn, "extraArgs") + " when you can."}
	switch {
	case flag.Removed == version.Line{}:
		deprecated.Seen = fmt.Sprintf("It is deprecated, and Kubernetes %s still takes it.", j.target)
		findings = []Finding{deprecated}
	case j.target.Less(flag.Removed):
		deprecated.Seen = fmt.Sprintf("Kubernetes %s still takes it, but %s will not.", j.target, flag.Removed)
		findings = []Finding{deprecated}
	}
	if len(findings) > 0 && flag.Instead != "" {
		findings[0].Next += fmt.Sprintf(" Use %s instead.", flag.Instead)
	}
	return findings
}

func (j flagCheck) gate(name string, on bool) []Finding {
	gate, subject := j.removals.FeatureGates[name], "feature gate "+name
	if findings := j.removed(subject, gate.Removed, "the feature gates"); findings != nil {
		return findings
	}
	locked := gate.LockedOn
	if on {
		locked = gate.LockedOff
	}
	findings := j.removed(subject, locked, "the feature gates")
	if findings != nil {
		findings[0].Seen = fmt.Sprintf("Kubernetes %s locks it to %t, so %s would not start.", locked, !on, j.Process)
	}
	return findings
}

func (j flagCheck) removed(what string, date version.Line, from string) []Finding {
	if !j.crosses(date) {
		return nil
	}
	next := fmt.Sprintf("Take it out of %s in the machine config, and apply that first.", from)
	if j.EditedIn != "" {
		next = "First take it out of " + j.EditedIn + "."
	} else if j.Process == cluster.Proxy {
		next = fmt.Sprintf("Take it out of %s in the machine config, and out of DaemonSet kube-system/kube-proxy.", from)
	}
	return []Finding{{
		Guard: RemovedFlag, Level: Block, Subject: fmt.Sprintf("%s %s", j.Process, what),
		Seen: fmt.Sprintf("Kubernetes %s no longer has it, so %s would not start.", date, j.Process), Next: next,
	}}
}
