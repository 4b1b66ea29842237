package confighop_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestAConfigThatCutsANodeOffUndoesItself(t *testing.T) {
	queue.Jump(t)
	t.Parallel()
	for name, cut := range map[string][]string{
		"a firewall that spares the open connections": {
			header + "NetworkDefaultActionConfig\ningress: block",
			header + "NetworkRuleConfig\nname: api\nportSelector: {ports: [50000], protocol: tcp}\ningress: [{subnet: 192.0.2.0/24}]",
		},
		"a firewall beside a change that needs a reboot": {
			header + "NetworkDefaultActionConfig\ningress: block",
			header + "NetworkRuleConfig\nname: api\nportSelector: {ports: [50000], protocol: tcp}\ningress: [{subnet: 192.0.2.0/24}]",
			"machine: {env: {MODE: on}}",
		},
		"a route that cuts even the answer": {header + "BlackholeRouteConfig\nname: 127.0.0.1/32"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := labtest.Start(t, "{talos: v1.13.11, kubernetes: v1.36.2, workers: 2}")
			s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}
			before := map[string]string{"worker-1": s.config("worker-1"), "worker-2": s.config("worker-2")}
			request, log := runnertest.Request(t, patch("worker", cut...))
			_, err := s.session.Apply(t.Context(), request)
			first := canary(t, log)
			require.ErrorContains(t, err, first+" did not answer with its new config: it takes no new connection")
			assert.ErrorContains(t, err, "Talos took it back, and it is healthy again with the previous config\nNo node has the change.")
			assert.Equal(t, []string{first}, s.Journal.Nodes(journal.Try))
			assert.Empty(t, s.Journal.Entries(journal.ApplyConfig, journal.Reboot))
			assert.False(t, s.cordoned(t, first))
			assert.True(t, before[first] == s.config(first) && before[first] == string(s.Node(first).State().StoredConfig))
		})
	}
}

func TestANodeBehindAnEndpointIsCalledUnproved(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.13.11, kubernetes: v1.36.2, workers: 1}")
	s := site{l, runnertest.Connect(t, runnertest.Settings(t, l))}
	require.NoError(t, s.Node("worker-1").PatchConfig(header+"NetworkDefaultActionConfig\ningress: block",
		header+"NetworkRuleConfig\nname: api\nportSelector: {ports: [50000], protocol: tcp}\ningress: [{subnet: 127.0.0.11/32}]"))
	request, log := runnertest.Request(t, patch("worker-1", header+"BlackholeRouteConfig\nname: 192.0.2.0/24"))
	_, err := s.session.Apply(t.Context(), request)
	require.NoError(t, err)
	assert.Contains(t, log.String(), "hop has not verified that worker-1 takes new connections")
	assert.Contains(t, string(s.Node("worker-1").State().StoredConfig), "192.0.2.0/24")

	request, log = runnertest.Request(t, patch("worker-1", header+"NetworkRuleConfig\nname: api\ningress: [{subnet: 192.0.2.0/24}]"))
	_, err = s.session.Apply(t.Context(), request)
	require.ErrorContains(t, err, "[config-hazard]")
	assert.Contains(t, log.String(), "firewall: The firewall's rules for the Talos API would change on worker-1.")
}
