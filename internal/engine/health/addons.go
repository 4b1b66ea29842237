package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
)

// listing is one resource of an add-on, as a round found it.
type listing struct {
	addon    string
	gate     catalog.Gate
	resource catalog.Resource
	rule     catalog.GateRule
	// service is set where the objects are those that the add-on's own API lists.
	service string
	objects []unstructured.Unstructured
	err     error
}

// phase picks the expression of a rule that applies now.
type phase func(catalog.GateRule) expr.Expression[string]

func betweenSteps(rule catalog.GateRule) expr.Expression[string] { return rule.Problem }
func afterDrain(rule catalog.GateRule) expr.Expression[string]   { return rule.AfterDrain }

func (s *snapshot) addonsFound() (names []string) {
	for _, l := range s.addons {
		if (len(l.objects) > 0 || l.err != nil || l.service != "") && !slices.Contains(names, l.addon) {
			names = append(names, l.addon)
		}
	}
	return names
}

func (s *snapshot) addonProblems(judged phase) (problems []cluster.Problem) {
	if len(s.addonsFound()) == 0 {
		return nil
	}
	pods := expr.PodsByNamespace(s.workloads.Pods, s.ready, cluster.PodUnschedulable)
	input := expr.Input{Node: s.drained, Nodes: cluster.Names(s.nodes), Booted: s.booted}
	for _, l := range s.addons {
		add := func(subject, seen string, causes ...string) {
			problem := cluster.Problem{Key: l.addon + "/" + subject, Causes: causes, Area: cluster.AreaWorkloads, Subject: subject, Seen: seen, Advice: l.gate.Advice}
			if l.gate.Storage {
				problem.Area = cluster.AreaStorage
			}
			problems = append(problems, problem)
		}
		if l.err != nil {
			add(cmp.Or(l.service, string(l.resource)), fmt.Sprintf("cannot be listed (%v)", l.err))
		}
		for _, object := range l.objects {
			input.Object, input.Pods = object.Object, pods[object.GetNamespace()]
			seen, err := judged(l.rule).Eval(input)
			var causes []string
			if err == nil && seen != "" {
				causes, err = l.causes(input, seen)
			}
			if err != nil {
				seen = fmt.Sprintf("cannot be judged by the catalog's %s gate (%v)", l.addon, err)
			}
			if seen != "" {
				name := objectName(object)
				if l.service != "" {
					name, _ = l.gate.API.Name.Eval(input)
				}
				add(cmp.Or(name, l.service), seen, causes...)
			}
		}
	}
	return problems
}

// causes are the rule's own, or else the words of the problem.
func (l listing) causes(input expr.Input, seen string) ([]string, error) {
	causes, err := l.rule.Causes.Eval(input)
	if err == nil && len(causes) == 0 {
		causes = []string{seen}
	}
	for i := range causes {
		causes[i] = strings.ReplaceAll(causes[i], ",", "")
	}
	return causes, err
}

func objectName(object unstructured.Unstructured) string {
	return object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}
