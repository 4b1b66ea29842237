package kubehop

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	argoController = "argocd-application-controller"
	// restartNote keeps the minor after which a restart is due. A resumed run cannot tell that from the cluster.
	restartNote = "restart argo-cd"
)

// argoControllers finds Argo CD's application controllers. They keep the cluster's version from when they started,
// and render every chart for that one. With dynamic sharding they are Deployments.
func argoControllers(workloads *cluster.Workloads) []diff.ID {
	var found []diff.ID
	add := func(kind string, object metav1.ObjectMeta) {
		if object.Labels["app.kubernetes.io/name"] == argoController || strings.HasSuffix(object.Name, argoController) {
			found = append(found, diff.ID{Group: "apps", Kind: kind, Namespace: object.Namespace, Name: object.Name})
		}
	}
	for _, w := range workloads.StatefulSets {
		add("StatefulSet", w.ObjectMeta)
	}
	for _, w := range workloads.Deployments {
		add("Deployment", w.ObjectMeta)
	}
	return found
}

func (r *rollout) planRestart(ctx context.Context, s *session.Observation, p *plan.Plan) error {
	if !r.newMinor {
		return nil
	}
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return err
	}
	r.restarts = argoControllers(workloads)
	if len(r.restarts) > 0 {
		p.Steps = append(p.Steps, plan.Step{Name: "Argo CD", Apply: r.restartArgoCD})
	}
	for _, controller := range r.restarts {
		p.Notes[restartNote] = r.target.Line().String()
		p.Rows = append(p.Rows, report.Row{Label: "restart", Text: fmt.Sprintf("%s, which caches the Kubernetes version", controller)})
	}
	return nil
}

// restartArgoCD does what `kubectl rollout restart` does, with the annotation that Argo CD ignores on itself.
func (r *rollout) restartArgoCD(ctx context.Context, env plan.Env) error {
	stamp := time.Now().UTC().Format(time.RFC3339Nano)
	for _, controller := range r.restarts {
		err := env.Kube.Restart(ctx, controller, stamp)
		if err == nil {
			err = AwaitRollout(ctx, env, controller, r.policy.Timeouts.Node)
		}
		if err != nil {
			return fmt.Errorf("restarting %s: %w", controller, err)
		}
		env.Say("restarted %s", controller)
	}
	return env.Note(ctx, restartNote, "")
}
