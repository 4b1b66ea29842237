package kubehop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/rehearsal"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Props are what a rehearsal needs of a driver. Only Etcd must be set.
type Props struct {
	// Etcd is an image for the scratch etcd.
	Etcd string
	// Coming gives a control plane's pod as the distribution will write it. Without it, only the image changes.
	Coming func(Move) *corev1.Pod
	// Operators names the flags of a component that are not the distribution's own. Without it, all are the operator's.
	Operators func(Move) []string
	// Kubelet gives one that comes as an image, as it runs now.
	Kubelet func(Move) rehearsal.Part
}

const rehearsalText = "a rehearsal: the new binaries start with the real flags and files, in pods of their own"

// rehearses is false once a hop has begun, and for a way back: a repair must not wait.
func (r *rollout) rehearses(s *session.Observation) bool {
	return r.traits.Rehearses && len(r.groups) > 0 && (r.onlyRehearse || !s.Resumes(r.target.Tag()) && !s.IsRollback(r.target.Tag()))
}

func (r *rollout) planRehearsal(_ context.Context, s *session.Observation, p *plan.Plan) error {
	if !r.rehearses(s) {
		return nil
	}
	p.Rows = append(p.Rows, report.Row{Label: "first", Text: rehearsalText})
	for i, finding := range p.Findings {
		if finding.Guard == guard.UnknownVersion && finding.Subject == "removals" {
			p.Findings[i].Next = "The rehearsal stands in for them, and says so if it cannot run."
		}
	}
	return nil
}

// rehearse stops the hop where a binary rejects its config. Where it cannot run, the catalog has had the last word.
func (r *rollout) rehearse(ctx context.Context, env plan.Env, moves []Move, props Props) error {
	if !r.rehearses(env.Observation) {
		return nil
	}
	scenes, notCast := r.scenes(ctx, env, moves, props)
	o := rehearsal.PlayAll(ctx, env, scenes, "Change that flag or file at the version that runs, and then try again.")
	o.NotRun = errors.Join(notCast, o.NotRun)
	if len(o.Served) > 0 {
		unserved, err := r.unservedAPIs(ctx, env.Observation, o.Served)
		o.Findings, o.NotRun = append(o.Findings, unserved...), errors.Join(o.NotRun, err)
	}
	switch err := o.Judge(ctx, env, guard.Hop{Component: cluster.Kubernetes, Target: r.target.Tag()}, r.target.Tag()); {
	case err != nil || o.NotRun == nil:
		return err
	case r.onlyRehearse:
		return fmt.Errorf("the rehearsal could not run: %w", o.NotRun)
	case env.Catalog.Removals.UpTo.Less(r.target.Line()):
		env.Warn("The rehearsal could not run, and the catalog does not know what %s removes: %v", r.target.Line(), o.NotRun)
	default:
		env.Say("The rehearsal could not run, so hop goes by the catalog: %v", o.NotRun)
	}
	return nil
}

// scenes has one for each distinct control plane, and one for each distinct kubelet.
func (r *rollout) scenes(ctx context.Context, env plan.Env, moves []Move, props Props) ([]rehearsal.Scene, error) {
	var controlPlanes, kubelets []rehearsal.Scene
	var proxy *Move
	for _, m := range moves {
		switch {
		case !m.Node.Ready():
		case m.Process == cluster.Proxy:
			proxy = &m
		case m.Process != cluster.Kubelet:
			running, err := rehearsal.StaticPod(ctx, env.Kube, m.Node, m.Process)
			if err != nil {
				return nil, err
			}
			i := slices.IndexFunc(controlPlanes, func(scene rehearsal.Scene) bool { return scene.Node.Name == m.Node.Name })
			if i < 0 {
				i, controlPlanes = len(controlPlanes), append(controlPlanes, rehearsal.Scene{Node: m.Node, Etcd: props.Etcd})
			}
			cast(&controlPlanes[i], m, running, props)
		case props.Kubelet != nil:
			kubelets = append(kubelets, rehearsal.Scene{Node: m.Node})
			cast(&kubelets[len(kubelets)-1], m, props.Kubelet(m), Props{})
		}
	}
	if len(controlPlanes) == 0 && r.onlyRehearse {
		return nil, errors.New("no control plane is Ready and has that version to come")
	} else if len(controlPlanes) == 0 {
		// Nodes that come late get a kubelet that others run already.
		return nil, nil
	}
	controlPlanes = rehearsal.Distinct(ctx, env.Machines, controlPlanes)
	if proxy != nil {
		daemonSet, err := env.Kube.Core.AppsV1().DaemonSets(kube.Namespace).Get(ctx, proxyName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		cast(&controlPlanes[0], *proxy, rehearsal.Part{Process: cluster.Proxy, Pod: &daemonSet.Spec.Template.Spec}, Props{})
	}
	return append(controlPlanes, rehearsal.Distinct(ctx, env.Machines, kubelets)...), nil
}

// cast adds a component to a scene, as it runs and as the move will leave it.
func cast(scene *rehearsal.Scene, m Move, running rehearsal.Part, props Props) {
	coming := running
	if props.Coming != nil {
		coming.Pod = &props.Coming(m).Spec
	}
	coming = coming.With(m.To.Image, func(args []string) []string {
		for _, arg := range args {
			if name, _, _ := strings.Cut(arg, "="); props.Operators != nil && !slices.Contains(props.Operators(m), strings.TrimPrefix(name, "--")) {
				running.Generated = append(running.Generated, name)
			}
		}
		if flag := "--" + cluster.EmulationFlag; m.OnTrial() {
			if args = rehearsal.Without(args, flag); m.To.Emulated != (version.Line{}) {
				args = append(args, flag+"="+m.To.Emulated.String())
			}
		}
		return args
	})
	coming.Generated = running.Generated
	scene.Coming, scene.Running = append(scene.Coming, coming), append(scene.Running, running)
}

// unservedAPIs judges the built-in kinds that the cluster serves, that the new API server does not, and that the catalog has missed.
func (r *rollout) unservedAPIs(ctx context.Context, s *session.Observation, coming []schema.GroupVersionKind) ([]guard.Finding, error) {
	now, err := rehearsal.Served(s.Kube.Discovery)
	if err != nil {
		return nil, err
	}
	services, err := s.Kube.Objects(ctx, schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}, "", "kube-aggregator.kubernetes.io/automanaged=onstart")
	known := s.Catalog.Removals.GoneAPIs(r.apiServerLine(), r.target.Line())
	var gone []catalog.API
	for _, kind := range now {
		builtIn := slices.ContainsFunc(services, func(service unstructured.Unstructured) bool { return service.GetName() == kind.Version+"."+kind.Group })
		if builtIn && !slices.Contains(coming, kind) && !slices.ContainsFunc(known, func(api catalog.API) bool { return api.GroupVersionKind == kind }) {
			gone = append(gone, catalog.API{GroupVersionKind: kind})
		}
	}
	if err != nil || len(gone) == 0 {
		return nil, err
	}
	return r.usersOf(ctx, s, gone), nil
}
