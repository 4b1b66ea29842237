package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realtalos"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

func run(ctx context.Context, scenarioFile string, command []string) (status int, err error) {
	s, err := scenario.Load(scenarioFile)
	if err != nil {
		return 0, err
	}
	if err := buildMissing(ctx); err != nil {
		return 0, err
	}
	needs, system := realtalos.Needs(s.HasVM()), "Talos "+s.Talos
	if s.Engine == scenario.Kubeadm {
		needs, system = realkubeadm.Needs(), "kubeadm nodes"
	}
	if s.Engine != scenario.Simulated {
		if status, ran, err := rig.Enter(ctx, needs); ran || err != nil {
			return status, err
		}
	}
	// A signal ends the start. Later it is the command's to act on, and the lab stays up for its clean-up.
	starting, stop := signal.NotifyContext(ctx, tools.EndSignals...)
	defer stop()
	// A reader of the output that goes away must not cut the teardown short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	dir, err := os.MkdirTemp("", "hop-lab-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)

	say("starting %s with Kubernetes %s", system, s.Kubernetes)
	l, err := lab.Start(starting, s, dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	power, err := servePower(l)
	if err != nil {
		return 0, err
	}
	defer power.Close()
	workspace, err := newWorkspace(starting, l)
	if err != nil {
		return 0, err
	}
	scratch, err := workspace.NewRootStack(starting, s)
	if err != nil {
		return 0, err
	}
	defer scratch.Remove()

	status, err = tools.Execute(workspace.Command(ctx, command[0], command[1:]...))
	for _, objection := range l.Objections() {
		say("the referee objects: %s", objection)
		status = exitFailure
	}
	return status, err
}

func buildMissing(ctx context.Context) error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	for _, program := range []string{"pulumi-resource-hop", "hop", "hop-lab"} {
		if _, err := os.Stat(filepath.Join(root, "bin", program)); err != nil {
			say("bin/%s is missing: running make build", program)
			return stack.Build(ctx, root)
		}
	}
	return nil
}

func newWorkspace(ctx context.Context, l *lab.Lab) (*stack.Workspace, error) {
	workspace, err := stack.NewWorkspace(ctx, l.Dir, l.Talosconfig, l.Kubeconfig)
	if err != nil {
		return nil, err
	}
	// hop needs none of these. They are there to look around with.
	for _, tool := range []string{"talosctl", "kubectl", "helm3"} {
		if err := workspace.AddTools(ctx, tool); err != nil && !errors.Is(err, tools.ErrUnavailable) {
			say("going on without %s: %v", tool, err)
		}
	}
	return workspace, workspace.Precompile(ctx, workspace.RootProgram())
}
