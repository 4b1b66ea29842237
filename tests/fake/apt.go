package fake

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Packages has a version by name. A repository offers each version from 1 up to the one that it has.
type Packages map[string]int

// PackageNames lists what each host has: one that takes no reboot, one that does, and one of Kubernetes's own.
var PackageNames = []string{"curl", "libc6", "kubelet"}

func firstPackages() Packages {
	all := Packages{}
	for _, name := range PackageNames {
		all[name] = 1
	}
	return all
}

// Publish gives some packages a new version upstream.
func (c *Cluster) Publish(names ...string) {
	defer c.lock()()
	for _, name := range names {
		c.upstream[name]++
	}
}

// Withdraw takes a package's newest version out of the repositories.
func (c *Cluster) Withdraw(name string) {
	defer c.lock()()
	c.upstream[name]--
}

// download is apt's lists and preferences, as one host has them for one label.
type download struct {
	offered     Packages
	preferences string
	began       bool
}

func (c *Cluster) refreshLists(n *node, preferences string) *download {
	d := &download{offered: maps.Clone(c.upstream), preferences: preferences}
	if n.fault == MirrorAhead {
		d.offered["curl"]++
	}
	return d
}

// priority is that of the first record which matches, as in apt_preferences(5).
func (d *download) priority(name string, version, installed int) int {
	for record := range strings.SplitSeq(strings.TrimSpace(d.preferences), "\n\n") {
		lines := strings.Split(record, "\n")
		pin := strings.TrimPrefix(lines[1], "Pin: ")
		matches := pin == "version *" || pin == "version "+strconv.Itoa(version) || pin == "release a=now" && version == installed
		if matches && slices.Contains(strings.Fields(lines[0]), name) {
			priority, _ := strconv.Atoi(strings.TrimPrefix(lines[2], "Pin-Priority: "))
			return priority
		}
	}
	return 500
}

// upgrades has the packages whose candidate is newer than what is installed.
func (d *download) upgrades(installed Packages) Packages {
	found := Packages{}
	for name, at := range installed {
		best := max(d.priority(name, at, at), 0)
		for version := at + 1; version <= d.offered[name]; version++ {
			if priority := d.priority(name, version, at); priority >= best {
				best, found[name] = priority, version
			}
		}
	}
	return found
}

func (d *download) simulation(installed Packages) string {
	var text strings.Builder
	upgrades := d.upgrades(installed)
	for _, name := range slices.Sorted(maps.Keys(upgrades)) {
		fmt.Fprintf(&text, "Inst %s [%d] (%d Debian:13/stable [amd64])\n", name, installed[name], upgrades[name])
	}
	return text.String()
}
