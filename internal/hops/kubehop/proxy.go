package kubehop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const proxyName = string(cluster.Proxy)

// proxy is kube-proxy. The control planes' configs name its image, but only a change to its DaemonSet moves it.
type proxy struct {
	// spec is the DaemonSet's template.
	spec cluster.Spec
	// scheduled is true when the DaemonSet selects a node, whether or not its pod is there.
	scheduled bool
	// kept says why hop does not move it. It is empty when hop does.
	kept string
	// pins are the images that the nodes' configs name for it.
	pins []string
}

func (p proxy) movable() bool { return p.kept == "" }

// stalePin reports whether a config names another version, to which the distribution's own tool would move kube-proxy.
func (p proxy) stalePin(target version.Version) bool {
	return slices.ContainsFunc(p.pins, func(image string) bool { return imageref.Version(image) != target })
}

func observeProxy(ctx context.Context, s *session.Observation) (proxy, error) {
	p := proxy{kept: "it does not come from DaemonSet kube-system/kube-proxy"}
	var daemonSet *appsv1.DaemonSet
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		daemonSet, err = s.Kube.Core.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, proxyName, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		daemonSet = nil
	} else if err != nil {
		return p, fmt.Errorf("reading kube-proxy's DaemonSet: %w", err)
	}
	config, err := driverOf(s).ProxyConfig(s, daemonSet)
	if p.pins = config.Images; err != nil || daemonSet == nil {
		return p, err
	}
	containers := daemonSet.Spec.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == proxyName })
	if i < 0 {
		return p, nil
	}
	p.spec = cluster.Spec{Image: containers[i].Image, Args: slices.Concat(containers[i].Command, containers[i].Args)}
	if p.spec.FeatureGates, err = proxyGates(ctx, s.Kube.Core, daemonSet.Spec.Template.Spec, containers[i]); err != nil {
		return p, err
	}
	p.scheduled = daemonSet.Status.DesiredNumberScheduled > 0
	switch {
	case config.Manager != "":
		p.kept = config.Manager + " manages it"
	case daemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		p.kept = "its DaemonSet is set to OnDelete"
	default:
		p.kept = ""
	}
	return p, nil
}

// AwaitRollout gives each pod the timeout, since the whole takes as long as the cluster is large.
func AwaitRollout(ctx context.Context, env plan.Env, workload diff.ID, perPod time.Duration) error {
	crashes := kube.Crashes{}
	return wait.WhileAdvancing(ctx, perPod, env.Awaiting, func(ctx context.Context) (updated int, err error) {
		rollout, err := env.Kube.Rollout(ctx, workload)
		if err != nil {
			return 0, err
		}
		if rollout.Observed {
			updated = rollout.Updated
		}
		if err = rollout.Unfinished(env.Cluster.Down()); err != nil {
			err = cmp.Or(crashes.Loop(rollout, kube.CrashLimit), err)
		}
		return updated, err
	})
}

// SetProxyImage changes nothing else of the DaemonSet.
func SetProxyImage(ctx context.Context, env plan.Env, image, fieldManager string) error {
	quoted, err := json.Marshal(image)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%s}]}}}}`, proxyName, quoted)
	err = kube.Retry(ctx, func(ctx context.Context) error {
		_, err := env.Kube.Core.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, proxyName, types.StrategicMergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("setting the image of kube-proxy's DaemonSet: %w", err)
	}
	return nil
}

// AwaitProxy waits until every pod of kube-proxy runs an image.
func AwaitProxy(ctx context.Context, env plan.Env, image string, perPod time.Duration) error {
	tag := imageref.Version(image).Tag()
	if err := AwaitRollout(ctx, env, diff.ID{Group: appsv1.GroupName, Kind: "DaemonSet", Namespace: metav1.NamespaceSystem, Name: proxyName}, perPod); err != nil {
		return fmt.Errorf("kube-proxy did not come up at %s: %w", tag, err)
	}
	env.Say("kube-proxy runs %s on every node", tag)
	return nil
}
