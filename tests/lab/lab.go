// Package lab runs a Talos cluster on loopback. etcd and the Kubernetes control plane are real; the Talos
// API and the kubelets are simulated. This package only wires the parts together; docs/lab.md describes them.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/role"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// Lab is a running cluster.
type Lab struct {
	Scenario *scenario.Scenario
	// Dir holds the lab's files. Talosconfig, Kubeconfig and JournalFile are paths in it.
	Dir, Talosconfig, Kubeconfig, JournalFile string
	// Charts is a chart folder. It has the scenario's Cilium; charts.Repository(Dir, ...) adds versions.
	Charts string

	Journal   *journal.Journal
	Referee   *referee.Referee
	Plane     *plane.Plane
	Fleet     *kubelet.Fleet
	Talos     *talos.Cluster
	Workloads *workloads.Workloads

	cleanups []func()
	closing  sync.Once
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
		Talosconfig: filepath.Join(dir, "talosconfig"),
		Kubeconfig:  filepath.Join(dir, "kubeconfig"),
		JournalFile: filepath.Join(dir, "journal.jsonl"),
	}
	for _, step := range []func(context.Context) error{l.openJournal, l.startCluster, l.writeCredentials, l.installCilium, l.installWorkloads, l.Settle} {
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

// Node returns a node by its name in the scenario, or nil.
func (l *Lab) Node(name string) *talos.Node { return l.Talos.Find(name) }

// Nodes returns the nodes, control planes first.
func (l *Lab) Nodes() []*talos.Node { return l.Talos.Nodes() }

// ClusterID is the ID that Talos reports.
func (l *Lab) ClusterID() string { return l.Talos.Secrets.ClusterID() }

// StopNode cuts a node's power.
func (l *Lab) StopNode(name string) error { return l.with(name, (*talos.Node).PowerOff) }

// StartNode powers a node on, and does not wait for it: Node(name).WaitReady does.
func (l *Lab) StartNode(name string) error { return l.with(name, (*talos.Node).PowerOn) }

// Objections returns what the referee holds against the run so far.
func (l *Lab) Objections() []referee.Objection { return l.Referee.Objections() }

func (l *Lab) with(name string, do func(*talos.Node)) error {
	if n := l.Node(name); n != nil {
		do(n)
		return nil
	}
	var names []string
	for _, n := range l.Nodes() {
		names = append(names, n.Name())
	}
	return fmt.Errorf("no node is called %q; the lab has %s", name, strings.Join(names, ", "))
}

func (l *Lab) openJournal(context.Context) (err error) {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	l.Journal, err = journal.Create(l.JournalFile)
	return err
}

func (l *Lab) startCluster(ctx context.Context) error {
	secrets, err := talos.NewSecrets()
	if err != nil {
		return err
	}
	config := plane.Config{Dir: filepath.Join(l.Dir, "plane"), PKI: secrets.PKI(), OnEvent: func(e plane.Event) {
		l.Journal.Record(journal.Entry{Node: talos.ScenarioName(e.Node), Event: journal.Event(e.Kind), Pod: e.Pod, User: e.User})
	}}
	var names []string
	for _, m := range l.Scenario.Machines()[:l.Scenario.ControlPlanes] {
		config.ControlPlanes = append(config.ControlPlanes, plane.ControlPlane{Name: m.Name, Addr: m.Address, Version: m.Kubernetes})
		names = append(names, m.Name)
	}
	l.Referee = referee.New(names, l.Scenario.MaxUnavailable)
	if l.Plane, err = plane.Start(ctx, config); err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Plane.Close)
	if l.Fleet, err = kubelet.NewFleet(l.Plane, l.Scenario.Timings.PodStart); err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Fleet.Close)
	if l.Workloads, err = workloads.Start(l.Plane, l.Fleet); err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Workloads.Close)
	l.Talos, err = talos.Start(talos.Config{
		Scenario: l.Scenario, Secrets: secrets, Plane: l.Plane, Fleet: l.Fleet, Journal: l.Journal, Referee: l.Referee,
	})
	if err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Talos.Close)
	return l.Talos.WaitReady(ctx)
}

func (l *Lab) writeCredentials(context.Context) error {
	talosconfig, err := l.IssueTalosconfig(year, role.Admin)
	if err != nil {
		return err
	}
	kubeconfig, err := l.Plane.Kubeconfig(l.Talos.KubernetesURL())
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(talosconfig, l.Talosconfig), os.WriteFile(l.Kubeconfig, kubeconfig, 0o600))
}

func (l *Lab) installCilium(ctx context.Context) (err error) {
	cilium := l.Scenario.Cilium
	if cilium == nil {
		l.Charts, err = charts.Repository(l.Dir)
		return err
	}
	version := strings.TrimPrefix(cilium.Version, "v")
	if l.Charts, err = charts.Repository(l.Dir, version); err != nil {
		return err
	}
	return charts.Install(ctx, l.Plane.Admin(), l.Charts, version, cilium.Values)
}
