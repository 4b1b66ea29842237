package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

const (
	addonsKey = "addons"
	addonKind = "AddonChart"
)

var addonKeys = []string{"chart", "version", "repository", "releaseName", "namespace", "values", "valuesFiles", "appliedBy", "skipCrds", "dependsOn"}

// addon is an entry of `addons`. It goes by its release's name.
type addon struct {
	Step
	dependsOn []string
}

// addons lists the add-ons as they are written, except that each comes after those it depends on.
func (c Config) addons() ([]Step, error) {
	entries, isList := c[addonsKey].([]any)
	if c[addonsKey] != nil && !isList {
		return nil, errors.New("addons: it must be a list of mappings, each with a chart and a version")
	}
	var addons []addon
	var names []string
	for i, entry := range entries {
		a, err := readAddon(fmt.Sprintf("%s[%d]", addonsKey, i), entry)
		if err != nil {
			return nil, fmt.Errorf("addons[%d]: %w", i, err)
		}
		if slices.Contains(names, a.Name) {
			return nil, fmt.Errorf("addons[%d]: an earlier entry is also the release %q; list each once", i, a.Name)
		}
		addons, names = append(addons, a), append(names, a.Name)
	}
	for i, a := range addons {
		for _, name := range a.dependsOn {
			// Cilium comes before every add-on anyway.
			if name != cilium.name && !slices.Contains(names, name) {
				return nil, fmt.Errorf("addons[%d].dependsOn: %w", i, spelling.Unknown("add-on", name, names))
			}
		}
	}
	return ordered(addons)
}

func readAddon(path string, entry any) (addon, error) {
	fields, ok := entry.(map[string]any)
	if !ok {
		return addon{}, errors.New("it must be a mapping with a chart and a version")
	}
	if err := onlyKeys(fields, addonKeys); err != nil {
		return addon{}, err
	}
	chart, _ := stackconfig.Reveal(fields["chart"]).(string)
	if chart == "" {
		return addon{}, errors.New("it names no chart")
	}
	release, _ := stackconfig.Reveal(fields["releaseName"]).(string)
	dependsOn, err := stringList(fields["dependsOn"])
	if err != nil {
		return addon{}, fmt.Errorf("dependsOn: %w", err)
	}

	inputs := maps.Clone(fields)
	inputs[targetInput] = fields["version"]
	delete(inputs, "version")
	delete(inputs, "dependsOn")
	keys := map[string]string{targetInput: path + ".version"}
	for _, key := range addonKeys {
		keys[key] = path + "." + key
	}
	return addon{Step{Kind: addonKind, Name: cmp.Or(release, chart), Component: chart, Inputs: inputs, Keys: keys}, dependsOn}, nil
}

func ordered(waiting []addon) ([]Step, error) {
	var steps []Step
	isWaiting := func(name string) bool {
		return slices.ContainsFunc(waiting, func(a addon) bool { return a.Name == name })
	}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(a addon) bool { return !slices.ContainsFunc(a.dependsOn, isWaiting) })
		if i < 0 {
			var names []string
			for _, a := range waiting {
				names = append(names, a.Name)
			}
			return nil, fmt.Errorf("addons: dependsOn runs in a circle, so none of these can go first: %s", strings.Join(names, ", "))
		}
		// As with the other versions, one that is left out leaves the release alone.
		if version := waiting[i].Inputs[targetInput]; version != nil {
			steps = append(steps, waiting[i].Step)
		}
		waiting = slices.Delete(waiting, i, i+1)
	}
	return steps, nil
}

// Repositories gives the repository of Cilium and of each add-on, by chart. It is empty where the config names none.
func (c Config) Repositories() map[string]string {
	text := func(value any) string {
		text, _ := stackconfig.Reveal(value).(string)
		return text
	}
	repositories := map[string]string{cilium.name: text(c["ciliumRepository"])}
	entries, _ := c[addonsKey].([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		repositories[text(fields["chart"])] = text(fields["repository"])
	}
	return repositories
}
