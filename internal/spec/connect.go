// Package spec is what an operator has written, for every front end: the settings, each resource's inputs, and their
// one validator. It turns those into a connection and into hops, and picks the distribution's driver.
//
// The exported types with `pulumi` tags are the source of the schema.
package spec

import (
	"cmp"
	"context"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/notify"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeonly"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/talosdriver"
)

// Settings say which cluster is meant, and how to reach it. An empty field takes its default.
type Settings struct {
	session.Settings
	Talosconfig, TalosContext string
	// SSH is nil unless the cluster is kubeadm's.
	SSH       *SSH
	Mirrors   Mirrors
	Heartbeat notify.Heartbeat
	MinAge    time.Duration
	// Unresolved names the settings that were left out because their secrets are not on this machine.
	Unresolved error
}

// Open reaches only the machines.
func (s Settings) Open(ctx context.Context, purpose session.Purpose) (*session.Session, error) {
	if err := s.validateDriver(); err != nil {
		return nil, err
	}
	switch {
	case s.SSH != nil:
		return s.openKubeadm(ctx, purpose)
	case s.Talosconfig+s.TalosContext != "":
	case !talos.HasUsualConfig():
		if s.Kubeconfig = cmp.Or(s.Kubeconfig, kube.UsualFile()); s.Kubeconfig != "" {
			return s.openKubeOnly(ctx, purpose)
		}
	case s.Kubeconfig != "" && s.runsNoTalos(ctx):
		// The usual talosconfig is for another of the operator's clusters.
		return s.openKubeOnly(ctx, purpose)
	}
	return session.Open(ctx, s.Settings, purpose, talosdriver.Open(s.Talosconfig, s.TalosContext, purpose == session.ToRead))
}

func (s Settings) openKubeOnly(ctx context.Context, purpose session.Purpose) (*session.Session, error) {
	return session.Open(ctx, s.Settings, purpose, kubeonly.Open(kube.ContextName(s.Kubeconfig, s.KubeContext)))
}

// runsNoTalos is false where the API does not say.
func (s Settings) runsNoTalos(ctx context.Context) bool {
	conn, err := s.openKubeOnly(ctx, session.ToRead)
	if err != nil {
		return false
	}
	defer conn.Close()
	if conn.ConnectKube(ctx) != nil {
		return false
	}
	nodes, _, err := conn.Kube.Nodes(ctx, conn.Machines)
	return err == nil && !(&cluster.Cluster{Nodes: nodes}).RunsTalos()
}

// Connect reaches the machines and Kubernetes.
func (s Settings) Connect(ctx context.Context, purpose session.Purpose) (*session.Session, error) {
	conn, err := s.Open(ctx, purpose)
	if err != nil {
		return nil, err
	}
	if err := conn.ConnectKube(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// NewRunner is runner.New for a front end, whose hops record hop's version and the commit of the project.
func (s Settings) NewRunner(conn *session.Session, version string) *runner.Runner {
	r := runner.New(conn)
	r.Version, r.Commit = version, sync.OnceValue(func() string {
		// Outside a checkout, or without Git, there is no commit.
		commit, _ := exec.Command("git", "-C", s.Dir, "describe", "--always", "--dirty", "--exclude=*").Output()
		return strings.TrimSpace(string(commit))
	})
	return r
}
