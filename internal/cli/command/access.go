package command

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/spec"
)

// access is the flags that say which stack and cluster are meant. A flag wins over the stack's setting.
type access struct {
	stack                     string
	talosconfig, talosContext string
	kubeconfig, kubeContext   string
	catalog                   string
	toldOfNoStack             bool
}

// settingFlags are those that stand for a provider setting.
var settingFlags = []string{"talosconfig", "talos-context", "kubeconfig", "kube-context", "catalog"}

func (a *access) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.stack, "stack", "s", "", "the stack to use (default: the selected one)")
	a.addSettingFlags(cmd)
}

func (a *access) addSettingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.talosconfig, "talosconfig", "", "talosconfig `file` (default: hop:talosconfig, $TALOSCONFIG, Talos's usual file)")
	flags.StringVar(&a.talosContext, "talos-context", "", "context of the talosconfig (default: hop:talosContext, its current one)")
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: hop:kubeconfig, one issued by Talos)")
	flags.StringVar(&a.kubeContext, "kube-context", "", "context of the kubeconfig (default: hop:kubeContext, its current one)")
	flags.StringVar(&a.catalog, "catalog", "", "catalog overlay `file` (default: hop:catalogFile)")
}

// open reads the stack and the provider's settings. It fails without a stack.
func (a *access) open(ctx context.Context, t *terminal) (*stack.Stack, spec.Settings, error) {
	s, err := stack.Open(ctx, a.stack)
	if err != nil {
		return nil, spec.Settings{}, err
	}
	t.secrets = append(t.secrets, s.Secrets...)
	settings, err := a.settings(s.Config)
	return s, settings, err
}

// read is open for a verb that can do without a stack. The config is then empty.
func (a *access) read(ctx context.Context, t *terminal) (stack.Config, spec.Settings, error) {
	s, settings, err := a.open(ctx, t)
	if errors.Is(err, stack.ErrNone) && a.stack == "" {
		if !a.toldOfNoStack {
			t.tell("Going by flags and the environment alone (%v).", err)
		}
		a.toldOfNoStack = true
		settings, err = a.settings(nil)
		return nil, settings, err
	} else if err != nil {
		return nil, settings, err
	}
	return s.Config, settings, nil
}

func (a *access) settings(config stack.Config) (spec.Settings, error) {
	s, err := config.Settings()
	s.Talosconfig, s.TalosContext = cmp.Or(fromHere(a.talosconfig), s.Talosconfig), cmp.Or(a.talosContext, s.TalosContext)
	s.Kubeconfig, s.KubeContext = cmp.Or(fromHere(a.kubeconfig), s.Kubeconfig), cmp.Or(a.kubeContext, s.KubeContext)
	s.CatalogFile = cmp.Or(fromHere(a.catalog), s.CatalogFile)
	return s, err
}

// inProject spells a flag's path for the stack config: relative if it lies in the project, so that a clone finds it.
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
