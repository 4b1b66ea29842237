package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

type checkFlags struct {
	access
	targetFlags
	repository string
	files      []string
	markdown   bool
}

func checkCommand(t *terminal) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Look at a cluster, or judge a hop, without changing anything",
		Long: `With no flags, show what runs, its health, each component's next hop, and what stands in that hop's way.
With a version, or the files of a pull request, judge that hop as a preview would, whoever owns the chart.

It needs only a talosconfig, reads no stack, and writes nothing. It exits 1 on a refusal or a block.`,
		Example: `  hop check
  hop check --talos 1.13.9
  hop check --cilium 1.19.6 --addon longhorn=1.11.2
  hop check --file kubernetes/apps/kube-system/cilium --markdown`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.check(cmd.Context(), t) },
	}
	f.addTargetFlags(cmd)
	f.addSettingFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.repository, "repository", "", "where charts come from: a `URL`, an oci:// reference or a folder (default: where their owner gets them)")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "a `path` with proposed HelmReleases, OCIRepositories or Applications: a file, a folder, or - for standard input")
	flags.BoolVar(&f.markdown, "markdown", false, "print the result as Markdown, for a pull request")
	return cmd
}

func (f *checkFlags) check(ctx context.Context, t *terminal) error {
	wanted, err := f.wanted()
	switch {
	case err != nil:
		return err
	case f.markdown && t.json:
		return errors.New("choose one of --json and --markdown")
	case f.repository != "" && len(wanted)+len(f.files) == 0:
		return errors.New("--repository means nothing without --cilium, --addon or --file")
	}
	files, err := f.readFiles(t.In)
	if err != nil {
		return err
	}
	settings, _ := f.settings(nil) // Only a stack's config can be malformed.
	conn, err := settings.Connect(ctx, session.ToRead)
	if err != nil {
		return err
	}
	defer conn.Close()

	c := &checker{Runner: runner.New(conn), result: checkResult{Hops: []checkedHop{}, Notes: []string{}}, repository: f.repository}
	if !strings.Contains(c.repository, "://") {
		c.repository = fromHere(c.repository)
	}
	if len(wanted) == 0 && files == nil {
		err = c.survey(ctx)
	} else {
		err = c.evaluateAll(ctx, wanted, files)
	}
	if err != nil {
		return err
	}
	stopped := c.result.conclude()
	text := c.result.text()
	if f.markdown {
		text = c.result.markdown()
	}
	return errors.Join(t.print(text, c.result), stopped)
}

func (f *checkFlags) readFiles(stdin io.Reader) (*gitops.Files, error) {
	if len(f.files) == 0 {
		return nil, nil
	}
	files := &gitops.Files{}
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
	if err := files.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", spelling.Some(f.files, 3, ", "), err)
	}
	return files, nil
}

// checker previews hops outside any stack.
type checker struct {
	*runner.Runner
	cache      session.Cache
	repository string
	result     checkResult
}

// asked is a hop to judge, with what the command has found against it.
type asked struct {
	hop      plan.Hop
	target   version.Version
	findings []guard.Finding
}

// evaluateAll goes in the order of one update, so that each hop is judged with those before it made.
func (c *checker) evaluateAll(ctx context.Context, wanted compat.State, files *gitops.Files) error {
	proposed, err := c.proposed(ctx, files, wanted)
	if err != nil {
		return err
	}
	var hops []asked
	for _, name := range route.InOrder(wanted) {
		hop, err := c.hopOf(ctx, name, wanted[name])
		if err != nil {
			return err
		}
		if name == cluster.Kubernetes {
			hops, proposed = append(hops, proposed...), nil
		}
		hops = append(hops, asked{hop: hop, target: wanted[name]})
	}
	planned := compat.State{}
	for _, one := range append(hops, proposed...) {
		c.result.Hops = append(c.result.Hops, c.evaluate(ctx, one, planned))
		planned[one.hop.Subject(c.Catalog).Component] = one.target
	}
	return context.Cause(ctx)
}

func (c *checker) hopOf(ctx context.Context, name cluster.Component, target version.Version) (plan.Hop, error) {
	switch name {
	case cluster.Talos:
		return taloshop.Hop{Target: target}, nil
	case cluster.Kubernetes:
		return kubehop.Hop{Target: target}, nil
	}
	now, err := c.cache.Observe(ctx, c.Session)
	if err != nil {
		return nil, err
	}
	hop, err := charthop.Locate(ctx, &session.Observation{Session: c.Session, Cluster: now}, cmp.Or(c.Catalog.Components[name].Chart, string(name)))
	hop.Target, hop.Repository = target, c.repository
	return hop, err
}

// proposed lists the hops that files ask for. A version in wanted that is for one of their charts moves over to it.
func (c *checker) proposed(ctx context.Context, files *gitops.Files, wanted compat.State) (hops []asked, err error) {
	if files == nil {
		return nil, nil
	}
	proposals, err := files.Proposals(ctx, c.Kube)
	if err == nil && len(proposals) == 0 {
		c.result.note("The files install no chart in this cluster, and no HelmRelease there takes its chart from them.")
	}
	var unchanged []string
	for _, d := range proposals {
		if d.Live == nil {
			c.result.note("%s is new to this cluster. hop judges upgrades, and not installs.", d.Owner)
			continue
		}
		hop := charthop.Proposed(d)
		for _, name := range []cluster.Component{c.Catalog.OfChart(hop.Chart), cluster.Component(hop.Chart), cluster.Component(hop.ReleaseName)} {
			hop.Target = cmp.Or(wanted[name], hop.Target)
			delete(wanted, name)
		}
		same, unseen, err := d.Unchanged(ctx)
		if err != nil {
			return nil, err
		} else if same && hop.Target == d.Exact() {
			if unchanged = append(unchanged, d.Owner.Name); len(unseen) > 0 {
				c.result.note("Of %s, hop cannot see %s.", d.Owner, strings.Join(unseen, "; "))
			}
			continue
		}
		hop.Repository = c.repository
		one := asked{hop: hop, target: hop.Target}
		if hop.Target.IsZero() && d.Version != d.Live.Version {
			one.findings = []guard.Finding{guard.InexactVersion(d.VersionAt, d.Version, hop.Chart)}
		}
		hops = append(hops, one)
	}
	if len(unchanged) > 0 {
		c.result.note("As in the cluster already: %s.", spelling.Some(unchanged, 10, ", "))
	}
	return hops, err
}

// evaluate previews a hop as that of a stack in which somebody has just set its version.
func (c *checker) evaluate(ctx context.Context, one asked, planned compat.State) checkedHop {
	outcome, err := c.Preview(ctx, runner.Request{
		Hop: one.hop, Policy: policy.Default(), Edit: session.Edit{Made: true}, Planned: planned, Findings: one.findings, Log: silence{}, Cache: &c.cache,
	})
	return newCheckedHop(one.hop.Subject(c.Catalog).Component, outcome, err)
}

// silence is the log of a preview whose outcome holds all that it says.
type silence struct{}

func (silence) Info(string)   {}
func (silence) Warn(string)   {}
func (silence) Status(string) {}
