// Package image builds what real Talos nodes boot and pull, from Talos's source, Debian's packages and conda-forge's
// Kubernetes.
package image

import (
	"context"
	"embed"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// The versions that there are. Talos is one build, which also goes by the tag OlderTalos.
const (
	Talos      = "v1.13.9"
	OlderTalos = "v1.13.8"
	Etcd       = "v3.6.17"
	OlderEtcd  = "v3.5.37"
)

// kubernetes names the tool that has each version.
var kubernetes = map[string]string{"v1.33.4": "control-plane-1.33", "v1.34.3": "control-plane"}

// Kubernetes lists the versions that have images.
func Kubernetes() []string { return slices.Sorted(maps.Keys(kubernetes)) }

// recipe is part of the cache's key, so that a change to it builds everything anew.
//
//go:embed files *.go
var recipe embed.FS

// Store is the cache of what is built for Talos.
type Store struct{ *parts.Store }

// Open gets the tools that container nodes need, or with vm those of QEMU machines too. Only this needs a network.
func Open(ctx context.Context, vm bool) (*Store, error) {
	store, err := parts.Open(ctx, "talos", recipe, append(slices.Collect(maps.Values(kubernetes)), "talos", "cni")...)
	if err == nil && vm {
		err = store.Get(ctx, "vm-userland", "linux", "etcd-3.5")
	}
	return &Store{store}, err
}
