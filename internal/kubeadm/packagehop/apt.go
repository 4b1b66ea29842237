package packagehop

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// change is what an upgrade does to one package. from is empty for a new one, and to for one that is removed.
type change struct {
	name, from, to string
	security       bool
}

func (c change) String() string {
	switch {
	case c.to == "":
		return "- " + c.name + " " + c.from
	case c.from == "":
		return "+ " + c.name + " " + c.to
	}
	return fmt.Sprintf("~ %s %s -> %s", c.name, c.from, c.to)
}

// simulated matches a line of `apt-get --simulate`, whose form its manual gives.
var simulated = regexp.MustCompile(`(?m)^(Inst|Remv|Purg) (\S+)(?: \[(\S+)\])?(?: \((\S+) ([^)]*)\))?`)

func parseSimulation(text string) (changes []change) {
	for _, m := range simulated.FindAllStringSubmatch(text, -1) {
		c := change{name: m[2], from: m[3]}
		if m[1] == "Inst" {
			c.to, c.security = m[4], strings.Contains(strings.ToLower(m[5]), "-security")
		}
		changes = append(changes, c)
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.name, b.name) })
	return changes
}

// pins are the versions that all hosts of one system get, by package. A package that the first host was to have in
// an older version stays there on the others, so that no host runs what the canary has not.
type pins map[string]pin

type pin struct {
	version string
	// due is true where some host was upgraded to it.
	due bool
}

// add takes the packages that no earlier host has.
func (p pins) add(installed map[string]string, changes []change) {
	own := pins{}
	for name, at := range installed {
		own[name] = pin{version: at}
	}
	for _, c := range changes {
		if own[c.name] = (pin{c.to, true}); c.to == "" {
			delete(own, c.name)
		}
	}
	for name, one := range own {
		if earlier, known := p[name]; !known || earlier.version == one.version && one.due {
			p[name] = one
		}
	}
}

// allow reports whether some changes keep to the pins.
func (p pins) allow(changes []change) bool {
	return !slices.ContainsFunc(changes, func(c change) bool {
		one, known := p[c.name]
		return known && c.to != "" && c.to != one.version
	})
}

// String is how a host stores them: a package's name, its version, and whether it is due.
func (p pins) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintln(&text, name, p[name].version, p[name].due)
	}
	return text.String()
}

func parsePins(lines []string) pins {
	p := pins{}
	for _, line := range lines {
		var name string
		var one pin
		if _, err := fmt.Sscan(line, &name, &one.version, &one.due); err == nil {
			p[name] = one
		}
	}
	return p
}

// preferences holds apt to the pins, and keeps the fixed packages as they are. No priority is high enough for a downgrade.
func (p pins) preferences(fixed []string) string {
	var text strings.Builder
	record := func(names, match string, priority int) {
		fmt.Fprintf(&text, "Package: %s\nPin: %s\nPin-Priority: %d\n\n", names, match, priority)
	}
	record(strings.Join(fixed, " "), "release a=now", 990)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool { return slices.Contains(fixed, name) })
	for _, name := range names {
		record(name, "version "+p[name].version, 990)
	}
	record(strings.Join(slices.Concat(fixed, names), " "), "version *", -1)
	return text.String()
}
