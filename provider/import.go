package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// importer gives the inputs that describe what runs now.
type importer func(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error)

func importTalos(ctx context.Context, conn *session.Session, _ string) (map[string]property.Value, error) {
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	if c.TalosVersion().IsZero() {
		return nil, errors.New("no node told its Talos version; import again once one answers")
	}
	target := c.Progress[cluster.Talos].Destination(c.TalosVersion(), c.Highest(cluster.Talos))
	return map[string]property.Value{targetKey: property.New(target.Tag())}, nil
}

func importKubernetes(ctx context.Context, conn *session.Session, _ string) (map[string]property.Value, error) {
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	if c.KubernetesVersion().IsZero() {
		return nil, errors.New("no node told its Kubernetes version; import again once one is registered")
	}
	if !c.Trial().IsZero() {
		return map[string]property.Value{targetKey: property.New(c.Progress[cluster.Kubernetes].To), trialKey: property.New(true)}, nil
	}
	target := c.Progress[cluster.Kubernetes].Destination(c.KubernetesVersion(), c.Highest(cluster.Kubernetes))
	return map[string]property.Value{targetKey: property.New(target.Tag())}, nil
}

// importRelease leaves the values out. The release keeps them that way, and nothing tells which of them are secret.
func importRelease(ctx context.Context, conn *session.Session, id string) (chart string, inputs map[string]property.Value, err error) {
	namespace, name, qualified := strings.Cut(id, "/")
	if !qualified {
		namespace, name = "", id
	}
	release, err := charthop.Installed(ctx, conn, name, namespace)
	if err != nil {
		return "", nil, err
	}
	inputs = map[string]property.Value{targetKey: property.New(release.Version.String())}
	if name != release.Chart {
		inputs["releaseName"] = property.New(name)
	}
	if qualified {
		inputs["namespace"] = property.New(namespace)
	}
	return release.Chart, inputs, nil
}

func importAddon(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error) {
	chart, inputs, err := importRelease(ctx, conn, id)
	if err != nil {
		return nil, err
	}
	inputs["chart"] = property.New(chart)
	return inputs, nil
}

func importCilium(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error) {
	chart, inputs, err := importRelease(ctx, conn, id)
	if err == nil && chart != string(cluster.Cilium) {
		return nil, fmt.Errorf("release %s runs the chart %s, not Cilium's; import it as an AddonChart", id, chart)
	}
	return inputs, err
}

// importConfig leaves the configs out: they hold the cluster's keys, and Pulumi prints what it imports as code.
func importConfig(context.Context, *session.Session, string) (map[string]property.Value, error) {
	return map[string]property.Value{}, nil
}

func importPackages(ctx context.Context, conn *session.Session, _ string) (map[string]property.Value, error) {
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	label := c.Progress[cluster.OSPackages].To
	if label == "" {
		return nil, errors.New("no host has had a package hop, so there is nothing to import; give the resource a label instead")
	}
	return map[string]property.Value{"label": property.New(label)}, nil
}
