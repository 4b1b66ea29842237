package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

// talosRepository is a Git repository with the machine configs and patches of a lab.
type talosRepository struct {
	*harness.Harness
	root string
}

func (r talosRepository) write(t *testing.T, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(r.root, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(r.root, name), []byte(text), 0o600))
}

func (r talosRepository) shell(t *testing.T, script string) harness.Result {
	t.Helper()
	return r.Run(t, "sh", "-c", `cd "$0" && `+script, r.root)
}

// change judges one replacement in a file. Without an old text it writes the file.
func (r talosRepository) change(t *testing.T, name, old, next string, flags ...string) harness.Result {
	t.Helper()
	defer r.shell(t, "git checkout -q . && git clean -qfd")
	if old != "" {
		text, err := os.ReadFile(filepath.Join(r.root, name))
		require.NoError(t, err)
		require.Contains(t, string(text), old)
		next = strings.ReplaceAll(string(text), old, next)
	}
	r.write(t, name, next)
	return r.shell(t, "hop check --changed-since HEAD "+strings.Join(flags, " "))
}

func TestCheckJudgesMachineConfigs(t *testing.T) {
	t.Parallel()
	const sysctls = "machine:\n  sysctls:\n    vm.swappiness: '10'\n    vm.max_map_count: '262144'\n"
	r := talosRepository{harness.Start(t, fmt.Sprintf("{talos: v1.12.6, kubernetes: v1.33.4, workers: 1, cilium: {version: 1.18.10}, configPatches: [%q]}", sysctls)), t.TempDir()}
	const (
		rendered = "talos/lab/clusterconfig/lab-worker-1.yaml"
		patch    = "talos/lab/patches/sysctls.yaml"
		template = "talos/lab/machine.yaml.j2"
		sealed   = "talos/lab/patches/registry.sops.yaml"
	)
	worker := string(r.Node("worker-1").State().Config)
	for name, text := range map[string]string{
		rendered: worker, patch: sysctls + "  env:\n    TOKEN: ${TOKEN}\n", "talos/staging/patches/sysctls.yaml": sysctls,
		template:                   "machine:\n  type: {{ role }}\n  kubelet:\n    image: ghcr.io/siderolabs/kubelet:v1.33.4\n",
		sealed:                     "machine:\n  token: ENC[a]\nsops:\n  mac: ENC[first]\n",
		"talos/lab/talconfig.yaml": "clusterName: lab\ntalosVersion: v1.12.6\nendpoint: https://a.example\n",
	} {
		r.write(t, name, text)
	}
	r.shell(t, "git init -q && git add . && git -c user.name=hop -c user.email=hop@example.com commit -qm first").Succeeds()
	t.Run("a rendered config", func(t *testing.T) {
		r.shell(t, "hop check --file "+rendered).Succeeds("is judged for worker-1", "nothing to change")
		r.change(t, rendered, "262144", "524288").Succeeds("1 node", "vm.max_map_count")
		r.change(t, rendered, "type: worker", "type: controlplane").Fails("refuse  [reinstall]")
		r.change(t, rendered, "kubelet:v1.33.4", "kubelet:v1.35.0").Fails("Kubernetes v1.33.4 -> v1.35.0", "[minor-skip]")
		r.change(t, "talos/lab/clusterconfig/left.yaml", "", regexp.MustCompile(`(?m)^.*hostname:.*\n`).ReplaceAllString(worker, "")).
			Fails("cannot tell which node", "--config NODE=FILE")
	})
	t.Run("a patch", func(t *testing.T) {
		r.change(t, patch, "262144", "524288").Succeeds("is judged for every node", "2 nodes", "524288")
		r.change(t, patch, "    vm.swappiness: '10'\n", "").Fails("[config-dropped]", "vm.swappiness")
		r.change(t, patch, "${TOKEN}", "${OTHER}").Fails("has a placeholder in machine.env")
		const subnet = "cluster:\n  network:\n    dnsDomain: other.local\n"
		r.change(t, "talos/lab/patches/dns.yaml", "", subnet).Fails("dnsDomain")
		r.change(t, "talos/staging/patches/dns.yaml", "", subnet).Succeeds("talos/staging seems to be for another cluster")
		const label = "machine:\n  nodeLabels: {zone: north}\n"
		r.change(t, "talos/lab/patches/worker/zone.yaml", "", label).Succeeds("the role worker", "worker-1: no reboot")
		r.change(t, "talos/lab/patches/zone.yaml", "", label, "--patch cp-1=talos/lab/patches/zone.yaml").Succeeds("1 node", "cp-1: no reboot")
		r.shell(t, "hop check --patch cp-9="+patch+".missing").Fails("sysctls.yaml.missing")
	})
	t.Run("what hop cannot read", func(t *testing.T) {
		r.change(t, template, "v1.33.4", "v1.33.5").Succeeds("Kubernetes v1.33.4 -> v1.33.5")
		r.change(t, template, "v1.33.4", "v1.35.0").Fails("[minor-skip]")
		r.change(t, template, "role", "kind").Fails("machine.yaml.j2 is a template", "--config NODE=FILE")
		r.change(t, template, "role", "kind", "--config worker-1="+rendered).Succeeds("stand in for")
		r.change(t, "talos/lab/talconfig.yaml", "a.example", "b.example").Fails("changes in more than its versions")
		r.change(t, sealed, "first", "second").Fails("registry.sops.yaml is encrypted")
		decrypted := r.shell(t, `printf 'machine:\n  nodeLabels: {key: planted-in-clear}\n' | hop check --file `+sealed+" --file -").Succeeds("nodeLabels")
		assert.NotContains(t, decrypted.Output, "planted")
		r.shell(t, "hop check --file talos/lab").Succeeds("Not judged: " + template)
	})
	t.Run("a project says which nodes its files are for", func(t *testing.T) {
		r.write(t, "zone.yaml", "machine:\n  nodeLabels: {zone: north}\n")
		file := filepath.Join(r.root, "zone.yaml")
		r.SetYAML(t, fmt.Sprintf("machineConfigNodePatches: {cp-1: [%q]}", file))
		r.Run(t, "hop", "check", "--file", file).Succeeds("1 node", "cp-1: no reboot")
	})
	t.Run("Cilium as plain manifests", func(t *testing.T) {
		require.NoError(t, r.Kube().CoreV1().Secrets("kube-system").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "owner=helm"}))
		config, err := r.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "cilium-config", metav1.GetOptions{})
		require.NoError(t, err)
		agents, err := r.Kube().AppsV1().DaemonSets("kube-system").Get(t.Context(), "cilium", metav1.GetOptions{})
		require.NoError(t, err)
		config.APIVersion, config.Kind, agents.APIVersion, agents.Kind = "v1", "ConfigMap", "apps/v1", "DaemonSet"
		text, err := yaml.Marshal(map[string]any{"kind": "List", "items": []any{config, agents}})
		require.NoError(t, err)
		r.write(t, "cilium.yaml", string(text))
		r.shell(t, "rm -f zone.yaml && git add . && git -c user.name=hop -c user.email=hop@example.com commit -qm cilium && hop check --file cilium.yaml").Succeeds("nothing to change")
		r.change(t, "cilium.yaml", ":v1.18.10", ":v1.18.12").Succeeds("Cilium 1.18.10 -> 1.18.12")
		r.change(t, "cilium.yaml", ":v1.18.10", ":v1.20.0").Fails("[minor-skip]")
		r.change(t, "cilium.yaml", "tunnel-protocol: vxlan", "tunnel-protocol: geneve").Fails("[datapath-change]")
	})
	assert.Equal(t, worker, string(r.Node("worker-1").State().Config))
}
