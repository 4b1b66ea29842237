package confighop

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	controlPlaneConfig = "machine:\n  type: controlplane\n  ca: {key: the-ca-key}\n  kubelet: {image: a.example/kubelet:v1.34.0}\n"
	workerConfig       = "machine:\n  type: worker\n  kubelet: {image: a.example/kubelet:v1.34.0}\n"
)

func threeNodes() *session.Observation {
	return &session.Observation{Policy: policy.Default(), Cluster: &cluster.Cluster{Nodes: []cluster.Node{
		{Name: "cp-1", Address: "10.0.0.1", ControlPlane: true, Machine: cluster.Machine{Config: []byte(controlPlaneConfig)}},
		{Name: "worker-1", Address: "10.0.1.1", Machine: cluster.Machine{Config: []byte(workerConfig)}},
		{Name: "worker-2", Address: "10.0.1.2", Machine: cluster.Machine{Config: []byte(workerConfig)}},
	}}}
}

func label(value string) []string { return []string{"machine: {nodeLabels: {a: " + value + "}}"} }

func TestTheMostSpecificInputWins(t *testing.T) {
	observed, err := Hop{
		Configs:     map[string]string{"worker": workerConfig + "  time: {disabled: true}\n", "10.0.1.2": workerConfig},
		Patches:     label("all"),
		NodePatches: map[string][]string{"worker": label("role"), "worker-2": label("own")},
	}.observe(threeNodes())
	require.NoError(t, err)

	var got [][]string
	for _, target := range observed.targets {
		got = append(got, target.drift().Fields)
	}
	assert.Equal(t, [][]string{
		{"+ machine.nodeLabels.a: all"},
		{"+ machine.time.disabled: true", "+ machine.nodeLabels.a: role"},
		{"+ machine.nodeLabels.a: own"},
	}, got)
}

func TestStatus(t *testing.T) {
	for name, c := range map[string]struct {
		hop            Hop
		arrange        func(s *session.Observation, last *cluster.Node)
		pending, notes []string
	}{
		"a stale config is in sync": {hop: Hop{Configs: map[string]string{"worker": strings.Replace(workerConfig, "34", "33", 1)}}},
		"an image in a patch": {
			hop:   Hop{NodePatches: map[string][]string{"worker": {"machine: {kubelet: {image: a.example/kubelet:v1.35.0}}"}}},
			notes: []string{"worker-1, worker-2: a patch asks for a.example/kubelet:v1.35.0, but the version resources own that image"},
		},
		"a skipped node": {
			hop:     Hop{Patches: label("b")},
			arrange: func(s *session.Observation, _ *cluster.Node) { s.Policy.Rollout.Skip = []string{"worker-2"} },
			pending: []string{"cp-1, worker-1: differs in machine.nodeLabels.a"},
			notes:   []string{"worker-2: the config differs, but rollout.only or rollout.skip leaves it as it is"},
		},
		"someone's staged config": {
			arrange: func(_ *session.Observation, n *cluster.Node) {
				n.StagedConfig = []byte(workerConfig + "  env: {A: b}\n")
			},
			notes: []string{"worker-2: another config is staged for the next boot; it differs in machine.env.A"},
		},
		"a silent node that no input is for": {
			hop:     Hop{NodePatches: map[string][]string{"controlplane": label("b")}},
			arrange: func(_ *session.Observation, n *cluster.Node) { n.Unreachable = "timeout" },
			pending: []string{"cp-1: differs in machine.nodeLabels.a"},
		},
		"a silent node that the last run rebooted": {
			hop: Hop{NodePatches: map[string][]string{"worker-2": label("b")}},
			arrange: func(s *session.Observation, n *cluster.Node) {
				n.Unreachable, s.Last.Steps = "timeout", map[string]cluster.Step{n.Address: {}}
			},
			pending: []string{"worker-2: does not answer"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := threeNodes()
			if c.arrange != nil {
				c.arrange(s, &s.Cluster.Nodes[2])
			}
			status, err := c.hop.Status(t.Context(), s)
			require.NoError(t, err)
			assert.Equal(t, c.pending, status.Pending)
			assert.Equal(t, c.notes, status.Notes)
		})
	}
}

func TestASilentNodeIsNeverInSync(t *testing.T) {
	s := threeNodes()
	s.Cluster.Nodes[1].Unreachable = "timeout"
	_, err := Hop{Patches: label("b")}.Status(t.Context(), s)
	require.NotErrorIs(t, err, session.ErrUnreachable, "that would stop every other resource too")
	assert.ErrorContains(t, err, "worker-1 does not answer (timeout), so its machine config is unknown; bring it back, or leave it out with rollout.skip")
}

func TestBadInputs(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "my worker.yaml")
	require.NoError(t, os.WriteFile(broken, []byte("\uFEFFmachine:\r\n  type: worker\r\n  token: a: MARKER\r\n"), 0o600))
	empty := filepath.Join(t.TempDir(), "empty.yaml")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	const line = ": line 3: mapping values are not allowed in this context"

	for want, hop := range map[string]Hop{
		"configs[worker]: " + broken + line + "\nnodePatches[cp-1][1]: " + broken + line: {
			Configs: map[string]string{"worker": broken}, NodePatches: map[string][]string{"cp-1": {"", "@" + broken}},
		},
		"patches[0]: " + empty + " is empty; did the command that writes it fail?":  {Patches: []string{empty}},
		"patches[0]: there is no file " + broken + ".bak":                           {Patches: []string{broken + ".bak"}},
		"patches[0]: line 1: op add needs a `value`":                                {Patches: []string{`[{"op":"add","path":"/a","valu":"MARKER"}]`}},
		"configs[cp-1]: line 1: a machine config document must be a mapping":        {Configs: map[string]string{"cp-1": strings.Repeat("MARKER", 500)}},
		`configs: unknown node "worker1"; did you mean "worker-1"?`:                 {Configs: map[string]string{"worker1": workerConfig}},
		`nodePatches: unknown node "control-plane"; did you mean "controlplane"?`:   {NodePatches: map[string][]string{"control-plane": nil}},
		`nodePatches: "10.0.0.1" and "cp-1" are the same node; keep one of them`:    {NodePatches: map[string][]string{"cp-1": nil, "10.0.0.1": nil}},
		"the config for cp-1: patches[0]: line 1: the test of /machine/type failed": {Patches: []string{"- {op: test, path: /machine/type, value: worker}"}},
		"configs[cp-1]: it has no machine.type, so it is not a whole machine config; a part of one belongs in patches or nodePatches": {
			Configs: map[string]string{"cp-1": label("b")[0]},
		},
	} {
		status, err := hop.Status(t.Context(), threeNodes())
		assert.EqualError(t, errors.Join(err, status.UnknownNodes), want)
	}
}

func TestFiles(t *testing.T) {
	assert.Equal(t, []string{"a.yaml", "b.yaml", "c.yaml"}, Hop{
		Configs: map[string]string{"worker": "b.yaml", "cp-1": workerConfig}, Patches: []string{"@a.yaml"},
		NodePatches: map[string][]string{"worker": {"a.yaml", " c.yaml "}},
	}.Files())
}

func TestDigests(t *testing.T) {
	const password = "machine: {env: {PASSWORD: guessable}}"
	digests := func(s *session.Observation, patch string) [3]string {
		observed, err := Hop{NodePatches: map[string][]string{"worker": {patch}}}.observe(s)
		require.NoError(t, err)
		from, to, inputs := observed.digests(s.Last)
		return [3]string{from, to, inputs}
	}
	first := digests(threeNodes(), password)
	assert.NotEqual(t, first[1], digests(threeNodes(), "machine: {env: {PASSWORD: another}}")[1])

	t.Run("cannot be worked out without the CA's key", func(t *testing.T) {
		s := threeNodes()
		s.Cluster.Nodes[0].Config = []byte(strings.Replace(controlPlaneConfig, "the-ca-key", "a-guess", 1))
		for i, digest := range digests(s, password) {
			assert.NotEqual(t, first[i], digest)
		}
	})

	t.Run("the target holds while the hop is under way", func(t *testing.T) {
		s := threeNodes()
		s.Cluster.Nodes[1].Config = []byte(workerConfig + "  env: {PASSWORD: guessable}\n")
		assert.Equal(t, first[1], digests(s, password)[1])

		s.Cluster.Nodes[2].Unreachable = "rebooting"
		s.Last = cluster.Record{Phase: cluster.PhaseRunning, From: first[0], To: first[1], Digest: first[2], Steps: map[string]cluster.Step{"10.0.1.2": {}}}
		assert.Equal(t, first, digests(s, password))
	})
}
