package charthop

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const parallelNodes = 16

func data(object *unstructured.Unstructured) map[string]string {
	if object == nil {
		return nil
	}
	fields, _ := object.Object["data"].(map[string]any)
	texts := map[string]string{}
	for key, value := range fields {
		texts[key], _ = value.(string)
	}
	return texts
}

func (p *rollout) evaluateCilium(ctx context.Context, s *session.Observation) ([]guard.Finding, error) {
	datapath, agent := p.datapath(), p.agentID()
	running := guard.CiliumPairing{Version: p.base.Version, Config: datapath.Before, Agent: chart.PodSpec(cmp.Or(p.trial.Live[agent], p.stored[agent]))}
	next := guard.CiliumPairing{Version: p.Target, Config: datapath.After, Agent: chart.PodSpec(p.trial.Result[agent])}
	if p.ByOwner && p.owner.declaredValues.Partial {
		keepOverridden(next.Agent, chart.PodSpec(p.stored[agent]), running.Agent)
	}
	findings, err := evaluatePairing(ctx, s, running, next, datapath)
	if err != nil {
		return nil, err
	}
	images := map[string]version.Version{}
	for _, id := range []diff.ID{agent, p.operatorID()} {
		images[id.String()] = imageVersion(chart.PodSpec(p.rendering.Objects[id]))
	}
	findings = slices.Concat(findings, guard.KeptDefaults(p.base.Version.Line(), p.keptDefaults()), guard.PinnedImages(images, p.base.Version, p.Target))
	if p.needsPreflight() && p.preflight != nil && !p.preflight.Last().ByHop {
		findings = append(findings, guard.PreflightTaken(p.preflight.Name, p.preflight.Namespace))
	}
	return findings, nil
}

// keepOverridden gives each container the privileges that it runs with, where those are not the ones that hop renders
// for it. Values that hop cannot see set them, and will again: on Talos they always must.
func keepOverridden(next, rendered, live corev1.PodSpec) {
	privileges := func(pod corev1.PodSpec) map[string]*corev1.SecurityContext {
		all := map[string]*corev1.SecurityContext{}
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			all[container.Name] = container.SecurityContext
		}
		return all
	}
	was, runs := privileges(rendered), privileges(live)
	for name, security := range privileges(next) {
		if security != nil && runs[name] != nil && !reflect.DeepEqual(was[name], runs[name]) {
			*security = *runs[name]
		}
	}
}

// evaluatePairing runs the guards that need no chart: those of the datapath, the nodes and the policies.
func evaluatePairing(ctx context.Context, s *session.Observation, running, next guard.CiliumPairing, datapath guard.DatapathHop) ([]guard.Finding, error) {
	known := s.Catalog.Charts[string(cluster.Cilium)]
	rules := guard.PolicyRules(known, running.Version, next.Version, next.Config)
	if err := readObjects(ctx, s.Kube, rules); err != nil {
		return nil, err
	}
	next.Nodes = ciliumNodes(ctx, s)
	running.Nodes = next.Nodes
	return slices.Concat(guard.Datapath(known.Datapath, datapath), guard.CiliumOnTalos(running, next), guard.CiliumPolicies(rules, s.Cluster.Nodes, next.Config)), nil
}

func (p *rollout) datapath() guard.DatapathHop {
	config, ca := p.ciliumConfigID(), p.id("", "Secret", ciliumCA)
	hop := guard.DatapathHop{
		Before: data(cmp.Or(p.trial.Live[config], p.stored[config])), After: data(p.trial.Result[config]), Stored: data(p.stored[config]),
		SameValues: p.base.Values.Equal(p.values),
		// Without lookups the chart makes a new CA at every sync, so that is not this hop's doing.
		NewCA: p.trial.Live[ca] != nil && p.effect.Find(ca).Touches("data") && (!p.ByOwner || !p.generated.Find(ca).Touches("data")),
	}
	if p.ByOwner && p.owner.declaredValues.Partial {
		hop.Stored, hop.SameValues = hop.Before, false
	}
	for key := range hop.After {
		if p.derived.Find(config).Touches("data", key) {
			hop.Withheld = append(hop.Withheld, key)
		}
	}
	return hop
}

// keptDefaults finds out what upgradeCompatibility would do, by rendering with it.
func (p *rollout) keptDefaults() []string {
	key := cluster.ValueKey{"upgradeCompatibility"}
	if set, _ := p.values.At(key); set != nil || !p.base.Version.Line().Less(p.Target.Line()) {
		return nil
	}
	kept, err := p.render(p.values.With(key, p.base.Version.Line().String()))
	if err != nil {
		// Then it is no advice to give.
		return nil
	}
	var names []string
	for _, object := range diff.Compare(kept.Objects, p.rendering.Objects).Without(p.generated).Within(p.changes) {
		if object.ID != p.ciliumConfigID() {
			names = append(names, p.printer().Name(object.ID))
			continue
		}
		for _, change := range object.Changes {
			names = append(names, change.Path[1:].String())
		}
	}
	return names
}

func readObjects(ctx context.Context, client *kube.Client, rules []guard.PolicyRule) error {
	read := map[[2]string][]unstructured.Unstructured{}
	for i, rule := range rules {
		for _, resource := range rule.Resources {
			key := [2]string{resource, rule.Named}
			if _, done := read[key]; !done {
				objects, err := client.Named(ctx, resource, rule.Named)
				if err != nil {
					return err
				}
				read[key] = objects
			}
			rules[i].Objects = append(rules[i].Objects, read[key]...)
		}
	}
	return nil
}

func ciliumNodes(ctx context.Context, s *session.Observation) []guard.CiliumNode {
	nodes := make([]guard.CiliumNode, len(s.Cluster.Nodes))
	var group errgroup.Group
	group.SetLimit(parallelNodes)
	for i, node := range s.Cluster.Nodes {
		group.Go(func() error {
			var err error
			if node.Unreachable != "" {
				nodes[i] = guard.CiliumNode{Name: node.Name, Unreadable: node.Unreachable}
			} else if nodes[i], err = s.Machines.(Host).CiliumNode(ctx, node); err != nil {
				nodes[i] = guard.CiliumNode{Name: node.Name, Unreadable: err.Error()}
			}
			return nil
		})
	}
	_ = group.Wait()
	return nodes
}
