package fake

import (
	"context"
	"errors"
	"io"
	"io/fs"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

var errUnreachable = errors.New("no route to host")

// machines is the driver of one run.
type machines struct{ *Run }

var (
	_ driver.Machines      = machines{}
	_ talos.Upgrader       = machines{}
	_ kubehop.Distribution = machines{}
)

func (machines) Name() string                                             { return talos.Name }
func (machines) ComponentSelectors() []string                             { return []string{""} }
func (machines) ClusterName(context.Context) (string, error)              { return "fake", nil }
func (machines) Kubeconfig(context.Context) ([]byte, error)               { return nil, errors.ErrUnsupported }
func (machines) Endpoints() []string                                      { return nil }
func (machines) Inspect(context.Context, *cluster.Node)                   {}
func (machines) ReadFile(context.Context, string, string) ([]byte, error) { return nil, fs.ErrNotExist }
func (machines) Logs(context.Context, cluster.Node) map[string][]byte     { return nil }
func (machines) StuckIn(context.Context, cluster.Node) string             { return "" }
func (machines) Leftovers(cluster.Progress, cluster.Node) []string        { return nil }
func (machines) Close()                                                   {}

func (m machines) Owns(node *corev1.Node) (cluster.OS, bool) {
	return m.system(version.MustParse(node.Status.NodeInfo.OSImage)), true
}

func (m machines) system(at version.Version) cluster.OS {
	if m.cluster.shape.Kubeadm {
		return cluster.OS{Name: kubeadm.Name}
	}
	return cluster.OS{Name: talos.Name, Version: at}
}

func (m machines) Known(context.Context) (known []cluster.Node) {
	for _, n := range m.cluster.nodes {
		known = append(known, cluster.Node{Name: n.name, Address: n.address, ControlPlane: n.controlPlane})
	}
	return known
}

// ask reads one node, if that answers.
func ask[T any](ctx context.Context, r *Run, address string, answer func(*node) T) (result T, err error) {
	defer r.cluster.lock()()
	if err := r.alive(ctx); err != nil {
		return result, err
	}
	if n := r.cluster.node(address); n.up {
		return answer(n), nil
	}
	return result, errUnreachable
}

// on changes one node, if that answers.
func (r *Run) on(ctx context.Context, address string, prepare func(*Event, *node) func() error) error {
	return r.change(ctx, func(e *Event) (func() error, error) {
		n := r.cluster.node(address)
		if e.Node = n.name; !n.up || n.shuttingDown {
			return nil, errUnreachable
		}
		return prepare(e, n), nil
	})
}

func (m machines) Read(ctx context.Context, of cluster.Node) (cluster.Machine, error) {
	return ask(ctx, m.Run, of.Address, func(n *node) cluster.Machine {
		machine := cluster.Machine{
			Nodename: n.name, OS: m.system(n.talos), Labels: n.labels, BootID: n.bootID(), Booted: n.booted, Stage: "running",
			Config: n.config(), StagedConfig: n.staged, Disk: cluster.Disk{Size: 1 << 40, Available: 1 << 39}, Talos: cluster.TalosMachine{Platform: "metal"},
		}
		if n.booting() {
			machine.Stage, machine.Unready = "booting", "Talos is booting"
		}
		if n.shuttingDown {
			machine.Stage, machine.Unready = "rebooting", "Talos is rebooting"
		}
		return machine
	})
}

func (machines) HasFile(context.Context, string, string) (bool, error) { return true, nil }
func (machines) Installing(context.Context, string) (bool, error)      { return false, nil }
func (machines) EnableEtcdDowngrade(context.Context, string, version.Line) error {
	return errors.ErrUnsupported
}
func (machines) CancelEtcdDowngrade(context.Context, string) error                  { return errors.ErrUnsupported }
func (machines) PullImage(context.Context, cluster.Node, string, talos.Store) error { return nil }

func (m machines) PullInstaller(ctx context.Context, on cluster.Node, image string) (string, error) {
	fault, err := ask(ctx, m.Run, on.Address, func(n *node) Fault { return n.fault })
	if fault == PullFails {
		err = errors.New("the registry has no such image")
	}
	return image, err
}

func (m machines) Install(ctx context.Context, address, image string) error {
	return m.install(ctx, address, image, false)
}

func (m machines) Upgrade(ctx context.Context, address string, upgrade talos.LegacyUpgrade) error {
	return m.install(ctx, address, upgrade.Image, true)
}

func (m machines) install(ctx context.Context, address, image string, reboots bool) error {
	return m.on(ctx, address, func(e *Event, n *node) func() error {
		e.Kind, e.From, e.To = Change, n.talos, imageref.Version(image)
		e.Fails = n.fault == InstallRefused || n.breaksOn(e.To)
		return func() error {
			if n.fault == InstallRefused {
				return errors.New("the disk is full")
			}
			if n.installed {
				m.cluster.Referee.Object(referee.SecondInstall, "%s got a second install without a reboot", n.name)
			}
			if n.next, n.installed = e.To, true; reboots && !n.booting() {
				return m.rebootNow(n)
			}
			return nil
		}
	})
}

func (m machines) rebootNow(n *node) error {
	if m.cluster.reboot(n); n.fault == RebootUnanswered {
		return driver.Unanswered{Err: io.EOF}
	}
	return nil
}

func (m machines) Reboot(ctx context.Context, address string, _ policy.RebootMode) error {
	return m.on(ctx, address, func(e *Event, n *node) func() error {
		e.Kind, e.From, e.To = Reboot, n.talos, n.next
		return func() error { return m.rebootNow(n) }
	})
}

func (m machines) Rollback(ctx context.Context, address string) error {
	return m.on(ctx, address, func(e *Event, n *node) func() error {
		e.Kind, e.From, e.To, e.Fails = Undo, n.talos, n.previous, n.fault == RollbackFails
		return func() error {
			if e.Fails {
				return errors.New("the other boot entry is damaged")
			}
			n.next = n.previous
			return m.rebootNow(n)
		}
	})
}
