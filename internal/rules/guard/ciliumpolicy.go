package guard

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/version"
)

// PolicyRule is a catalog rule that bears on a hop, and the live objects of its resources.
type PolicyRule struct {
	catalog.ObjectRule
	// Versions says where it holds, as in "from Cilium 1.19 on".
	Versions string
	Objects  []unstructured.Unstructured
}

// PolicyRules picks the rules of the minors that a hop enters, and the hazards of its target. config is cilium-config as it would be.
func PolicyRules(known catalog.Chart, from, to version.Version, config map[string]string) []PolicyRule {
	var rules []PolicyRule
	for _, line := range slices.SortedFunc(maps.Keys(known.Releases), version.Line.Compare) {
		if !from.Line().Less(line) || to.Line().Less(line) {
			continue
		}
		objects := known.Releases[line].Objects
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			if rule := objects[name]; rule.WithConfig == "" || config[rule.WithConfig] == "true" {
				rules = append(rules, PolicyRule{ObjectRule: rule, Versions: fmt.Sprintf("from Cilium %s on", line)})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known.Hazards)) {
		if hazard := known.Hazards[name]; hazard.Covers(to) && (hazard.WithConfig == "" || config[hazard.WithConfig] == "true") {
			hazard.Warn = hazard.Warn || hazard.Covers(from) && !hazard.Latent
			rules = append(rules, PolicyRule{ObjectRule: hazard.ObjectRule, Versions: "with Cilium " + to.String()})
		}
	}
	return rules
}

// CiliumPolicies names each live object that the target drops or reads differently.
func CiliumPolicies(rules []PolicyRule, nodes []cluster.Node, config map[string]string) []Finding {
	around := expr.Input{Config: config}
	for _, node := range nodes {
		for _, address := range node.Object.Status.Addresses {
			around.Addresses = append(around.Addresses, address.Address)
		}
	}
	var findings []Finding
	for _, rule := range rules {
		level := Block
		if rule.Warn {
			level = Warn
		}
		for _, object := range rule.Objects {
			around.Object = object.Object
			// An object without the fields that an expression reads is not the one that it looks for.
			if matches, _ := rule.Matches.Eval(around); (matches || rule.Matches.IsZero()) && rule.picks(object) {
				findings = append(findings, Finding{
					Guard: CiliumPolicy, Level: level, Subject: object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName()),
					Seen: rule.Versions + ", " + rule.Seen, Next: rule.Next,
				})
			}
		}
	}
	return slices.Compact(findings)
}

func (r PolicyRule) picks(object unstructured.Unstructured) bool {
	if r.WrittenAs != "" && !policyWrittenAs(object, r.WrittenAs) {
		return false
	}
	return slices.ContainsFunc(policyValues(object.Object, r.At), func(value any) bool {
		text, _ := value.(string)
		v, _ := version.Parse(text)
		return strings.HasPrefix(text, r.StartsWith) && (r.Below.IsZero() || !v.IsZero() && v.Less(r.Below)) &&
			(len(r.Lacks) == 0 || len(policyValues(value, []string{strings.Join(r.Lacks, "|")})) == 0)
	})
}

// policyValues follows steps through tables and lists.
func policyValues(value any, steps []string) []any {
	var found []any
	if items, isList := value.([]any); isList {
		for _, item := range items {
			found = append(found, policyValues(item, steps)...)
		}
		return found
	}
	switch table, _ := value.(map[string]any); {
	case value == nil || value == "":
	case len(steps) == 0:
		found = []any{value}
	default:
		for name := range strings.SplitSeq(steps[0], "|") {
			found = append(found, policyValues(table[name], steps[1:])...)
		}
	}
	return found
}

// policyWrittenAs looks for the writers' traces, since the API server answers in whichever version it is asked for.
// Cilium's own writes do not count: they move with the upgrade.
func policyWrittenAs(object unstructured.Unstructured, apiVersion string) bool {
	var applied metav1.TypeMeta
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil && applied.APIVersion != "" {
		return path.Base(applied.APIVersion) == apiVersion
	}
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return path.Base(entry.APIVersion) == apiVersion && entry.Subresource == "" && !strings.HasPrefix(entry.Manager, "cilium-")
	})
}
