package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/alertmanager"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// refill is twice the time after which Prometheus sends its alerts again.
const refill = 2 * time.Minute

// checkAlerts judges the hop, and so passes over what fired before it.
func (g Gates) checkAlerts(ctx context.Context, check *policy.Alerts) error {
	client := alertmanager.Client{Alerts: *check, Kube: g.Kube}
	firing, err := client.Firing(ctx)
	if err != nil || g.Began.IsZero() {
		return err
	}
	var names []string
	for _, alert := range firing {
		if !alert.StartsAt.Before(g.Began) && !slices.Contains(g.OldAlerts, alert.Fingerprint) {
			where := cmp.Or(alert.Labels["node"], alert.Labels["instance"], alert.Labels["namespace"])
			names = append(names, strings.TrimSuffix(alert.Labels["alertname"]+" on "+where, " on "))
		}
	}
	if slices.Sort(names); len(names) > 0 {
		names = slices.Compact(names)
		return failsFor{fmt.Errorf("firing since the hop began: %s", spelling.Some(names, 5, ", ")), names}
	}
	started, err := client.Started(ctx)
	if err == nil && started.After(g.Began) && time.Since(started) < refill {
		return errors.New("a restart has emptied Alertmanager, and Prometheus may not have sent its alerts again yet")
	}
	return err
}

// FiringAlerts gives the fingerprints of the alerts that the checks see now. A start time cannot tell an old alert from a
// new one for long: Prometheus gives each alert a new one when it restarts, and Alertmanager keeps the old only in memory.
func (g Gates) FiringAlerts(ctx context.Context) (fingerprints []string) {
	for _, check := range g.Policy.Checks {
		if check.Alerts == nil {
			continue
		}
		// An Alertmanager that does not answer has failed its check already.
		firing, _ := alertmanager.Client{Alerts: *check.Alerts, Kube: g.Kube}.Firing(ctx)
		for _, alert := range firing {
			fingerprints = append(fingerprints, alert.Fingerprint)
		}
	}
	return fingerprints
}
