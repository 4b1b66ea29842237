package catalog

import (
	"maps"
	"path"
	"slices"
)

// Packages sorts a host's packages by name. A name may have "*" in it.
type Packages struct {
	// Systems are those that a package hop takes, by the ID in /etc/os-release.
	Systems []string `yaml:"systems"`
	// Kubernetes's own never move in a package hop.
	Kubernetes []string `yaml:"kubernetes"`
	// Sensitive ones are named first in a preview, and always take a reboot. The keys say what they are.
	Sensitive map[string][]string `yaml:"sensitive"`
}

// Kind is the key in Sensitive that has a package, or empty.
func (p Packages) Kind(name string) string {
	for _, kind := range slices.Sorted(maps.Keys(p.Sensitive)) {
		for _, pattern := range p.Sensitive[kind] {
			if matches, _ := path.Match(pattern, name); matches {
				return kind
			}
		}
	}
	return ""
}
