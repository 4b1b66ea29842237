package kubehop

import (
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

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/diff"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/service/manifests"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

const proxyName = string(cluster.Proxy)

var proxyDaemonSet = diff.ID{Group: appsv1.GroupName, Kind: "DaemonSet", Namespace: metav1.NamespaceSystem, Name: proxyName}

// proxy is kube-proxy. The control planes' configs name its image, but only a change to its DaemonSet moves it.
type proxy struct {
	// spec is the DaemonSet's template.
	spec cluster.Spec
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

func observeProxy(ctx context.Context, s *upgrade.Situation) (proxy, error) {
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

// moveProxy sets the image in the configs first: while the DaemonSet is behind, a later run sees that it is.
func (m mover) moveProxy(ctx context.Context, p proxy, pods []component) error {
	image := pods[0].imageAt(m.target)
	for _, pin := range p.pins {
		if err := m.movePin(ctx, pin, image); err != nil {
			return err
		}
	}
	if err := m.Confirm(ctx); err != nil {
		return err
	}
	if err := m.setProxyImage(ctx, image); err != nil {
		return err
	}
	err := awaitRollout(ctx, m.Run, proxyDaemonSet, m.Policy.Rollout.Timeouts.Node)
	if err == nil {
		m.Say("kube-proxy runs %s on every node", m.target.Tag())
	}
	if err == nil || ctx.Err() != nil {
		return err
	}

	previous := m.previousImage(pods[len(pods)-1])
	failure := fmt.Errorf("kube-proxy did not come up at %s: %w", m.target.Tag(), err)
	return m.fail(ctx, failure, pods[0], previous, func(ctx context.Context) error {
		if err := m.setProxyImage(ctx, previous); err != nil {
			return err
		}
		for _, pin := range p.pins {
			if err := m.UndoConfig(ctx, pin.node, setImage(cluster.Proxy, pin.at(imageref.Version(previous), previous))); err != nil {
				return err
			}
		}
		return awaitRollout(ctx, m.Run, proxyDaemonSet, max(m.Policy.Rollout.Timeouts.Node, putBackTimeout))
	})
}

// at is what a config should name at a version. One that names nothing gets the image that runs.
func (p pin) at(v version.Version, running string) string {
	if p.image == "" {
		return running
	}
	return retag(p.image, v)
}

func (m mover) movePin(ctx context.Context, p pin, running string) error {
	_, err := m.EditConfig(ctx, p.node, setImage(cluster.Proxy, p.at(m.target, running)))
	return err
}

// setProxyImage writes as Talos, so that neither hop nor talosctl later takes the image for someone's edit.
func (m mover) setProxyImage(ctx context.Context, image string) error {
	quoted, err := json.Marshal(image)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%s}]}}}}`, proxyName, quoted)
	err = kube.Retry(ctx, func(ctx context.Context) error {
		_, err := m.Kube.Core.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, proxyName, types.StrategicMergePatchType, patch,
			metav1.PatchOptions{FieldManager: manifests.FieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("setting the image of kube-proxy's DaemonSet: %w", err)
	}
	return nil
}

// awaitRollout gives each pod the timeout, since the whole takes as long as the cluster is large.
func awaitRollout(ctx context.Context, run *upgrade.Run, workload diff.ID, perPod time.Duration) error {
	return wait.WhileAdvancing(ctx, perPod, run.Awaiting, func(ctx context.Context) (updated int, err error) {
		rollout, err := run.Kube.Rollout(ctx, workload)
		if err != nil {
			return 0, err
		}
		if rollout.Observed {
			updated = rollout.Updated
		}
		return updated, rollout.Unfinished(run.Cluster.Down())
	})
}
