package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/hopfile"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

type initFlags struct {
	access
	force, noPulumi bool
}

func initCommand(t *terminal) *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the project that adopts a running cluster",
		Long: `Read a running cluster, and write its versions, its identity and Cilium's Helm values into the stack
config. The flags that name the cluster are kept there too. It changes nothing in the cluster.

Outside a Pulumi project, or in an empty folder, it first makes one, and installs hop as Pulumi's plugin.
It creates the stack if there is none, by default "` + stack.DefaultName + `".
With --no-pulumi, or where there is a hop.yaml, it writes that file instead.`,
		Example: "  hop init\n  hop init --no-pulumi\n  hop init --stack home --talosconfig ~/.talos/config",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.adopt(cmd.Context(), t) },
	}
	cmd.Flags().BoolVar(&f.force, "force", false, "overwrite what the stack config has, write keys that the program seems not to read, and adopt a cluster that another stack has")
	cmd.Flags().BoolVar(&f.noPulumi, "no-pulumi", false, "write a hop.yaml, which needs no Pulumi")
	cmd.Flags().StringVarP(&f.Stack, "stack", "s", "", "the stack to use (default: the selected one)")
	cmd.MarkFlagsMutuallyExclusive("no-pulumi", "stack")
	f.addSettingFlags(cmd)
	return cmd
}

// adoption is what init writes, and what it has to say about it.
type adoption struct {
	// Stack is empty for a hop.yaml.
	Stack   string    `json:"stack"`
	Entries []entry   `json:"config"`
	Files   []newFile `json:"files"`
	Notes   []string  `json:"notes"`

	cluster *cluster.Cluster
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
	if file, _, _ := (project.Ref{Path: "."}).Locate(); f.noPulumi || file != "" && f.Stack == "" {
		return f.adoptIntoFile(ctx, t, cmp.Or(file, fromHere(hopfile.Name)))
	}
	site, err := stack.Inspect(ctx, f.Stack)
	if err != nil {
		return err
	}
	t.secrets = append(t.secrets, site.Secrets()...)
	settings, err := site.Settings()
	if err != nil {
		return err
	}
	a, err := f.observe(ctx, settings, site.Name)
	if err != nil {
		return err
	}
	if !f.force {
		if err := cmp.Or(a.unread(site), a.conflicts("the stack "+site.Name, site.Dir, site.Lookup), adoptedElsewhere(ctx, site, a.cluster.ID)); err != nil {
			return err
		}
	}
	if err := f.complete(ctx, t, site); err != nil {
		return err
	}
	err = a.write(site.Dir, site.Lookup, func(e entry) error {
		if e.secret != "" {
			return site.SetSecret(ctx, e.Path, e.secret)
		}
		return site.Set(ctx, e.Path, e.Value)
	})
	if err != nil {
		return err
	}
	return t.print(a.text("The stack "+site.Name, "`pulumi preview --diff` and `pulumi up` adopt it"), a)
}

// adoptIntoFile keeps what a hop.yaml has already.
func (f *initFlags) adoptIntoFile(ctx context.Context, t *terminal, path string) (err error) {
	dir := filepath.Dir(path)
	file, settings := &hopfile.File{}, spec.Config{}.Settings(dir)
	if _, missing := os.Stat(path); missing == nil {
		f.Path = path
		if _, settings, err = f.open(ctx, t); err != nil {
			return err
		}
		if file, err = hopfile.Read(path); err != nil {
			return err
		}
	}
	t.about.Stateless = true
	a, err := f.observe(ctx, settings, "")
	if err != nil {
		return err
	}
	for i := range a.Entries {
		a.Entries[i].Path = strings.TrimPrefix(a.Entries[i].Path, "hop:")
	}
	lookup := func(path string) (string, bool) { return shape.Lookup(file.Values, path) }
	if err := a.conflicts(filepath.Base(path), dir, lookup); err != nil && !f.force {
		return err
	}
	if err := hopfile.Create(path); err != nil {
		return err
	}
	if file, err = hopfile.Read(path); err != nil {
		return err
	}
	if err := a.write(dir, lookup, func(e entry) error { return file.Set(e.Path, e.Value) }); err != nil {
		return err
	}
	return t.print(a.text(filepath.Base(path), "`hop check` shows the next hops"), a)
}

// observe reads what is to be written, for a stack or, without one, for a hop.yaml.
func (f *initFlags) observe(ctx context.Context, settings spec.Settings, stack string) (*adoption, error) {
	conn, err := f.connect(ctx, f.over(settings))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return nil, err
	}
	at, err := versions.OfAll(ctx, conn, c, workloads)
	if err != nil {
		return nil, err
	}

	a := &adoption{Stack: stack, Files: []newFile{}, Notes: []string{}, cluster: c}
	a.set("hop:clusterId", c.ID)
	a.set("hop:talosconfig", inProject(settings.Dir, f.talosconfig))
	a.set("hop:talosContext", f.talosContext)
	a.set("hop:kubeconfig", inProject(settings.Dir, f.kubeconfig))
	a.set("hop:kubeContext", f.kubeContext)
	a.set("hop:catalogFile", inProject(settings.Dir, f.catalog))
	if c.RunsTalos() {
		a.setVersion(at, cluster.Talos)
	} else if settings.SSH == nil {
		f.addSSH(a, settings, c.Name)
	}
	if a.setVersion(at, cluster.Kubernetes); at.OnTrial {
		a.set("kubeTrial", "true")
	}
	return a, a.addCilium(ctx, conn, at, workloads)
}

// connect reaches the hosts of a cluster that turns out to be kubeadm's.
func (f *initFlags) connect(ctx context.Context, settings spec.Settings) (*session.Session, error) {
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil || !conn.NoMachines {
		return conn, err
	}
	defer conn.Close()
	if is, err := spec.IsKubeadm(ctx, conn.Kube); !is {
		return nil, cmp.Or(err, errors.New("nothing was written: hop found no talosconfig, and kubeadm has not set up the kubeconfig's cluster. "+
			"For a Talos cluster, pass --talosconfig. On any other, `hop check` and `hop route` work without a project"))
	}
	return settings.WithSSH("", "").Connect(ctx, session.ToChange)
}

func (f *initFlags) addSSH(a *adoption, settings spec.Settings, contextName string) {
	if f.kubeContext+settings.KubeContext == "" {
		// kubectl's current context changes from day to day.
		a.set("hop:kubeContext", contextName)
	}
	if f.sshConfig+f.sshUser == "" {
		a.set("hop:ssh", "{}")
	}
	a.set("hop:ssh.config", inProject(settings.Dir, f.sshConfig))
	a.set("hop:ssh.user", f.sshUser)
	a.note("kubeadm has set up this cluster, and every host answers over SSH.")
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
	if pinned, _ := site.Lookup("hop:clusterId"); pinned == clusterID {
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
func (a *adoption) conflicts(config, dir string, lookup func(path string) (string, bool)) error {
	var taken []string
	for _, e := range a.Entries {
		if written, isSet := lookup(e.Path); isSet && !e.is(written) {
			taken = append(taken, e.Path)
		}
	}
	for _, file := range a.Files {
		if written, err := os.ReadFile(filepath.Join(dir, file.Name)); err == nil && !slices.Equal(written, file.content) {
			taken = append(taken, "the file "+file.Name)
		}
	}
	if len(taken) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was written: %s has other values for %s; pass --force to overwrite them", config, strings.Join(taken, ", "))
}

func (e entry) is(written string) bool {
	if e.secret != "" {
		return written == e.secret
	}
	old, oldErr := version.Parse(written)
	observed, _ := version.Parse(e.Value)
	return written == e.Value || oldErr == nil && old == observed
}

func (a *adoption) write(dir string, lookup func(path string) (string, bool), set func(entry) error) error {
	for _, file := range a.Files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.content, 0o600); err != nil {
			return err
		}
	}
	for i, e := range a.Entries {
		if written, isSet := lookup(e.Path); e.secret == "" && isSet && e.is(written) {
			// Another provider may read the key, and need its spelling.
			a.Entries[i].Value = written
		} else if err := set(e); err != nil {
			return fmt.Errorf("writing %s: %w; run this again to write the rest", e.Path, err)
		}
	}
	return nil
}

func (a *adoption) text(config, next string) string {
	lines := []string{fmt.Sprintf("%s now describes the cluster %s, of %s:", config, a.cluster.Name, report.Count(len(a.cluster.Nodes), "node"))}
	for _, e := range a.Entries {
		lines = append(lines, fmt.Sprintf("  %s: %s", e.Path, e.Value))
	}
	lines = append(lines, a.Notes...)
	return strings.Join(append(lines, "Next: "+next+", and `hop route` shows the way to the newest versions."), "\n")
}
