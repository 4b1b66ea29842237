package kubedriver

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/manifests"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func (talosDriver) ProxyConfig(s *session.Observation, daemonSet *appsv1.DaemonSet) (config kubehop.ProxyConfig, err error) {
	if daemonSet != nil {
		config.Manager = manifests.Manager(daemonSet)
	}
	pins, err := proxyPins(s)
	for _, pin := range pins {
		if pin.image != "" {
			config.Images = append(config.Images, pin.image)
		}
	}
	return config, err
}

func proxyPins(s *session.Observation) (pins []pin, err error) {
	for _, node := range s.Cluster.ControlPlanes() {
		if node.Unreachable != "" || !s.Policy.Rollout.Covers(node) {
			continue
		}
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			return nil, fmt.Errorf("the machine config of %s: %w", node.Name, err)
		}
		// A config that switches kube-proxy off and names no image has nothing to keep in step.
		if image := config.Image(cluster.Proxy); image != "" || !config.ProxyDisabled() {
			pins = append(pins, pin{node, image})
		}
	}
	return pins, nil
}

// pin is the image that one control plane's config names for kube-proxy, or empty where it follows Talos's default.
type pin struct {
	node  cluster.Node
	image string
}

func (p pin) stale(target version.Version) bool {
	return p.image != "" && imageref.Version(p.image) != target
}

// proxyMove takes kube-proxy from one image to another.
type proxyMove struct {
	pins             []pin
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
	return kubehop.AwaitProxy(ctx, env, m.wanted, env.Policy.Rollout.Timeouts.Node)
}

func (m proxyMove) cannotUndo(context.Context, plan.Env) string {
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
		err = kubehop.AwaitProxy(ctx, env, m.previous, max(env.Policy.Rollout.Timeouts.Node, undoTimeout))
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
	return imageref.Retag(p.image, v)
}

func movePins(ctx context.Context, env plan.Env, pins []pin, to version.Version, running string) error {
	for _, p := range pins {
		if _, err := nodeops.EditConfig(ctx, env, p.node, func(config *machineconfig.Config) error {
			return config.SetImage(cluster.Proxy, p.at(to, running))
		}); err != nil {
			return err
		}
	}
	return nil
}

// setProxyImage writes as Talos, so that neither hop nor talosctl later takes the image for someone's edit.
func setProxyImage(ctx context.Context, env plan.Env, image string) error {
	return kubehop.SetProxyImage(ctx, env, image, manifests.FieldManager)
}
