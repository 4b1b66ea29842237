package harness

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Project is a folder on a machine without Pulumi, for a hop.yaml. Set edits that file. Preview and Up run hop's own
// commands, and the methods that need Pulumi fail.
type Project struct {
	*Stack
	Dir string
}

// ProjectIn does not write the hop.yaml.
func (h *Harness) ProjectIn(t testing.TB, dir string) *Project {
	t.Helper()
	home, path := t.TempDir(), t.TempDir()
	w, err := stack.NewWorkspace(t.Context(), home, h.Talosconfig, h.Kubeconfig)
	require.NoError(t, err)
	for _, name := range append(h.clients(), "hop", "sh", "git", "true", "sleep") {
		program, err := tools.LookPath(w.Getenv("PATH"), name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(program, filepath.Join(path, name)))
	}
	for name, value := range map[string]string{"PATH": path, "HOME": home, "PULUMI_BACKEND_URL": "", "PULUMI_CONFIG_PASSPHRASE": ""} {
		w.Setenv(name, value)
	}
	return &Project{&Stack{scratch: &stack.Stack{Dir: dir}, workspace: w, hopFile: filepath.Join(dir, "hop.yaml")}, dir}
}

// NewProject has `hop init` write the hop.yaml, in an empty folder. It shares its backups' folder with the lab's stacks.
func (h *Harness) NewProject(t testing.TB) *Project {
	t.Helper()
	p := h.ProjectIn(t, t.TempDir())
	p.Run(t, "hop", "init", "--no-pulumi").Succeeds("hop.yaml now describes")
	p.Set(t, "backupDir", h.Workspace.BackupDir())
	return p
}

// Setenv sets a variable for the commands of this project.
func (p *Project) Setenv(name, value string) { p.workspace.Setenv(name, value) }

// setInFile loses the file's comments.
func (s *Stack) setInFile(values map[string]any) error {
	text, err := os.ReadFile(s.hopFile)
	keys := map[string]any{}
	if err := cmp.Or(err, yaml.Unmarshal(text, &keys)); err != nil {
		return err
	}
	for key, value := range values {
		if keys[key] = value; value == nil {
			delete(keys, key)
		}
	}
	text, err = yaml.Marshal(keys)
	return cmp.Or(err, os.WriteFile(s.hopFile, text, 0o600))
}

// Reader gives the flags for credentials that may only read: os:reader, and a ServiceAccount with the published ClusterRole.
func (h *Harness) Reader(t testing.TB) (flags []string) {
	t.Helper()
	ctx, kube := t.Context(), h.Kube()
	text, err := os.ReadFile(filepath.Join(h.Workspace.Root, "examples", "reader", "clusterrole.yaml"))
	require.NoError(t, err)
	var published rbacv1.ClusterRole
	require.NoError(t, kubeyaml.UnmarshalStrict(text, &published))
	name := metav1.ObjectMeta{Name: published.Name}
	_, roleErr := kube.RbacV1().ClusterRoles().Create(ctx, &published, metav1.CreateOptions{})
	_, accountErr := kube.CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, metav1.CreateOptions{})
	_, err = kube.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: name.Name}},
	}, metav1.CreateOptions{})
	require.NoError(t, errors.Join(roleErr, accountErr, err))
	token, err := kube.CoreV1().ServiceAccounts("default").CreateToken(ctx, name.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)

	config, err := clientcmd.LoadFromFile(h.Kubeconfig)
	require.NoError(t, err)
	for _, user := range config.AuthInfos {
		*user = clientcmdapi.AuthInfo{Token: token.Status.Token}
	}
	kubeconfig := filepath.Join(h.Dir, "reader-kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := kubernetes.NewForConfigOrDie(rest).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err == nil
	}, time.Minute, 100*time.Millisecond, "the binding takes effect")
	talosconfig, err := h.IssueTalosconfig(time.Hour, role.Reader)
	require.NoError(t, err)
	return []string{"--talosconfig", talosconfig, "--kubeconfig", kubeconfig}
}
