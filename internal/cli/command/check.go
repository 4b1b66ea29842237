package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

type checkFlags struct {
	several
	targetFlags
	repository   string
	files        []string
	changedSince string
	machineFlags
	markdown     bool
	failIfBehind string
}

func checkCommand(t *terminal) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [PROJECT...]",
		Short: "Look at a cluster, or judge a hop, without changing anything",
		Long: `With no flags, show what runs, its health, how far each component is behind, and what stands in its next hop's way.
With a version, or the files of a pull request, judge that hop as a preview would, whoever owns the chart.

It needs only a talosconfig or, on any cluster, a kubeconfig, and writes nothing. In a project it applies that project's policy and waivers.
It exits 1 on a refusal or a block. For several projects or stacks it prints one table.`,
		Example: `  hop check
  hop check --talos 1.13.9
  hop check --cilium 1.19.6 --addon longhorn=1.11.2
  hop check --file kubernetes/apps/kube-system/cilium
  hop check --changed-since origin/main --markdown`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.check(cmd.Context(), t, args) },
	}
	f.addTargetFlags(cmd)
	f.addProjectFlags(cmd)
	f.addSettingFlags(cmd)
	f.addMachineFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.repository, "repository", "", "where charts come from: a `URL`, an oci:// reference or a folder (default: where their owner gets them)")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "a `path` to judge as Flux or Argo CD would build it: a file, a folder, or - for standard input")
	flags.StringVar(&f.changedSince, "changed-since", "", "judge what has changed in this Git repository since it parted from `REF`")
	flags.BoolVar(&f.markdown, "markdown", false, "print the result as Markdown, for a pull request")
	flags.StringVar(&f.failIfBehind, "fail-if-behind", "", "exit 2 if a component is behind by this `much`: patch, minor or end-of-life")
	return cmd
}

func (f *checkFlags) check(ctx context.Context, t *terminal, args []string) error {
	wanted, err := f.wanted()
	asks := len(wanted)+len(f.files)+len(f.configs)+len(f.patches) > 0 || f.changedSince != ""
	switch {
	case err != nil:
		return err
	case f.markdown && t.json:
		return errors.New("choose one of --json and --markdown")
	case f.repository != "" && !asks:
		return errors.New("--repository means nothing without --cilium, --addon or --file")
	case f.failIfBehind != "" && !slices.Contains(lags, f.failIfBehind):
		return fmt.Errorf("--fail-if-behind: %w", spelling.Unknown("value", f.failIfBehind, lags))
	case f.failIfBehind != "" && asks:
		return errors.New("--fail-if-behind looks at the cluster as it is, and takes no version and no --file")
	}
	files, err := f.readFiles(ctx, t.In)
	if err != nil {
		return err
	}
	// Where Pulumi has a project that cannot be read, its policy is missing, and the operator must know.
	_, dir, _ := project.Ref{}.Locate()
	_, noPulumi := os.Stat(filepath.Join(dir, "Pulumi.yaml"))
	f.quiet = noPulumi != nil
	all, err := f.openAll(ctx, t, args, false)
	ask := func(one opened) (*checkResult, error) { return f.checkOne(ctx, one, maps.Clone(wanted), files) }
	switch {
	case err != nil:
		return err
	case len(all) > 1 && (f.markdown || files != nil):
		return errors.New("--markdown and --file take one project")
	case len(all) > 1:
		return askAll(t, all, ask, checkHeader, (*checkResult).cells)
	case all[0].err != nil:
		return all[0].err
	}
	result, stopped := ask(all[0])
	if result == nil {
		return stopped
	}
	text := result.text()
	if f.markdown {
		text = result.markdown()
	}
	return errors.Join(t.print(text, result), stopped)
}

// checkOne gives a result beside its error where the check has run, and has not passed.
func (f *checkFlags) checkOne(ctx context.Context, one opened, wanted compat.State, files *gitops.Files) (*checkResult, error) {
	config, err := specOf(one.project)
	if err != nil {
		return nil, err
	}
	conn, err := one.settings.Connect(ctx, session.ToRead)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	c := &checker{
		Runner: runner.New(conn), config: config, follows: project.Follow(config.Follows, config.Dir, conn.ClusterID), repository: f.repository,
		result: checkResult{Name: conn.ClusterName(ctx), Hops: []checkedHop{}, Notes: []string{}},
	}
	if one.project != nil {
		c.secrets = one.project.Secrets()
	}
	if !strings.Contains(c.repository, "://") {
		c.repository = fromHere(c.repository)
	}
	if len(wanted) == 0 && files == nil {
		err = c.survey(ctx)
	} else {
		err = c.evaluateAll(ctx, wanted, files)
	}
	if err != nil {
		return nil, cmp.Or(conn.Denied(err), err)
	}
	return &c.result, c.result.conclude(f.failIfBehind)
}

func (f *checkFlags) readFiles(ctx context.Context, stdin io.Reader) (*gitops.Files, error) {
	if len(f.files)+len(f.configs)+len(f.patches) == 0 && f.changedSince == "" {
		return nil, nil
	}
	files := &gitops.Files{}
	if f.changedSince != "" {
		if err := files.ReadChanges(ctx, fromHere("."), f.changedSince); err != nil {
			return nil, fmt.Errorf("--changed-since: %w", err)
		}
	}
	for _, name := range f.files {
		var err error
		if name == "-" {
			err = files.ReadStream("standard input", stdin)
		} else {
			err = files.Read(fromHere(name))
		}
		if err != nil {
			return nil, err
		}
	}
	return files, f.readMachineFiles(files)
}
