// Package stack gives a lab its scratch Pulumi stacks, and the environment in which commands use them.
//
// That environment is closed: Pulumi is offline with a home and a backend of its own, and Talos, Kubernetes and Helm
// clients find the lab's settings, never the user's.
package stack

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// passphrase guards only the made-up secrets of a scratch stack.
const passphrase = "lab"

// Workspace is what the stacks of one lab share.
type Workspace struct {
	// Root is the checkout, and Dir the lab's folder.
	Root, Dir string
	env       []string
	// hosts holds the language hosts that were built apart from the CLI, in the form of PATH.
	hosts string
	// precompiled is the shell that points the Go host at finished binaries.
	precompiled string
}

// NewWorkspace prepares a lab's folder. The checkout's bin/ and Pulumi head its PATH.
func NewWorkspace(ctx context.Context, dir, talosconfig, kubeconfig string) (*Workspace, error) {
	root, err := tools.Root()
	if err != nil {
		return nil, err
	}
	pulumi, err := tools.Get(ctx, "pulumi")
	if err != nil {
		return nil, err
	}
	if signal.Ignored(os.Interrupt) {
		// So it is in a shell's background, and commands would inherit that. Pulumi would then wait five seconds for its
		// plugins to stop. A signal that is caught here is theirs to handle again.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	w := &Workspace{Root: root, Dir: dir, env: slices.DeleteFunc(os.Environ(), usersOwn)}
	backend := filepath.Join(dir, "pulumi-state")
	for name, value := range map[string]string{
		"HOP_LAB_DIR": dir,
		"TALOSCONFIG": talosconfig,
		"KUBECONFIG":  kubeconfig,
		"GOPROXY":     "off",
		"CGO_ENABLED": "0",

		"TALOS_HOME":                  filepath.Join(dir, "talos-home"),
		"KUBECACHEDIR":                filepath.Join(dir, "kube-cache"),
		"AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "aws"),
		"DOCKER_CONFIG":               filepath.Join(dir, "docker"),
		"HELM_CONFIG_HOME":            filepath.Join(dir, "helm", "config"),
		"HELM_CACHE_HOME":             filepath.Join(dir, "helm", "cache"),
		"HELM_DATA_HOME":              filepath.Join(dir, "helm", "data"),

		"PULUMI_HOME":              filepath.Join(dir, "pulumi-home"),
		"PULUMI_BACKEND_URL":       "file://" + backend,
		"PULUMI_CONFIG_PASSPHRASE": passphrase,

		"PULUMI_SKIP_UPDATE_CHECK":                    "true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE":             "true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
		"PULUMI_SUPPRESS_NEO_LINK":                    "true",
	} {
		w.Setenv(name, value)
	}
	cli, hosts, _ := strings.Cut(pulumi, string(os.PathListSeparator))
	w.hosts = hosts
	w.PrependPath(cli)
	w.PrependPath(filepath.Join(root, "bin"))
	return w, errors.Join(os.MkdirAll(backend, 0o700), w.installHost("go", ""), w.installHost("yaml", ""))
}

func usersOwn(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, name) ||
		slices.ContainsFunc([]string{"PULUMI_", "HELM_", "KUBERNETES_", "OTEL_", "AWS_"}, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		})
}

// Getenv returns a variable of the workspace's environment.
func (w *Workspace) Getenv(name string) string {
	for _, variable := range w.env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Setenv sets a variable for the commands that are made from now on.
func (w *Workspace) Setenv(name, value string) {
	w.env = slices.DeleteFunc(w.env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	w.env = append(w.env, name+"="+value)
}

// PrependPath puts folders at the head of PATH.
func (w *Workspace) PrependPath(dirs string) {
	w.Setenv("PATH", dirs+string(os.PathListSeparator)+w.Getenv("PATH"))
}

// AddTools puts tools on PATH. The error wraps tools.ErrUnavailable if one cannot be had on this machine.
func (w *Workspace) AddTools(ctx context.Context, names ...string) error {
	dirs, err := tools.Get(ctx, names...)
	if err == nil {
		w.PrependPath(dirs)
	}
	return err
}

// Command prepares a program from the workspace's PATH, to run in the checkout.
func (w *Workspace) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	path, err := program, error(nil)
	if !strings.ContainsRune(program, filepath.Separator) {
		if path, err = tools.LookPath(w.Getenv("PATH"), program); err != nil {
			path, err = program, &exec.Error{Name: program, Err: exec.ErrNotFound}
		}
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env, cmd.Err = w.Root, slices.Clone(w.env), err
	return cmd
}
