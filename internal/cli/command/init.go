package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/rules/route"
)

type initFlags struct {
	access
	force bool
	// version is hop's own.
	version string
}

func initCommand(t *terminal, version string) *cobra.Command {
	f := initFlags{version: version}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the project and the stack that adopt a running cluster",
		Long: `Read a running cluster, and write its versions, its identity and Cilium's Helm values into the stack
config. The flags that name the cluster are kept there too. It changes nothing in the cluster.

Outside a Pulumi project, or in an empty folder, it first makes one, and installs hop as Pulumi's plugin.
It creates the stack if there is none, by default "` + stack.DefaultName + `".`,
		Example: "  hop init\n  hop init --stack home --talosconfig ~/.talos/config",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.adopt(cmd.Context(), t) },
	}
	cmd.Flags().BoolVar(&f.force, "force", false, "overwrite what the stack config has, write keys that the program seems not to read, and adopt a cluster that another stack has")
	f.addFlags(cmd)
	return cmd
}

// adoption is what init writes, and what it has to say about it.
type adoption struct {
	Stack   string    `json:"stack"`
	Entries []entry   `json:"config"`
	Files   []newFile `json:"files"`
	Notes   []string  `json:"notes"`
}

// entry is a config key, or a path in one.
type entry struct {
	Path  string `json:"path"`
	Value string `json:"value"`
	// secret, if set, is what is written. Value is then only what is shown.
	secret string
}

// newFile lies beside the stack's config.
type newFile struct {
	Name    string `json:"name"`
	content []byte
}

func (a *adoption) set(path, value string) {
	if value != "" {
		a.Entries = append(a.Entries, entry{Path: path, Value: value})
	}
}

func (a *adoption) note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

func (f *initFlags) adopt(ctx context.Context, t *terminal) error {
	site, err := stack.Inspect(ctx, f.stack)
	if err != nil {
		return err
	}
	t.secrets = append(t.secrets, site.Secrets...)
	settings, err := f.settings(site.Config)
	if err != nil {
		return err
	}
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return err
	}
	defer conn.Close()
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return err
	}
	at, err := versions.OfAll(ctx, conn, c, workloads)
	if err != nil {
		return err
	}

	a := &adoption{Stack: site.Name, Files: []newFile{}, Notes: []string{}}
	a.set("hop:clusterId", c.ID)
	a.set("hop:talosconfig", inProject(site.Dir, f.talosconfig))
	a.set("hop:talosContext", f.talosContext)
	a.set("hop:kubeconfig", inProject(site.Dir, f.kubeconfig))
	a.set("hop:kubeContext", f.kubeContext)
	a.set("hop:catalogFile", inProject(site.Dir, f.catalog))
	a.setVersion(at, cluster.Talos)
	if a.setVersion(at, cluster.Kubernetes); at.OnTrial {
		a.set("kubeTrial", "true")
	}
	if err := a.addCilium(ctx, conn, at, workloads); err != nil {
		return err
	}
	if !f.force {
		if err := cmp.Or(a.unread(site), a.conflicts(site.Stack), adoptedElsewhere(ctx, site, c.ID)); err != nil {
			return err
		}
	}
	if err := f.complete(ctx, t, site); err != nil {
		return err
	}
	if err := a.write(ctx, site.Stack); err != nil {
		return err
	}
	return t.print(a.text(c), a)
}

func (a *adoption) setVersion(at versions.Running, component cluster.Component) {
	key, _ := route.ConfigKey(component)
	to, _ := at.Destination(component)
	a.set(key, component.Spell(to))
	if lowest, highest := at.Lowest[component], at.Highest[component]; component == cluster.Kubernetes && at.OnTrial {
		a.note("Kubernetes %s is on trial, and stays so until kubeTrial is false.", component.Spell(to))
	} else if lowest != highest {
		a.note("%s runs from %s to %s, so the first update is a hop that brings every node to %s.",
			component.Title(), component.Spell(lowest), component.Spell(highest), component.Spell(to))
	}
}

// unread finds the keys that would be written in vain: raising one later would change nothing.
func (a *adoption) unread(site *stack.Site) error {
	var keys []string
	for _, e := range a.Entries {
		if key := e.Path[:strings.IndexAny(e.Path+".", ".[")]; !strings.HasPrefix(key, "hop:") && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if keys = site.Ignored(keys); len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was written: the program in %s does not read %s. Add a hop:Cluster with useStackConfig to it, "+
		"or run `hop init` in an empty folder; if it does read them, pass --force", site.Dir, strings.Join(keys, ", "))
}

// adoptedElsewhere keeps two stacks from having one cluster. Each would take the other's hops for drift.
func adoptedElsewhere(ctx context.Context, site *stack.Site, clusterID string) error {
	if site.Config["hop:clusterId"] == clusterID {
		return nil
	}
	sibling, err := site.SiblingWith(ctx, clusterID)
	if err != nil || sibling == "" {
		return err
	}
	return fmt.Errorf("nothing was written: the stack %s already has this cluster. For another cluster, pass --talosconfig or --talos-context. "+
		"To adopt this one twice, pass --force", sibling)
}

// conflicts names all that would be overwritten, before anything is.
func (a *adoption) conflicts(s *stack.Stack) error {
	var taken []string
	for _, e := range a.Entries {
		if written, isSet := s.Config.Lookup(e.Path); isSet && !e.is(written) {
			taken = append(taken, e.Path)
		}
	}
	for _, file := range a.Files {
		if written, err := os.ReadFile(filepath.Join(s.Dir, file.Name)); err == nil && !slices.Equal(written, file.content) {
			taken = append(taken, "the file "+file.Name)
		}
	}
	if len(taken) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was written: the stack %s has other values for %s; pass --force to overwrite them", s.Name, strings.Join(taken, ", "))
}

func (e entry) is(written string) bool {
	if e.secret != "" {
		return written == e.secret
	}
	old, oldErr := version.Parse(written)
	observed, _ := version.Parse(e.Value)
	return written == e.Value || oldErr == nil && old == observed
}

func (a *adoption) write(ctx context.Context, s *stack.Stack) error {
	for _, file := range a.Files {
		if err := os.WriteFile(filepath.Join(s.Dir, file.Name), file.content, 0o600); err != nil {
			return err
		}
	}
	for i, e := range a.Entries {
		var err error
		if written, isSet := s.Config.Lookup(e.Path); e.secret != "" {
			err = s.SetSecret(ctx, e.Path, e.secret)
		} else if isSet && e.is(written) {
			// Another provider may read the key, and need its spelling.
			a.Entries[i].Value = written
		} else {
			err = s.Set(ctx, e.Path, e.Value)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w; run this again to write the rest", e.Path, err)
		}
	}
	return nil
}

func (a *adoption) text(c *cluster.Cluster) string {
	lines := []string{fmt.Sprintf("The stack %s now describes this cluster of %s:", a.Stack, report.Count(len(c.Nodes), "node"))}
	for _, e := range a.Entries {
		lines = append(lines, fmt.Sprintf("  %s: %s", e.Path, e.Value))
	}
	lines = append(lines, a.Notes...)
	return strings.Join(append(lines, "Next: `pulumi preview --diff` and `pulumi up` adopt it, and `hop route` shows the way to the newest versions."), "\n")
}
