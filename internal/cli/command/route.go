package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
)

type routeFlags struct {
	access
	targetFlags
	from      map[string]string
	run, yes  bool
	noWaivers bool
}

func routeCommand(t *terminal) *cobra.Command {
	var f routeFlags
	cmd := &cobra.Command{
		Use:   "route",
		Short: "Print the order of hops to newer versions, or walk it",
		Long: `Print the legal order of hops to the given versions or, with none, to the newest known.
A component without a target moves only as far as the others need. Give the version that it runs to hold it.

With --run, each hop is made in turn: edit the config, preview, confirm, update. It stops at the first
failure, and running it again goes on from there. It never writes a waiver, and starts only once the
config has all that the route needs.`,
		Example: `  hop route
  hop route --talos 1.14.2 --kubernetes 1.37.1 --run
  hop route --from talos=1.11.0,kubernetes=1.34.0,longhorn=1.11.2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.route(cmd.Context(), t) },
	}
	flags := cmd.Flags()
	f.addTargetFlags(cmd)
	flags.StringToStringVar(&f.from, "from", nil, "plan from these versions, as `name=version`, and read no project or cluster")
	flags.BoolVar(&f.noWaivers, "no-waivers", false, "go only as far as no waiver is needed")
	flags.BoolVar(&f.run, "run", false, "make the hops")
	flags.BoolVarP(&f.yes, "yes", "y", false, "with --run, do not ask before each hop")
	f.addFlags(cmd)
	// The provider reads only the project's settings, so the plan must not come from others.
	for _, other := range append([]string{"from"}, settingFlags...) {
		cmd.MarkFlagsMutuallyExclusive("run", other)
	}
	return cmd
}

func (f *routeFlags) route(ctx context.Context, t *terminal) error {
	wanted, err := f.wanted()
	if err != nil {
		return err
	}
	var it *routePlan
	switch {
	case f.run:
		return f.walk(ctx, t, wanted)
	case f.yes:
		return errors.New("--yes means nothing without --run")
	case len(f.from) > 0:
		it, err = f.planGiven(wanted)
	default:
		it, err = f.planLive(ctx, t, wanted)
	}
	if err != nil {
		return err
	}
	if warning := it.cat.Stale(time.Now(), route.InOrder(it.start)...); warning != "" {
		t.Warn(warning)
	}
	if f.noWaivers {
		it.avoidWaivers()
	}
	return t.print(it.String(), it.asJSON(0))
}

func (f *routeFlags) planGiven(wanted compat.State) (*routePlan, error) {
	cat, err := catalog.LoadFile(fromHere(f.catalog))
	if err != nil {
		return nil, err
	}
	from, err := parseVersions("--from", f.from)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if _, known := cat.Components[name]; !known {
			return nil, fmt.Errorf("--from: %w", spelling.Unknown("component", string(name), cat.Names()))
		}
	}
	return newRoutePlan(cat, versions.Running{Lowest: from, Highest: from}, &spec.Cluster{}, wanted)
}

func (f *routeFlags) planLive(ctx context.Context, t *terminal, wanted compat.State) (*routePlan, error) {
	p, settings, err := f.read(ctx, t)
	if err != nil {
		return nil, err
	}
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return planFrom(ctx, conn, p, wanted)
}

func planFrom(ctx context.Context, conn *session.Session, p project.Project, wanted compat.State) (*routePlan, error) {
	config, err := specOf(p)
	if err != nil {
		return nil, err
	}
	at, err := readVersions(ctx, conn)
	if err != nil {
		return nil, err
	}
	return newRoutePlan(conn.Catalog, at, config, wanted)
}

func readVersions(ctx context.Context, conn *session.Session) (versions.Running, error) {
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return versions.Running{}, err
	}
	return versions.OfAll(ctx, conn, c, workloads)
}
