package catalog

import (
	"maps"
	"path"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

// EtcdMinors is what hop knows of etcd's releases.
type EtcdMinors map[version.Line]EtcdMinor

// EtcdMinor is what etcd asks of an upgrade to one of its minors.
type EtcdMinor struct {
	// From is the oldest patch of the minor before it to start from.
	From version.Version `yaml:"from"`
	// RemovedFlags are those that it is the first not to have. A name may end in "*".
	RemovedFlags []string `yaml:"removedFlags"`
	Source       string   `yaml:"source"`
}

// Removed gives the minor that removed a flag, if that is no newer than at.
func (e EtcdMinors) Removed(flag string, at version.Line) (version.Line, bool) {
	for _, line := range slices.SortedFunc(maps.Keys(e), version.Line.Compare) {
		for _, pattern := range e[line].RemovedFlags {
			if matches, _ := path.Match(pattern, flag); matches && !at.Less(line) {
				return line, true
			}
		}
	}
	return version.Line{}, false
}

// EtcdOn is the etcd that a Talos runs, given the image that its config pins, if any. It is zero if that is not known.
func (c *Catalog) EtcdOn(talos version.Version, pinned string) version.Version {
	if pinned != "" {
		return imageref.Version(pinned)
	}
	return c.Components[cluster.Talos].Traits(talos).Etcd
}
