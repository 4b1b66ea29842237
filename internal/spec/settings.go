// Package spec turns what an operator has written into a connection to their cluster. It picks the distribution's driver.
package spec

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/talos/talosdriver"
)

// Settings say which cluster is meant, and how to reach it. An empty field takes its default.
type Settings struct {
	session.Settings
	Talosconfig, TalosContext string
}

// Open reaches only the machines.
func (s Settings) Open(ctx context.Context, purpose session.Purpose) (*session.Session, error) {
	return session.Open(ctx, s.Settings, purpose, talosdriver.Open(s.Talosconfig, s.TalosContext))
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
