package charthop

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/version"
)

// awaitOperands waits until an operator has replaced what it runs. A failure undoes nothing: the operator is healthy,
// and one that is changed back in the middle of that work is worse off than one that is slow.
func (p *rollout) awaitOperands(ctx context.Context, env plan.Env) error {
	operands := env.Catalog.Components[env.Component].Operands
	if operands.Selector == "" || p.base.Version == p.Target && !env.Last.Unfinished() && !p.gitWasFirst(env.Observation) {
		return nil
	}
	return wait.WhileAdvancing(ctx, env.Policy.Rollout.Timeouts.Gate, env.Awaiting, func(ctx context.Context) (done int, awaited error) {
		all, err := kube.List[appsv1.Deployment](ctx, env.Kube.Core.AppsV1().Deployments("").List, metav1.ListOptions{LabelSelector: operands.Selector})
		for _, one := range all {
			by, _ := version.Parse(one.Labels[operands.VersionLabel])
			// A build between releases has a suffix.
			if by.Pre = p.Target.Pre; by == p.Target || one.Labels[operands.VersionLabel] == "" {
				done++
			} else if awaited == nil {
				awaited = fmt.Errorf("the operator has not finished: Deployment %s/%s is still of %s %s", one.Namespace, one.Name, env.Catalog.Title(env.Component), by)
			}
		}
		return done, cmp.Or(err, awaited)
	})
}
