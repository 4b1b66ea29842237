// Package supply builds what kubeadm nodes install and pull: Debian packages, release binaries and images. They are
// made of conda-forge's Kubernetes and CoreDNS, and of etcd's source.
package supply

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// release names the tools that have one version of Kubernetes.
type release struct{ server, client string }

var releases = map[string]release{
	"v1.32.3": {"control-plane-1.32", "kubectl-1.32"},
	"v1.33.4": {"control-plane-1.33", "kubectl-1.33"},
	"v1.34.3": {"control-plane", "kubectl"},
}

// Kubernetes lists the versions that there are.
func Kubernetes() []string { return slices.Sorted(maps.Keys(releases)) }

// Programs lists the programs of Kubernetes that are installed on a node.
func Programs() []string { return []string{"kubeadm", "kubelet", "kubectl"} }

// recipe is part of the cache's key, so that a change to it builds everything anew.
//
//go:embed files *.go
var recipe embed.FS

// Store is the cache of what is built for kubeadm nodes.
type Store struct{ *parts.Store }

// Open gets the tools. Only this needs a network.
func Open(ctx context.Context) (*Store, error) {
	names := []string{"debian-node", "coredns", string(Etcd35), string(Etcd36), string(DebianEtcd)}
	for _, r := range releases {
		names = append(names, r.server, r.client)
	}
	store, err := parts.Open(ctx, "kubeadm", recipe, names...)
	return &Store{store}, err
}

// Debian is the root file system of a node that has containerd and sshd, but no Kubernetes yet.
func (s *Store) Debian() string { return s.Tool("debian-node", "") }

// Binary is the path of one of Programs.
func (s *Store) Binary(version, program string) string {
	if program == "kubectl" {
		return s.Tool(releases[version].client, program)
	}
	return s.Tool(releases[version].server, program)
}

// Checksum returns the path of a file with the bare SHA-256 digest of a Binary.
func (s *Store) Checksum(ctx context.Context, version, program string) (string, error) {
	const name = "sha256"
	dir, err := s.Once(ctx, "checksum-"+program+"-"+version, func(t *parts.Tree) {
		content, err := os.ReadFile(s.Binary(version, program))
		t.Do(func() error { return err })
		t.Write(name, fmt.Appendf(nil, "%x", sha256.Sum256(content)))
	})
	return filepath.Join(dir, name), err
}
