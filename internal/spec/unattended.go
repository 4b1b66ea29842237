package spec

import (
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/window"
)

// Window is when a hop may take its steps.
type Window struct {
	Schedule string   `pulumi:"schedule"`
	Duration duration `pulumi:"duration"`
	TimeZone string   `pulumi:"timeZone,optional"`
}

// Annotate describes a window.
func (w *Window) Annotate(a infer.Annotator) {
	a.Describe(w, "When a hop may take its steps. Outside it an update stops, and a hop that would outlast it pauses between two steps.")
	a.Describe(&w.Schedule, "When it opens, as the five fields of cron: `0 2 * * SAT,SUN` is 02:00 on weekends.")
	a.Describe(&w.Duration, fmt.Sprintf("How long it stays open, such as `3h`. At most `%.0fh`.", window.Longest.Hours()))
	a.Describe(&w.TimeZone, "The schedule's zone, such as `Europe/Berlin`. Default: `UTC`.")
}

func (w *Window) parse() (*window.Window, error) {
	if w == nil {
		return nil, nil
	}
	return window.New(w.Schedule, w.Duration.or(0), w.TimeZone)
}

// PausePoint is where a hop waits for the next update.
type PausePoint string

// Values lists the points.
func (PausePoint) Values() []infer.EnumValue[PausePoint] {
	return []infer.EnumValue[PausePoint]{
		Choice(PausePoint(policy.AfterCanary), "After the first worker or, in a cluster without workers, the first node."),
		Choice(PausePoint(policy.AfterControlPlanes), "After the last control plane."),
	}
}

// Retry says who lets a failed step be tried again.
type Retry string

// Values lists the choices.
func (Retry) Values() []infer.EnumValue[Retry] {
	return []infer.EnumValue[Retry]{
		Choice(Retry(policy.RetryAuto), "The next update tries it again."),
		Choice(Retry(policy.RetryManual), "It is blocked as `retry` until a waiver says so."),
	}
}

// Alerts are some of an Alertmanager's alerts.
type Alerts struct {
	URL      string   `pulumi:"url,optional"`
	Service  string   `pulumi:"service,optional"`
	Matchers []string `pulumi:"matchers,optional"`
}

// Annotate describes them.
func (c *Alerts) Annotate(a infer.Annotator) {
	a.Describe(c, "Some of the alerts of one Alertmanager. Give its `url` or its `service`.")
	a.Describe(&c.URL, "Where your machine reaches Alertmanager. It may hold a user and a password.")
	a.Describe(&c.Service, "Its Service, to be reached through the API server, such as `monitoring/alertmanager-operated:9093`.")
	a.Describe(&c.Matchers, "Tests of labels that must all hold, such as `severity=critical`. Default: every alert.")
}

// Silence mutes the current node.
type Silence struct {
	Alerts

	NodeLabels []string `pulumi:"nodeLabels,optional"`
}

// Annotate describes a silence.
func (s *Silence) Annotate(a infer.Annotator) {
	a.Describe(s, "Short silences for the alerts of the current node, which hop renews during its step and then lifts.")
	a.Describe(&s.NodeLabels, "The labels in which an alert names its node, or that node's address. Default: `node` and `instance`.")
}

func (s *Silence) policy() *policy.Silence {
	if s == nil {
		return nil
	}
	silence := &policy.Silence{Alerts: policy.Alerts(s.Alerts), NodeLabels: s.NodeLabels}
	if len(s.NodeLabels) == 0 {
		silence.NodeLabels = []string{"node", "instance"}
	}
	return silence
}

func (r *Rollout) validateUnattended() (errs []error) {
	if r == nil {
		return nil
	}
	_, err := r.Window.parse()
	for _, err := range each(err) {
		errs = append(errs, fmt.Errorf("rollout.window.%w", err))
	}
	if silence := r.Silence.policy(); silence != nil {
		if err := silence.Validate(); err != nil {
			errs = append(errs, fmt.Errorf("rollout.silence: %w", err))
		}
		for i, label := range silence.NodeLabels {
			if matcher, _ := policy.ParseMatcher(label + "=x"); matcher.Name != label || label == "" {
				errs = append(errs, fmt.Errorf("rollout.silence.nodeLabels[%d]: %q is not the name of a label", i, label))
			}
		}
	}
	return errs
}
