// Package spec is what an operator has written, for every front end: the settings, each resource's inputs, and their
// one validator. It turns those into a connection and into hops, and picks the distribution's driver.
//
// The exported types with `pulumi` tags are the source of the schema.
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
