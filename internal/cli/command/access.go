package command

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/spec"
)

// access is the flags that say which project and cluster are meant. A flag wins over the project's setting.
type access struct {
	project.Ref
	talosconfig, talosContext string
	kubeconfig, kubeContext   string
	sshConfig, sshUser        string
	catalog                   string
	// quiet is true once the operator knows that there is no project, or need not.
	quiet bool
}

// settingFlags are those that stand for a provider setting.
var settingFlags = []string{"talosconfig", "talos-context", "kubeconfig", "kube-context", "ssh-config", "ssh-user", "catalog"}

func (a *access) addFlags(cmd *cobra.Command) {
	a.addProjectFlags(cmd)
	a.addSettingFlags(cmd)
}

func (a *access) addProjectFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.Path, "project", "p", "", "the project's folder, or its hop.yaml, as a `path` (default: the nearest at or above this folder)")
	cmd.Flags().StringVarP(&a.Stack, "stack", "s", "", "the stack to use (default: the selected one)")
}

func (a *access) addSettingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.talosconfig, "talosconfig", "", "talosconfig `file` (default: hop:talosconfig, $TALOSCONFIG, Talos's usual file)")
	flags.StringVar(&a.talosContext, "talos-context", "", "context of the talosconfig (default: hop:talosContext, its current one)")
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: hop:kubeconfig, one issued by Talos, kubectl's own)")
	flags.StringVar(&a.kubeContext, "kube-context", "", "context of the kubeconfig (default: hop:kubeContext, its current one)")
	flags.StringVar(&a.sshConfig, "ssh-config", "", "reach the hosts of a kubeadm cluster with this SSH config `file` (default: hop:ssh.config)")
	flags.StringVar(&a.sshUser, "ssh-user", "", "reach the hosts of a kubeadm cluster as this `user` (default: hop:ssh.user)")
	flags.StringVar(&a.catalog, "catalog", "", "catalog overlay `file` (default: hop:catalogFile)")
}

// open reads the project and its settings. It fails without a project.
func (a *access) open(ctx context.Context, t *terminal) (project.Project, spec.Settings, error) {
	p, err := project.Open(ctx, a.Ref, t.version)
	if err != nil {
		return nil, spec.Settings{}, err
	}
	t.secrets, t.about = append(t.secrets, p.Secrets()...), p.About()
	settings, err := p.Settings()
	return p, a.over(settings), err
}

// read is open for a verb that can do without a project, which is then nil.
func (a *access) read(ctx context.Context, t *terminal) (project.Project, spec.Settings, error) {
	p, settings, err := a.open(ctx, t)
	if !errors.Is(err, project.ErrNone) || a.Ref != (project.Ref{}) {
		return p, settings, err
	}
	if !a.quiet {
		t.tell("Going by flags and the environment alone (%v).", err)
	}
	a.quiet = true
	return nil, a.alone(), nil
}

// specOf is empty without a project.
func specOf(p project.Project) (*spec.Cluster, error) {
	if p == nil {
		return &spec.Cluster{}, nil
	}
	return p.Spec()
}

// wordsOf are Pulumi's without a project.
func wordsOf(p project.Project) status.Words {
	if p == nil {
		return status.Pulumi
	}
	return p.About().Words
}

// alone gives the settings of the flags and the environment.
func (a *access) alone() spec.Settings { return a.over(spec.Config{}.Settings(userfile.ProjectDir())) }

func (a *access) over(s spec.Settings) spec.Settings {
	if a.sshConfig+a.sshUser != "" {
		s = s.WithSSH(fromHere(a.sshConfig), a.sshUser)
	}
	s.Talosconfig, s.TalosContext = cmp.Or(fromHere(a.talosconfig), s.Talosconfig), cmp.Or(a.talosContext, s.TalosContext)
	s.Kubeconfig, s.KubeContext = cmp.Or(fromHere(a.kubeconfig), s.Kubeconfig), cmp.Or(a.kubeContext, s.KubeContext)
	s.CatalogFile = cmp.Or(fromHere(a.catalog), s.CatalogFile)
	return s
}

// inProject spells a flag's path for the config: relative if it lies in the project, so that a clone finds it.
func inProject(dir, path string) string {
	path = fromHere(path)
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}

// fromHere anchors a flag's path in the working folder. A setting's would start at the project.
func fromHere(path string) string {
	absolute, err := filepath.Abs(path)
	if path == "" || userfile.CheckPath(path) != nil || strings.HasPrefix(path, "~") || err != nil {
		return path
	}
	return absolute
}
