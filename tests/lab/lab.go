// Package lab runs a cluster for tests: simulated Talos nodes on loopback around a real etcd and control plane, or real
// Talos or kubeadm nodes in a sandbox. This package only wires the parts together; docs/lab.md describes them.
package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realtalos"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// Lab is a running cluster.
type Lab struct {
	Scenario *scenario.Scenario
	// Dir holds the lab's files. Talosconfig, Kubeconfig and JournalFile are paths in it. Kubeadm nodes have no Talosconfig.
	Dir, Talosconfig, Kubeconfig, JournalFile string
	// Charts is a chart folder. It has the scenario's Cilium; AddCilium adds versions.
	Charts string

	Journal *journal.Journal
	Referee *referee.Referee
	// Real is there with real Talos nodes, Kubeadm with kubeadm nodes, and the others with simulated ones.
	Kubeadm   *realkubeadm.Cluster
	Real      *realtalos.Cluster
	Plane     *plane.Plane
	Fleet     *kubelet.Fleet
	Talos     *talos.Cluster
	Workloads *workloads.Workloads

	secrets   *talos.Secrets
	machines  map[string]machine
	endpoints []string
	admin     *rest.Config
	kube      kubernetes.Interface
	cleanups  []func()
	closing   sync.Once
}

// Start runs a scenario in dir. It returns when the nodes are ready and the pods have settled, with an
// empty journal. ctx bounds the start only.
func Start(ctx context.Context, s *scenario.Scenario, dir string) (*Lab, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lab{
		Scenario:    s,
		Dir:         dir,
		Kubeconfig:  filepath.Join(dir, "kubeconfig"),
		JournalFile: filepath.Join(dir, "journal.jsonl"),
		machines:    map[string]machine{},
	}
	for _, step := range []func(context.Context) error{l.openJournal, l.startCluster, l.writeTalosconfig, l.installCilium, l.installWorkloads, l.Settle} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("starting the lab: %w", err), l.Close())
		}
	}
	l.Journal.Clear()
	return l, nil
}

// Close stops everything, and leaves the files.
func (l *Lab) Close() (err error) {
	l.closing.Do(func() {
		if l.Journal != nil {
			// First, because that releases whatever a test still holds.
			err = l.Journal.Close()
		}
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	})
	return err
}

// Node returns a simulated node by its name in the scenario, or nil.
func (l *Lab) Node(name string) *talos.Node { return l.Talos.Find(name) }

// Nodes returns the simulated nodes, control planes first.
func (l *Lab) Nodes() []*talos.Node { return l.Talos.Nodes() }

// ClusterID is the ID that Talos reports.
func (l *Lab) ClusterID() string { return l.secrets.ClusterID() }

// StopNode cuts a node's power.
func (l *Lab) StopNode(name string) error { return l.with(name, machine.PowerOff) }

// StartNode powers a node on, and does not wait for it.
func (l *Lab) StartNode(name string) error { return l.with(name, machine.PowerOn) }

// WaitReady waits for a node that has been started.
func (l *Lab) WaitReady(ctx context.Context, name string) (err error) {
	unknown := l.with(name, func(n machine) { err = n.WaitReady(ctx) })
	return errors.Join(unknown, err)
}

// EraseEtcd empties etcd's folder on a control plane that is off. Of real nodes, only a container's can be reached.
func (l *Lab) EraseEtcd(name string) (err error) {
	unknown := l.with(name, func(n machine) { err = n.EraseEtcd() })
	return errors.Join(unknown, err)
}

// Objections returns what the referee holds against the run so far.
func (l *Lab) Objections() []referee.Objection { return l.Referee.Objections() }

func (l *Lab) with(name string, do func(machine)) error {
	if n := l.machines[name]; n != nil {
		do(n)
		return nil
	}
	return fmt.Errorf("no node is called %q; the lab has %s", name, strings.Join(slices.Sorted(maps.Keys(l.machines)), ", "))
}

func (l *Lab) openJournal(context.Context) (err error) {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	l.Journal, err = journal.Create(l.JournalFile)
	return err
}

func (l *Lab) writeTalosconfig(context.Context) error {
	if l.Kubeadm != nil {
		return nil
	}
	l.Talosconfig = filepath.Join(l.Dir, "talosconfig")
	talosconfig, err := l.IssueTalosconfig(year, role.Admin)
	if err != nil {
		return err
	}
	return os.Rename(talosconfig, l.Talosconfig)
}

// AddCilium puts more versions of Cilium's chart into Charts.
func (l *Lab) AddCilium(versions ...string) (err error) {
	l.Charts, err = charts.Repository(l.Dir, l.Scenario.PublishedCharts(), versions...)
	return err
}

func (l *Lab) installCilium(ctx context.Context) error {
	cilium := l.Scenario.Cilium
	if cilium == nil {
		return l.AddCilium()
	}
	version := strings.TrimPrefix(cilium.Version, "v")
	if err := l.AddCilium(version); err != nil {
		return err
	}
	return charts.Install(ctx, l.admin, l.Charts, version, cilium.Values)
}
