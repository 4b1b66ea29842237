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
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/manifests"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

const proxyName = string(cluster.Proxy)

var proxyDaemonSet = diff.ID{Group: appsv1.GroupName, Kind: "DaemonSet", Namespace: metav1.NamespaceSystem, Name: proxyName}

// proxy is kube-proxy. The control planes' configs name its image, but only a change to its DaemonSet moves it.
type proxy struct {
	// spec is the DaemonSet's template.
	spec cluster.Spec
	// scheduled is true when the DaemonSet selects a node, whether or not its pod is there.
	scheduled bool
	// kept says why hop does not move it. It is empty when hop does.
	kept string
	pins []pin
}

// pin is the image that one control plane's config names for kube-proxy, or empty where it follows Talos's default.
type pin struct {
	node  cluster.Node
	image string
}

func (p proxy) movable() bool { return p.kept == "" }

// stalePin reports whether a config names another version, to which the next sync by talosctl would move kube-proxy.
func (p proxy) stalePin(target version.Version) bool {
	return slices.ContainsFunc(p.pins, func(pin pin) bool { return pin.stale(target) })
}

func (p pin) stale(target version.Version) bool {
	return p.image != "" && imageref.Version(p.image) != target
}

func observeProxy(ctx context.Context, s *session.Observation) (proxy, error) {
	p := proxy{kept: "it does not come from DaemonSet kube-system/kube-proxy"}
	for _, node := range s.Cluster.ControlPlanes() {
		if node.Unreachable != "" || !s.Policy.Rollout.Covers(node) {
			continue
		}
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			return p, fmt.Errorf("the machine config of %s: %w", node.Name, err)
		}
		// A config that switches kube-proxy off and names no image has nothing to keep in step.
		if image := config.Image(cluster.Proxy); image != "" || !config.ProxyDisabled() {
			p.pins = append(p.pins, pin{node, image})
		}
	}

	var daemonSet *appsv1.DaemonSet
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		daemonSet, err = s.Kube.Core.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, proxyName, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return p, nil
	} else if err != nil {
		return p, fmt.Errorf("reading kube-proxy's DaemonSet: %w", err)
	}
	containers := daemonSet.Spec.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == proxyName })
	if i < 0 {
		return p, nil
	}
	p.spec = cluster.Spec{Image: containers[i].Image, Args: slices.Concat(containers[i].Command, containers[i].Args)}
	p.scheduled = daemonSet.Status.DesiredNumberScheduled > 0
	switch manager := manifests.Manager(daemonSet); {
	case manager != "":
		p.kept = manager + " manages it"
	case daemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		p.kept = "its DaemonSet is set to OnDelete"
	default:
		p.kept = ""
	}
	return p, nil
}

// proxyMove takes kube-proxy from one image to another.
type proxyMove struct {
	proxy
	wanted, previous string
}

// apply sets the image in the configs first: while the DaemonSet is behind, a later run sees that it is.
func (m proxyMove) apply(ctx context.Context, env plan.Env) error {
	if err := movePins(ctx, env, m.pins, imageref.Version(m.wanted), m.wanted); err != nil {
		return err
	}
	return setProxyImage(ctx, env, m.wanted)
}

func (m proxyMove) verify(ctx context.Context, env plan.Env) error {
	tag := imageref.Version(m.wanted).Tag()
	if err := awaitRollout(ctx, env, proxyDaemonSet, env.Policy.Rollout.Timeouts.Node); err != nil {
		return fmt.Errorf("kube-proxy did not come up at %s: %w", tag, err)
	}
	env.Say("kube-proxy runs %s on every node", tag)
	return nil
}

func (m proxyMove) oneWay(context.Context, plan.Env) string {
	if m.previous == "" {
		return noEarlierVersion
	}
	return ""
}

func (m proxyMove) undo(ctx context.Context, env plan.Env) (string, error) {
	from := imageref.Version(m.previous)
	err := setProxyImage(ctx, env, m.previous)
	if err == nil {
		err = movePins(ctx, env, m.pins, from, m.previous)
	}
	if err == nil {
		err = awaitRollout(ctx, env, proxyDaemonSet, max(env.Policy.Rollout.Timeouts.Node, undoTimeout))
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo do that by hand, run `kubectl -n kube-system set image daemonset/kube-proxy kube-proxy=%s`", err, m.previous)
	}
	return "it runs " + from.Tag() + " again", nil
}

// at is what a config should name at a version. One that names nothing gets the image that runs.
func (p pin) at(v version.Version, running string) string {
	if p.image == "" {
		return running
	}
	return retag(p.image, v)
}

func movePins(ctx context.Context, env plan.Env, pins []pin, to version.Version, running string) error {
	for _, p := range pins {
		if _, err := nodeops.EditConfig(ctx, env, p.node, setImage(cluster.Proxy, p.at(to, running))); err != nil {
			return err
		}
	}
	return nil
}

// setProxyImage writes as Talos, so that neither hop nor talosctl later takes the image for someone's edit.
func setProxyImage(ctx context.Context, env plan.Env, image string) error {
	quoted, err := json.Marshal(image)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%s}]}}}}`, proxyName, quoted)
	err = kube.Retry(ctx, func(ctx context.Context) error {
		_, err := env.Kube.Core.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, proxyName, types.StrategicMergePatchType, patch,
			metav1.PatchOptions{FieldManager: manifests.FieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("setting the image of kube-proxy's DaemonSet: %w", err)
	}
	return nil
}

// awaitRollout gives each pod the timeout, since the whole takes as long as the cluster is large.
func awaitRollout(ctx context.Context, env plan.Env, workload diff.ID, perPod time.Duration) error {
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
