package policy

import (
	"fmt"
	"strings"
)

// String names the window, or says that there is none, and then each setting that is not the default.
func (r Rollout) String() string {
	parts, usual := []string{"no window"}, Default().Rollout
	if r.Window != nil {
		parts[0] = "window " + r.Window.String()
	}
	for _, setting := range []struct {
		key          string
		value, usual any
	}{
		{"order", r.Order, usual.Order}, {"maxUnavailable", r.MaxUnavailable, usual.MaxUnavailable},
		{"only", r.Only, usual.Only}, {"skip", r.Skip, usual.Skip},
		{"drain", r.Drain, usual.Drain}, {"deleteBehind", r.DeleteBehind, usual.DeleteBehind}, {"drainKubelets", r.DrainKubelets, usual.DrainKubelets},
		{"rebalance", r.Rebalance, usual.Rebalance},
		{"reboot", r.Reboot, usual.Reboot}, {"onFailure", r.OnFailure, usual.OnFailure}, {"retry", r.Retry, usual.Retry},
		{"confirmRollback", r.ConfirmRollback, usual.ConfirmRollback},
		{"soak", r.Soak, usual.Soak}, {"pauseAfter", r.PauseAfter, usual.PauseAfter}, {"silence", r.Silence != nil, false},
		{"timeouts.pull", r.Timeouts.Pull, usual.Timeouts.Pull}, {"timeouts.drain", r.Timeouts.Drain, usual.Timeouts.Drain},
		{"timeouts.node", r.Timeouts.Node, usual.Timeouts.Node}, {"timeouts.gate", r.Timeouts.Gate, usual.Timeouts.Gate},
	} {
		if value := fmt.Sprint(setting.value); value != fmt.Sprint(setting.usual) {
			parts = append(parts, setting.key+" "+value)
		}
	}
	return strings.Join(parts, ", ")
}
