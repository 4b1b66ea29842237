package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// validate rejects entries that decode well and would still be ignored, or would switch a guard off.
func (c *Catalog) validate() error {
	for _, name := range []cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium} {
		if len(c.Components[name].Releases) == 0 {
			return fmt.Errorf("components.%s has no releases left; a key without a value removes what it names", name)
		}
	}
	for _, name := range c.Names() {
		if err := c.validateComponent(name); err != nil {
			return fmt.Errorf("components.%s: %w", name, err)
		}
	}
	return nil
}

func (c *Catalog) validateComponent(name cluster.Component) error {
	component := c.Components[name]
	if component.Title == "" {
		return fmt.Errorf("a new one needs a title: %w", spelling.Unknown("component", string(name), c.titled()))
	}
	if steps := []Step{Minor, Patch}; component.NoWayBack != "" && !slices.Contains(steps, component.NoWayBack) {
		return spelling.Unknown("noWayBack", string(component.NoWayBack), steps)
	}
	for _, line := range component.Lines() {
		if err := c.validateRelease(name, line); err != nil {
			return fmt.Errorf("release %s: %w", line, err)
		}
	}
	return nil
}

func (c *Catalog) validateRelease(name cluster.Component, line version.Line) error {
	release := c.Components[name].Releases[line]
	switch {
	case name != cluster.Kubernetes && release.Kubernetes.IsZero():
		return errors.New("kubernetes is missing: give the range, such as 1.33-1.36")
	case name == cluster.Talos && release.Etcd.IsZero():
		return errors.New("etcd is missing: give the version that this Talos runs")
	case (name == cluster.Talos || name == cluster.Kubernetes) && release.Newest.IsZero():
		return errors.New("newest is missing: give the newest patch")
	}
	patches := slices.Concat([]version.Version{release.Newest},
		slices.Collect(maps.Keys(release.Since)), slices.Collect(maps.Keys(release.KnownBad)))
	slices.SortFunc(patches, version.Version.Compare)
	for _, patch := range patches {
		if !patch.IsZero() && patch.Line() != line {
			return fmt.Errorf("%s is no patch of %s", patch, line)
		}
		bad, ok := release.KnownBad[patch]
		if ok && bad.Reason == "" {
			return fmt.Errorf("knownBad %s needs a reason", patch)
		}
		if err := c.validateCondition(bad.Condition); err != nil {
			return fmt.Errorf("knownBad %s: %w", patch, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(release.Notes)) {
		note := release.Notes[key]
		if note.Text == "" {
			return fmt.Errorf("note %s needs a text", key)
		}
		if err := c.validateCondition(note.Condition); err != nil {
			return fmt.Errorf("note %s: %w", key, err)
		}
	}
	return nil
}

func (c *Catalog) validateCondition(condition Condition) error {
	if _, known := c.Components[condition.With]; condition.With != "" && !known {
		return spelling.Unknown("component", string(condition.With), c.Names())
	}
	if condition.Config != nil && len(condition.Config.At) == 0 {
		return errors.New("config.at is missing: list the paths, such as cluster.proxy.mode")
	}
	return nil
}

func (c *Catalog) titled() []cluster.Component {
	return slices.DeleteFunc(c.Names(), func(name cluster.Component) bool { return c.Components[name].Title == "" })
}
