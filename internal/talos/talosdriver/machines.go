// Package talosdriver is Talos as the engine, the Kubernetes hop and the chart hop see it.
package talosdriver

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/kubedriver"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Open reads a talosconfig: a path, its content, or "" for the usual file.
func Open(talosconfig, contextName string, toRead bool) driver.Open {
	connect := talos.Connect
	if toRead {
		connect = talos.ConnectToRead
	}
	return func(ctx context.Context, userAgent string, fence func(context.Context) error) (driver.Machines, driver.Etcd, error) {
		client, err := connect(ctx, talosconfig, contextName, userAgent)
		if err != nil {
			return nil, nil, err
		}
		client.BeforeChange = fence
		return machines{client}, etcd{client}, nil
	}
}

type machines struct{ *talos.Client }

var (
	_ talos.Upgrader       = machines{}
	_ kubehop.Distribution = machines{}
	_ charthop.Host        = machines{}
)

func (machines) Name() string { return talos.Name }

func (machines) Owns(node *corev1.Node) (cluster.OS, bool) {
	reported := cluster.ReportedOS(node)
	return reported, reported.Name == talos.Name
}

func (machines) ComponentSelectors() []string {
	return []string{"k8s-app in (kube-apiserver,kube-controller-manager,kube-scheduler,kube-proxy)"}
}

func (m machines) Kubernetes() kubehop.Driver { return kubedriver.New(m.Client) }

func (m machines) Kubeconfig(ctx context.Context) ([]byte, error) {
	if m.ReadOnly() {
		return nil, driver.ReadOnly{Unread: "machine configs, component flags and files on the nodes, which need the Talos role os:admin"}
	}
	kubeconfig, err := m.Client.Kubeconfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot get a kubeconfig from Talos: %w; the talosconfig's endpoints must be control planes", err)
	}
	return kubeconfig, nil
}

func (m machines) Endpoints() []string { return m.Hosts() }

func (m machines) Known(ctx context.Context) []cluster.Node { return m.Peers(ctx) }

func (m machines) Read(ctx context.Context, node cluster.Node) (cluster.Machine, error) {
	return m.Machine(ctx, node.Address)
}

// Inspect has nothing to say of the components of a node that is still starting, or whose specs cannot be read.
func (m machines) Inspect(ctx context.Context, node *cluster.Node) {
	node.Unrendered = ""
	config, err := machineconfig.Parse(node.Config)
	if err != nil || m.ReadOnly() {
		return
	}
	if node.EtcdPinned = config.EtcdImage() != ""; config.Complete() {
		node.ControlPlane = config.ControlPlane()
	}
	if specs, err := m.Specs(ctx, *node); err == nil && node.Running() {
		node.Unrendered = config.Unrendered(specs)
	}
}

func (m machines) StuckIn(ctx context.Context, node cluster.Node) string {
	if task := m.Task(ctx, node.Address); task != "" {
		return "Talos's task " + task
	}
	return ""
}

func (machines) Leftovers(progress cluster.Progress, node cluster.Node) []string {
	if hop := progress[cluster.MachineConfig]; node.StagedConfig == nil || !hop.Unfinished() || !hop.IsOpen(node) {
		return nil
	}
	return []string{node.Name + " has a config staged for its next boot, by a hop that has not finished. " +
		"Finish that hop, or apply the config that you want with `talosctl apply-config`."}
}
