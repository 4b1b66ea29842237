package catalog

import (
	"cmp"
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
	// Advised is a later patch that etcd asks for, and without which the upgrade is still made.
	Advised version.Version `yaml:"advised"`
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

// EtcdImageOn is the image that a Talos pulls for etcd, unless its config pins one. It is empty if that is not known.
// A guess is the image of an earlier release.
func (c *Catalog) EtcdImageOn(talos version.Version) (image string, guess bool) {
	entry := c.Components[cluster.Talos]
	traits, release := entry.Traits(talos), entry.Releases[talos.Line()]
	if traits.EtcdImage == "" {
		return "", false
	}
	guess = !talos.Less(release.EtcdGuessedFrom)
	if release.EtcdGuessedFrom.IsZero() {
		// A feed raises Newest and says nothing of etcd, so the embedded figure counts where there is one.
		guess = cmp.Or(c.embedded[minor{cluster.Talos, talos.Line()}].Version, release.Newest).Less(talos)
	}
	return traits.EtcdImage + traits.Etcd.String(), guess && release.Since[talos].Etcd.IsZero()
}
