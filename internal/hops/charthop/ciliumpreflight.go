package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	preflightRelease  = "cilium-preflight"
	preflightWorkload = "cilium-pre-flight-check"
	preflightLogLines = 20
)

// needsPreflight is false on the way down: the agents that it runs beside may be the very ones that are broken. It is also
// too late once an owner has begun.
func (p *rollout) needsPreflight() bool {
	return p.isCilium() && p.base.Version.Less(p.Target) && !p.rollback && !p.release.Interrupted() && (!p.ByOwner || !p.ownerBegun())
}

// preflightValues forwards only what the pre-flight needs. With all the user's values it would render Hubble, the CA
// and more a second time, and collide with the live release.
func preflightValues(values cluster.Values) cluster.Values {
	forwarded := cluster.Values{}
	for _, pair := range [][2]string{
		{"image", "preflight.image"}, {"envoy.image", "preflight.envoy.image"}, {"tolerations", "preflight.tolerations"},
		{"imagePullSecrets"}, {"k8sServiceHost"}, {"k8sServicePort"}, {"k8sServiceHostRef"}, {"k8sServiceLookupConfigMapName"},
		{"k8sServiceLookupNamespace"}, {"envoy.enabled"},
	} {
		if value, there := values.At(cluster.ParseValueKey(pair[0])); there {
			forwarded = forwarded.With(cluster.ParseValueKey(cmp.Or(pair[1], pair[0])), value)
		}
	}
	own, _ := values["preflight"].(map[string]any)
	return chart.Layers{{Values: forwarded}, {Values: cluster.Values{"preflight": own}}}.Merged().
		With(cluster.ValueKey{"preflight", "enabled"}, true).
		With(cluster.ValueKey{"agent"}, false).
		With(cluster.ValueKey{"operator", "enabled"}, false).
		// Charts 1.17.0 to 1.17.3 would render the live release's namespace for secrets.
		With(cluster.ValueKey{"tls", "secretsNamespace", "create"}, false)
}

// runPreflight clears away what an interrupted pre-flight left, and runs this hop's.
func (p *rollout) runPreflight(ctx context.Context, env plan.Env) (err error) {
	if p.preflight != nil && p.preflight.Last().ByHop {
		if err := p.uninstallPreflight(ctx); err != nil {
			return fmt.Errorf("removing the pre-flight of an interrupted hop: %w", err)
		}
		env.Say("Removed the pre-flight that an interrupted hop left behind")
	}
	if !p.needsPreflight() {
		return nil
	}
	defer func() { err = errors.Join(err, p.removePreflight(ctx, env)) }()
	if err := p.helm.Install(preflightRelease, p.chart, preflightValues(p.values)); err != nil {
		return fmt.Errorf("installing Cilium's pre-flight: %w", err)
	}
	if err := wait.For(ctx, env.Policy.Rollout.Timeouts.Pull, env.Awaiting, func(ctx context.Context) error { return p.preflightPassed(ctx, env) }); err != nil {
		return fmt.Errorf("the pre-flight did not pass: %w", err)
	}
	env.Say("The pre-flight passed: the nodes have the images of %s", p.Target)
	return nil
}

// removePreflight also runs after Ctrl-C. It spares a release of that name that somebody else made meanwhile.
func (p *rollout) removePreflight(ctx context.Context, env plan.Env) error {
	ctx, cancel := urgent.CleanUp(ctx)
	defer cancel()
	release, err := chart.Remains(ctx, env.Kube, preflightRelease, p.release.Namespace)
	if release != nil && release.Last().ByHop {
		err = p.uninstallPreflight(ctx)
	}
	if err != nil {
		return fmt.Errorf("release %s is still there, and the next run removes it: %w", preflightRelease, err)
	}
	return nil
}

// uninstallPreflight tries again whatever the error, since Helm's do not tell a lost connection from a refusal.
func (p *rollout) uninstallPreflight(ctx context.Context) error {
	var last error
	_ = wait.For(ctx, urgent.Grace, nil, func(context.Context) error { // Its error says only that time ran out.
		last = p.helm.Uninstall(preflightRelease)
		return last
	})
	return last
}

func (p *rollout) preflightPassed(ctx context.Context, env plan.Env) error {
	agents, err := env.Kube.Rollout(ctx, p.agentID())
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	pulls, err := env.Kube.Rollout(ctx, p.id("apps", "DaemonSet", preflightWorkload))
	if err != nil {
		return err
	}
	// Its pods are scheduled only beside an agent.
	pulls.Desired = min(pulls.Desired, agents.Available)
	if err := pulls.Unfinished(nil); err != nil {
		return err
	}

	validator, err := env.Kube.Rollout(ctx, p.id("apps", "Deployment", preflightWorkload))
	if apierrors.IsNotFound(err) {
		// The values turned preflight.validateCNPs off.
		return nil
	} else if err != nil {
		return err
	}
	for _, pod := range validator.Pods {
		if container, _ := kube.Crashing(pod); container != "" && pod.DeletionTimestamp == nil {
			return wait.Final(p.invalidPolicies(ctx, env, pod, container))
		}
	}
	return validator.Unfinished(nil)
}

func (p *rollout) invalidPolicies(ctx context.Context, env plan.Env, pod corev1.Pod, container string) guard.Finding {
	options := &corev1.PodLogOptions{Container: container, TailLines: ptr.To[int64](preflightLogLines)}
	log, err := env.Kube.Core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	if err != nil {
		log = fmt.Appendf(nil, "(it cannot be read: %v)", err)
	}
	return guard.Finding{
		Guard: guard.CiliumPolicy, Level: guard.Refuse,
		Seen: fmt.Sprintf("The policy validator of Cilium %s failed. Its log ends:\n%s", p.Target, report.Printable(strings.TrimSpace(string(log)))),
		Next: "Fix the policies that it names. To go ahead without it, set preflight.validateCNPs: false in the values.",
	}
}
