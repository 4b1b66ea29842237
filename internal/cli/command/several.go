package command

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/spec"
)

// several is access for a verb that takes any number of projects and stacks.
type several struct {
	access
	paths, stacks []string
}

func (s *several) addProjectFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&s.paths, "project", "p", nil, "a project's folder, or its hop.yaml, as a `path`; the same as an argument")
	cmd.Flags().StringArrayVarP(&s.stacks, "stack", "s", nil, "the `stack` to use; repeat it for several (default: the selected one)")
}

// opened is one of several projects.
type opened struct {
	name string
	// project is nil where there is none, or with an error.
	project  project.Project
	settings spec.Settings
	err      error
}

// openAll reads each stack of each project, in the order given. required says whether the verb needs a project.
func (s *several) openAll(ctx context.Context, t *terminal, args []string, required bool) (all []opened, err error) {
	orDefault := func(list []string) []string {
		if len(list) == 0 {
			return []string{""}
		}
		return list
	}
	paths, stacks := orDefault(slices.Concat(s.paths, args)), orDefault(s.stacks)
	if len(paths)*len(stacks) > 1 && s.talosconfig+s.talosContext+s.kubeconfig+s.kubeContext+s.sshConfig+s.sshUser != "" {
		return nil, errors.New("a flag for the credentials names one cluster; with several projects, each has its own settings")
	}
	open := s.read
	if required {
		open = s.open
	}
	for _, path := range paths {
		for _, stack := range stacks {
			one := opened{name: strings.TrimSpace(path + " " + stack)}
			s.Ref = project.Ref{Path: path, Stack: stack}
			if one.project, one.settings, one.err = open(ctx, t); one.project != nil {
				one.name = one.project.About().Name
			}
			all = append(all, one)
		}
	}
	return all, nil
}

// fleetRow is what one of several projects gave. It is also what --json prints for each.
type fleetRow[T any] struct {
	Project string `json:"project"`
	Result  *T     `json:"result,omitempty"`
	Error   string `json:"error,omitempty"`
}

// askAll asks each project at once, and prints one table. A result may come with an error. The gravest error is its own.
func askAll[T any](t *terminal, all []opened, ask func(opened) (*T, error), header []string, cells func(*T) []string) error {
	rows, errs := make([]fleetRow[T], len(all)), make([]error, len(all))
	var asking sync.WaitGroup
	for i, one := range all {
		asking.Go(func() {
			if errs[i] = one.err; one.err == nil {
				rows[i].Result, errs[i] = ask(one)
			}
		})
	}
	asking.Wait()

	table := [][]string{append([]string{"PROJECT"}, header...)}
	var causes []string
	code := exitDrift
	for i, one := range all {
		rows[i].Project = one.name
		line := make([]string, len(header))
		if rows[i].Result != nil {
			line = cells(rows[i].Result)
		}
		if table = append(table, append([]string{one.name}, line...)); errs[i] == nil {
			continue
		}
		rows[i].Error, causes = errs[i].Error(), append(causes, one.name+": "+errs[i].Error())
		if !errors.As(errs[i], new(exit)) {
			code = exitFailed
		}
	}
	if err := t.print(report.Table(table), rows); err != nil || len(causes) == 0 {
		return err
	}
	return exit{code, strings.Join(causes, "\n")}
}
