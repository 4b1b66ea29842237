package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/kubernetes"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realtalos"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// machine is a node of any engine.
type machine interface {
	PowerOff()
	PowerOn()
	WaitReady(context.Context) error
	EraseEtcd() error
}

func (l *Lab) startCluster(ctx context.Context) (err error) {
	if l.Scenario.Engine == scenario.Kubeadm {
		return l.startKubeadm(ctx)
	}
	if l.secrets, err = talos.NewSecrets(); err != nil {
		return err
	}
	if l.Scenario.Engine == scenario.Real {
		return l.startReal(ctx)
	}
	return l.startSimulated(ctx)
}

func (l *Lab) startSimulated(ctx context.Context) (err error) {
	config := plane.Config{Dir: filepath.Join(l.Dir, "plane"), PKI: l.secrets.PKI(), OnEvent: func(e plane.Event) {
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
	l.Plane.Intercept(func(w plane.Write, next func() int) {
		l.Referee.Change(l.Plane.Client(), w.UserAgent, w.Method+" "+w.Path)
		next()
	})
	if l.Fleet, err = kubelet.NewFleet(l.Plane, l.Scenario.Timings.PodStart); err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Fleet.Close)
	if l.Workloads, err = workloads.Start(l.Plane, l.Fleet); err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Workloads.Close)
	l.Talos, err = talos.Start(talos.Config{
		Scenario: l.Scenario, Secrets: l.secrets, Plane: l.Plane, Fleet: l.Fleet, Journal: l.Journal, Referee: l.Referee,
	})
	if err != nil {
		return err
	}
	l.cleanups = append(l.cleanups, l.Talos.Close)
	for _, n := range l.Talos.Nodes() {
		l.machines[n.Name()] = n
	}
	l.endpoints, l.admin, l.kube = l.Talos.Endpoints(), l.Plane.Admin(), l.Plane.Client()
	kubeconfig, err := l.Plane.Kubeconfig(l.Talos.KubernetesURL())
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(l.Kubeconfig, kubeconfig, 0o600), l.Talos.WaitReady(ctx))
}

func (l *Lab) startReal(ctx context.Context) (err error) {
	if l.Real, err = realtalos.Start(ctx, l.Scenario, l.secrets, filepath.Join(l.Dir, "nodes")); err != nil {
		return err
	}
	for _, n := range l.Real.Nodes() {
		l.machines[n.Name] = n
	}
	l.endpoints = l.Real.Endpoints()
	return l.takeOver(l.Real.Rig, l.Real.Kubeconfig)
}

func (l *Lab) startKubeadm(ctx context.Context) (err error) {
	if l.Kubeadm, err = realkubeadm.Start(ctx, l.Scenario, l.Dir); err != nil {
		return err
	}
	for _, n := range l.Kubeadm.Nodes() {
		l.machines[n.Name] = n
	}
	return l.takeOver(l.Kubeadm.Rig, l.Kubeadm.Kubeconfig)
}

// takeOver connects to real nodes that have started, and has Close end them.
func (l *Lab) takeOver(nodes *rig.Rig, kubeconfig []byte) (err error) {
	// Nothing tells it what real nodes do, so it never objects.
	l.Referee = referee.New(nil, l.Scenario.MaxUnavailable)
	l.cleanups = append(l.cleanups, func() {
		if err := nodes.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the real nodes:", err)
		}
	})
	if err := os.WriteFile(l.Kubeconfig, kubeconfig, 0o600); err != nil {
		return err
	}
	if l.admin, err = l.RESTConfig(); err != nil {
		return err
	}
	l.kube, err = kubernetes.NewForConfig(l.admin)
	return err
}
