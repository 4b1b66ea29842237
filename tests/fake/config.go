package fake

import (
	"context"
	"fmt"
	"regexp"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

// config pins every image, as that of a cluster which has made a Talos hop does.
func (n *node) config() []byte {
	if n.tried != nil {
		return n.tried
	}
	section := func(process cluster.Process) string {
		running := n.components[process]
		if running.emulates() {
			return fmt.Sprintf("{image: %q, extraArgs: {emulated-version: %q}}", running.image(process), running.Emulated)
		}
		return fmt.Sprintf("{image: %q}", running.image(process))
	}
	if !n.controlPlane {
		return fmt.Appendf(nil, "{machine: {type: worker, kubelet: %s}}", section(cluster.Kubelet))
	}
	return fmt.Appendf(nil, "{machine: {type: controlplane, kubelet: %s}, cluster: {apiServer: %s, controllerManager: %s, scheduler: %s, proxy: {disabled: true}}}",
		section(cluster.Kubelet), section(cluster.APIServer), section(cluster.ControllerManager), section(cluster.Scheduler))
}

// Config is a node's active one.
func (c *Cluster) Config(name string) []byte {
	defer c.lock()()
	return c.node(name).config()
}

func (m machines) Config(ctx context.Context, address string) (active, staged []byte, err error) {
	active, err = ask(ctx, m.Run, address, (*node).config)
	return active, nil, err
}

func (machines) DryRunConfig(context.Context, string, []byte) (talos.DryRun, error) {
	return talos.DryRun{}, nil
}

var asideInPod = regexp.MustCompile(`etcd-before-restore-[\dTZ.]+`)

// ApplyConfig is only a restore's. A tried config can do nothing but move etcd's folder.
func (m machines) ApplyConfig(ctx context.Context, address string, config []byte, mode talos.Mode) error {
	return m.on(ctx, address, func(e *Event, n *node) func() error {
		e.Kind = Configure
		return func() error {
			aside, boot := asideInPod.Find(config), n.boots
			if aside != nil && (mode == talos.Staged || mode == talos.NoReboot) {
				m.cluster.Referee.Object(referee.Wipe, "%s would boot with the pod that moves etcd's folder", n.name)
			}
			switch mode {
			case talos.Staged:
				n.staged = config
			case talos.NoReboot:
				m.cluster.activate(n, config)
			default:
				n.tried = config
				m.cluster.after(podStartTime, func() {
					if n.boots == boot && n.up && !n.empty && n.aside == "" {
						n.aside = "/var/lib/" + string(aside)
					}
				})
			}
			return nil
		}
	})
}

func (c *Cluster) activate(n *node, raw []byte) {
	config, err := machineconfig.Parse(raw)
	if err != nil {
		panic(err)
	}
	for process, running := range n.components {
		running.spec = spec{imageref.Version(config.Image(process)), config.Emulates(process)}
		c.Referee.Runs(n.name, string(process), running.behavesAs())
	}
	n.staged, n.tried = nil, nil
	c.stored.stale()
}
