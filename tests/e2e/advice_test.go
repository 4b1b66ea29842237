package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/lab/talos"
)

// advisedHop is a hop whose RECOVERY.md is followed, each section from the state that the whole hop leaves.
type advisedHop struct {
	name, scenario string
	key            string
	to             any
	encrypted      bool
	sections       []string
	// runs is what shows whether the hop is in place.
	runs func(*testing.T, site) string
}

func TestEveryRecoveryPageCanBeFollowed(t *testing.T) {
	t.Parallel()
	all := []string{"Go on", "Go back with hop", "Go back by hand", "Restore the backup"}
	const three = "talos: v1.13.11, kubernetes: v1.35.9, controlPlanes: 3, workers: 1"
	onNode := func(name string, fact func(talos.State) any) func(*testing.T, site) string {
		return func(_ *testing.T, s site) string { return fmt.Sprint(fact(s.Node(name).State())) }
	}
	talosOf := func(s talos.State) any { return s.Version }
	kubernetesOf := func(s talos.State) any { return s.Kubernetes }
	for _, hop := range []advisedHop{
		{name: "a Talos patch", scenario: "talos: v1.11.3, kubernetes: v1.34.1", key: "talosVersion", to: "v1.11.6", encrypted: true, sections: all, runs: onNode("cp-1", talosOf)},
		{name: "an etcd minor", scenario: three, key: "talosVersion", to: "v1.14.2", sections: all, runs: func(_ *testing.T, s site) string {
			// By hand only the worker goes back, and in a restore only the control planes.
			return min(s.Node("cp-1").State().Version, s.Node("worker-1").State().Version)
		}},
		{name: "a Kubernetes patch", scenario: "talos: v1.13.11, kubernetes: v1.36.2", key: "kubeVersion", to: "v1.36.5", sections: all, runs: onNode("cp-1", kubernetesOf)},
		{name: "a Kubernetes minor", scenario: "talos: v1.13.11, kubernetes: v1.35.9, workers: 1", key: "kubeVersion", to: "v1.36.5", sections: []string{all[0], all[3]}, runs: onNode("worker-1", kubernetesOf)},
		{
			name: "a config with reboots", scenario: three, key: "machineConfigPatches", to: []string{"machine: {env: {ADDED: b}}"}, sections: []string{all[0], all[2], all[3]},
			runs: onNode("cp-2", func(s talos.State) any { return bytes.Contains(s.Config, []byte("ADDED")) }),
		},
		{name: "a chart", scenario: "talos: v1.13.11, kubernetes: v1.35.9, cilium: {version: 1.19.20}", key: "ciliumVersion", to: "1.19.21", sections: all, runs: func(t *testing.T, s site) string {
			agents, err := s.Kube().AppsV1().DaemonSets("kube-system").Get(t.Context(), "cilium", metav1.GetOptions{})
			require.NoError(t, err)
			return agents.Spec.Template.Spec.Containers[0].Image
		}},
	} {
		t.Run(hop.name, hop.follow)
	}
}

var (
	versionAdvised = regexp.MustCompile(`Set the version to (\S+) in the config`)
	commandBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
)

func (hop advisedHop) follow(t *testing.T) {
	t.Parallel()
	if strings.Contains(hop.scenario, "controlPlanes: 3") {
		queue.Jump(t)
	}
	// talosctl looks away for a second when a node goes down, and would miss a quicker boot.
	s := site{harness.Start(t, "{timings: {boot: 3s}, "+hop.scenario+"}")}
	s.NeedTools(t, "talosctl", "age", "helm3")
	require.NoError(t, charts.Cilium(s.Charts, "1.19.21"))
	if hop.encrypted {
		s.EncryptBackups(t)
	}
	s.Up(t).Succeeds()
	before := hop.runs(t, s)

	var titles []string
	for i := 1; ; i++ {
		// Each section is read from the page of a hop that has just been made.
		require.NoError(t, os.RemoveAll(s.Workspace.BackupDir()))
		s.Set(t, hop.key, hop.to)
		s.Up(t).Succeeds("is done")
		require.NotEqual(t, before, hop.runs(t, s))
		folder, sections := s.recoveryPage(t)
		if i == 1 {
			// Going on changes nothing once the hop is done, so the next section can follow at once.
			require.Contains(t, sections[0], "run `pulumi up` again")
			s.Up(t, "--expect-no-changes").Succeeds()
			titles = append(titles, "Go on")
		}
		title, _, _ := strings.Cut(sections[i], "\n")
		titles = append(titles, title)
		s.carryOut(t, hop.key, folder, sections[i])
		require.Equal(t, before, hop.runs(t, s), title)
		if i == len(sections)-1 {
			break
		}
		if strings.Contains(sections[i], "take the change out of the config") {
			s.Set(t, hop.key, nil)
			if advised := versionAdvised.FindStringSubmatch(sections[1]); advised != nil {
				s.Set(t, hop.key, advised[1])
			}
			s.Up(t).Succeeds()
		}
	}
	assert.Equal(t, hop.sections, titles)
}

func (s site) recoveryPage(t *testing.T) (folder string, sections []string) {
	pages, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "RECOVERY.md"))
	require.NoError(t, err)
	require.Len(t, pages, 1)
	page, err := os.ReadFile(pages[0])
	require.NoError(t, err)
	t.Logf("%s", page)
	return filepath.Dir(pages[0]), strings.Split(string(page), "\n## ")[1:]
}

// carryOut does what a section says. It runs one line straight after the other, and types the cluster's name if asked.
func (s site) carryOut(t *testing.T, key, folder, section string) {
	if advised := versionAdvised.FindStringSubmatch(section); advised != nil {
		s.Set(t, key, advised[1])
		require.Contains(t, section, "first add the waiver that the preview prints")
		s.waiveAsPrinted(t, s.Preview(t).Fails("[unexpected-downgrade]"))
		s.Up(t).Succeeds("is done")
		return
	}
	for line := range strings.Lines(commandBlock.FindStringSubmatch(section)[1]) {
		s.Run(t, "env", "-C", folder, "-u", "PULUMI_STACK", "sh", "-ec", "echo lab | {\n"+line+"}").Succeeds()
	}
	require.NoError(t, s.Talos.WaitReady(t.Context()))
	require.NoError(t, s.Settle(t.Context()))
}
