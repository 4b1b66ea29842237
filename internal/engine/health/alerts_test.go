package health

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/client/alertmanager"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/outside"
)

func TestAlerts(t *testing.T) {
	earlier := time.Now().Add(-time.Minute)
	server := outside.StartAlertmanager(t)
	check := &policy.Alerts{URL: server.URL + "/", Matchers: []string{`severity=~"warning|critical"`, "team != web"}}
	require.NoError(t, check.Validate())
	gates := Gates{Began: time.Now()}
	judge := func() error { return gates.checkAlerts(t.Context(), check) }

	require.ErrorContains(t, Gates{Began: earlier}.checkAlerts(t.Context(), check), "a restart has emptied Alertmanager")
	server.Fire(t, `"alertname": "Old", "severity": "critical"`, earlier)
	server.Fire(t, `"alertname": "Mild", "severity": "info"`, time.Now())
	server.Fire(t, `"alertname": "Theirs", "severity": "critical", "team": "web"`, time.Now())
	require.NoError(t, judge())

	server.Fire(t, `"alertname": "DiskSlow", "severity": "warning", "node": "cp-1"`, time.Now())
	ours := &alertmanager.Silence{Comment: "a hop", Matchers: []policy.Matcher{{Name: "node", Value: "cp-1", IsEqual: true}}}
	require.NoError(t, alertmanager.Client{Alerts: *check}.Hold(t.Context(), ours, time.Minute))
	require.Contains(t, server.Call(t, "alerts", ""), ours.ID)
	require.EqualError(t, judge(), "firing since the hop began: DiskSlow on cp-1")

	server.Call(t, "silences", fmt.Sprintf(`{"matchers": [{"name": "alertname", "value": "DiskSlow", "isRegex": false}], "startsAt": %q, "endsAt": %q, "createdBy": "oncall", "comment": "known"}`,
		earlier.Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339)))
	require.NoError(t, judge())

	server.Stop()
	require.ErrorContains(t, judge(), "there is no answer from Alertmanager")
}

func TestAnOldAlertStaysOldWhenPrometheusRestarts(t *testing.T) {
	const watchdog = `"alertname": "Watchdog"`
	before, after := outside.StartAlertmanager(t), outside.StartAlertmanager(t)
	before.Fire(t, watchdog, time.Now().Add(-time.Hour))
	gates := Gates{Began: time.Now(), Policy: policy.Policy{Checks: []policy.Check{{Alerts: &policy.Alerts{URL: before.URL}}}}}
	old := gates.FiringAlerts(t.Context())

	// Alertmanager rounds a start time down to the millisecond.
	later := gates.Began.Add(time.Millisecond)
	after.Fire(t, watchdog, later)
	require.ErrorContains(t, gates.checkAlerts(t.Context(), &policy.Alerts{URL: after.URL}), "Watchdog")
	gates.OldAlerts = old
	require.NoError(t, gates.checkAlerts(t.Context(), &policy.Alerts{URL: after.URL}))
	after.Fire(t, `"alertname": "DiskSlow"`, later)
	require.EqualError(t, gates.checkAlerts(t.Context(), &policy.Alerts{URL: after.URL}), "firing since the hop began: DiskSlow")
}
