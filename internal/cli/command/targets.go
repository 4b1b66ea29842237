package command

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

// targetFlags are the flags that name a version for each component.
type targetFlags struct {
	targets map[cluster.Component]*string
	addons  map[string]string
}

func (f *targetFlags) addTargetFlags(cmd *cobra.Command) {
	f.targets = map[cluster.Component]*string{}
	for _, component := range []cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium} {
		f.targets[component] = cmd.Flags().String(string(component), "", "the target `version` of "+component.Title())
		_ = cmd.RegisterFlagCompletionFunc(string(component), completeVersions(component)) // It fails only for an unknown flag.
	}
	cmd.Flags().StringToStringVar(&f.addons, "addon", nil, "the target of an add-on, as `name=version`")
}

func completeVersions(component cluster.Component) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		cat, err := catalog.Load(nil)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		var versions []cobra.Completion
		for _, v := range slices.Backward(compat.Stops(cat.Components[component])) {
			versions = append(versions, v.String())
		}
		return versions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func (f *targetFlags) wanted() (compat.State, error) {
	wanted, err := parseVersions("--addon", f.addons)
	if err != nil {
		return nil, err
	}
	for _, component := range slices.Sorted(maps.Keys(f.targets)) {
		if text := *f.targets[component]; text != "" {
			if wanted[component], err = version.Parse(text); err != nil {
				return nil, fmt.Errorf("--%s: %w", component, err)
			}
		}
	}
	return wanted, nil
}

func parseVersions(flag string, pairs map[string]string) (compat.State, error) {
	state := compat.State{}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		v, err := version.Parse(pairs[name])
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, name, err)
		}
		state[cluster.Component(name)] = v
	}
	return state, nil
}
