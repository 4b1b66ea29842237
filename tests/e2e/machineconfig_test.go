package e2e_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

const configMarker = "MARKERs3cr3t"

// configScenario has secrets in the live configs, in a document and in fields that no patch below touches.
const configScenario = `
talos: v1.11.6
kubernetes: v1.34.1
workers: 2
timings: {boot: 200ms}
configPatches:
  - |
    machine:
      kubelet: {extraMounts: [{destination: /var/lib/longhorn, source: /var/lib/longhorn, type: bind, options: [bind]}]}
      registries: {config: {registry.example: {auth: {username: ci, password: MARKERs3cr3t-live}}}}
  - |
    apiVersion: v1alpha1
    kind: ExtensionServiceConfig
    name: tunnel
    environment: [TOKEN=MARKERs3cr3t-tunnel]
`

// configStory is one stack's life. It keeps all that Pulumi printed, to look for secrets in it at the end.
type configStory struct {
	*harness.Harness
	dir     string
	printed strings.Builder
}

func (s *configStory) keep(result harness.Result) harness.Result {
	s.printed.WriteString(result.Output)
	return result
}

func (s *configStory) file(t *testing.T, name, text string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *configStory) live(node string) string { return string(s.Node(node).State().Config) }

func TestMachineConfig(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, configScenario)
	s := &configStory{Harness: h, dir: t.TempDir()}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"bad input fails the preview", s.badInput},
		{"a regenerated config is stopped", s.regenerated},
		{"a stale config moves no version", s.stale},
		{"refresh shows drift and up fixes it", s.drift},
		{"a change that needs a reboot", s.reboot},
		{"a refresh during an outage keeps state", s.outage},
		{"no secret got out", s.secrets},
	} {
		s.Journal.Clear()
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (s *configStory) badInput(t *testing.T) {
	broken := s.file(t, "broken.yaml", "machine:\n  type: worker\n  token: a: "+configMarker+"\n")
	s.Set(t, "machineConfigs", map[string]string{"worker-1": broken})
	s.keep(s.Preview(t)).Fails(broken + ": line 3: mapping values are not allowed")

	s.Set(t, "machineConfigs", map[string]string{
		"worker-1": s.file(t, "good.yaml", strings.Replace(s.live("worker-1"), "machine:\n", "machine:\n    nodeLabels: {a: b}\n", 1)),
		"wroker-2": s.file(t, "other.yaml", s.live("worker-2")),
	})
	s.keep(s.Pulumi(t, "up", "--yes")).Fails(`configs: unknown node "wroker-2"; did you mean "worker-2"?`)
	assert.Empty(t, s.Journal.Entries())
}

func (s *configStory) regenerated(t *testing.T) {
	newKey := base64.StdEncoding.EncodeToString([]byte(configMarker + "-twenty-bytes-more.."))
	s.Set(t, "machineConfigs", map[string]string{
		"cp-1": s.file(t, "cp.yaml", regexp.MustCompile(`(secretboxEncryptionSecret: ).*`).ReplaceAllString(s.live("cp-1"), "${1}"+newKey)),
	})
	s.SetYAML(t, `
machineConfigNodePatches:
  worker:
    - "machine: {install: {grubUseUKICmdline: true}, kubelet: {extraMounts: {$patch: delete}}, tokn: `+configMarker+`}"
`)
	s.keep(s.Up(t)).Fails(
		"[reinstall] cluster.secretboxEncryptionSecret", "Stored Secrets would be unreadable",
		"[config-dropped] machine.kubelet.extraMounts",
		"[config-rejected] Talos v1.11.6 on worker-", "machine.install.grubUseUKICmdline needs Talos 1.12", "--talos-version v1.11",
	)
	assert.Empty(t, s.Journal.Entries())
}

func (s *configStory) stale(t *testing.T) {
	before := s.Node("cp-1").State()
	age := strings.NewReplacer("v1.34.1", "v1.33.2", "v1.11.6", "v1.10.3", configMarker+"-live", configMarker+"-new", "\n", "\r\n").Replace
	s.Set(t, "machineConfigs", map[string]any{
		"controlplane":               s.file(t, "cp.yaml", age(s.live("cp-1"))),
		"worker-1":                   age(s.live("worker-1")),
		s.Node("worker-2").Address(): s.Secret(t, age(s.live("worker-2"))),
	})
	s.Set(t, "machineConfigNodePatches", nil)
	s.Set(t, "machineConfigPatches", []string{"machine: {certSANs: [talos.example], sysctls: {vm.swappiness: 10}}"})

	preview := s.keep(s.Preview(t)).Succeeds(
		"3 nodes, one at a time, no reboot",
		"~ machine.registries.config.registry.example.auth.password: (hidden)",
		"+ machine.sysctls.vm.swappiness: 10",
		"kubelet: v1.34.1, not v1.33.2", "installer: v1.11.6, not v1.10.3",
	)
	assert.Equal(t, 1, strings.Count(preview.Output, "+ machine.certSANs[]: talos.example"), "nodes that change alike are shown once")
	assert.Empty(t, s.Journal.Entries())

	s.keep(s.Up(t)).Succeeds()
	s.keep(s.Run(t, "hop", "drift")).Succeeds("cp-1: its file names other images", "stale machine.kubelet.image: the file has ghcr.io/siderolabs/kubelet:v1.33.2, and the node")
	after := s.Node("cp-1").State()
	assert.Equal(t, before.Kubernetes, after.Kubernetes)
	assert.Equal(t, before.InstallImage, after.InstallImage)
	for _, node := range []string{"cp-1", "worker-1", "worker-2"} {
		assert.Contains(t, s.live(node), configMarker+"-new")
		assert.NotRegexp(t, `v1\.33\.2|v1\.10\.3`, s.live(node))
	}
	assert.ElementsMatch(t, []string{"cp-1", "worker-1", "worker-2"}, s.Journal.Nodes(journal.ApplyConfig))
	assert.Empty(t, s.Journal.Entries(journal.Reboot, journal.Cordon))
}

func (s *configStory) drift(t *testing.T) {
	require.NoError(t, s.Node("worker-2").PatchConfig(`machine: {sysctls: {vm.swappiness: "60", vm.by_hand: "1"}}`))
	s.keep(s.Refresh(t)).Succeeds("worker-2: differs in", "machine.sysctls.vm.swappiness")
	blocked := s.keep(s.Up(t)).Fails("[config-dropped] machine.sysctls.vm.by_hand")
	assert.Empty(t, s.Journal.Entries())

	waiver := regexp.MustCompile(`- \{guard: .*`).FindString(blocked.Output)
	s.SetYAML(t, "waivers:\n"+strings.Replace(waiver, `reason: ""`, "reason: an experiment that is over", 1))
	s.keep(s.Up(t)).Succeeds("~ machine.sysctls.vm.swappiness: 60 -> 10")
	assert.Equal(t, []string{"worker-2"}, s.Journal.Nodes(journal.ApplyConfig))
}

func (s *configStory) reboot(t *testing.T) {
	s.SetYAML(t, "{machineConfigs: null, waivers: null}")
	patches := []string{
		s.file(t, "file.yaml", "machine:\n  files:\n    - {path: /var/token, op: create, permissions: 0o600, content: "+configMarker+"-file}\n"),
		`[{"op":"add","path":"/machine/certSANs/-","value":"more.example"}]`,
	}
	s.Set(t, "machineConfigNodePatches", map[string][]string{"controlplane": patches, "worker-2": patches})
	s.keep(s.Up(t)).Succeeds("[outage]", "2 nodes, one at a time, 2 reboots", "needs a reboot", "+ machine.files[/var/token]: (hidden)")

	var steps []string
	for _, entry := range s.Journal.Entries(journal.Cordon, journal.ApplyConfig, journal.Reboot, journal.Uncordon) {
		steps = append(steps, strings.TrimSpace(entry.String()+" "+entry.Mode))
	}
	var want []string
	for _, node := range s.Journal.Nodes(journal.Boot) {
		want = append(want, node+" cordon", node+" apply-config STAGED", node+" reboot", node+" uncordon")
		assert.Contains(t, s.live(node), configMarker+"-file")
		assert.Contains(t, s.live(node), configMarker+"-tunnel", "the other document survives")
	}
	assert.Len(t, want, 8)
	assert.Equal(t, want, steps)

	// Talos's own merge would append the file and both names again.
	s.keep(s.Preview(t, "--expect-no-changes")).Succeeds()
}

func (s *configStory) outage(t *testing.T) {
	machineConfig := func() string {
		_, state, _ := strings.Cut(s.Export(t), `"type": "hop:index:MachineConfig"`)
		state, _, found := strings.Cut(state, `"parent"`)
		require.True(t, found)
		return regexp.MustCompile(`"ciphertext": ".*"`).ReplaceAllString(state, "")
	}
	before := machineConfig()
	require.NoError(t, s.StopNode("worker-1"))
	s.keep(s.Refresh(t)).Fails("worker-1 does not answer")
	assert.Equal(t, before, machineConfig())
	assert.Contains(t, before, `"worker-1": "in sync"`)
}

func (s *configStory) secrets(t *testing.T) {
	record, err := s.Kube().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "hop-status", metav1.GetOptions{})
	require.NoError(t, err)
	seen := map[string]string{"output": s.printed.String(), "state": s.Export(t), "progress record": record.String()}
	reports, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "REPORT.md"))
	require.NoError(t, err)
	require.Len(t, reports, 3)
	for _, path := range reports {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		seen[path] = string(text)
	}

	secrets := []string{configMarker}
	for _, match := range regexp.MustCompile(`(?m)^ +(?:key|token|secret|secretboxEncryptionSecret): (\S{16,})`).FindAllStringSubmatch(s.live("cp-1"), -1) {
		secrets = append(secrets, match[1])
	}
	require.Greater(t, len(secrets), 8)
	for where, text := range seen {
		for _, secret := range secrets {
			assert.False(t, strings.Contains(text, secret), "a secret is in the %s", where)
			// Base64 has three spellings of a text, by where it starts.
			for shift := range 3 {
				whole := secret[shift:]
				encoded := base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3]))
				assert.False(t, strings.Contains(text, encoded), "a secret is in the %s, in base64", where)
			}
		}
	}
}
