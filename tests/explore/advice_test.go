package explore_test

import (
	"errors"
	"regexp"
	"strings"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/tests/fake"
)

// mostRounds is more updates than any hop takes that pauses wherever it can.
const mostRounds = 30

// followAdvice plays an operator who repairs the cluster, and then does what `hop status` and the findings say. That
// must end with hop idle, and the cluster at the stack's versions.
func (p *play) followAdvice(stack *fake.Stack) {
	p.cluster.Heal()
	p.reboots = nil
	for range mostRounds {
		if p.model.broken != nil {
			return
		}
		if stack.Rollout.Window != nil {
			waitUntil(opening)
		}
		results := p.update(stack, action{})
		if i := len(results) - 1; i >= 0 && results[i].Err != nil {
			p.answer(stack, results[i])
		} else if other := p.afterSkip; other != nil {
			stack.Rollout.Skip, p.afterSkip = nil, nil
			p.goOn(stack, other[1], other[2])
		} else if p.reboots != nil {
			p.reboots = nil
		} else if now, err := stack.Start().Status(); err != nil {
			p.model.fail("advice", "hop status fails on a healthy cluster: %v", err)
		} else if now.State == status.Idle {
			if p.model.checkArrived(stack); p.maintenance {
				p.model.checkMaintained(stack)
			}
			return
		} else {
			p.followStatus(stack, now)
		}
	}
	p.model.fail("advice", "hop is not idle after %d updates", mostRounds)
}

// followStatus is for a stack whose update has succeeded while the status still asks for one.
func (p *play) followStatus(stack *fake.Stack, now *status.Status) {
	if hop := now.Hop; hop != nil && (strings.Contains(now.Next, hop.To) || strings.Contains(now.Next, "hop reboot")) {
		p.goOn(stack, hop.Component.Title(), hop.To)
	}
}

// goOn has the next update finish a hop.
func (p *play) goOn(stack *fake.Stack, title, to string) {
	p.reboots = nil
	for component := range releases {
		if component.Title() == title && component == cluster.OSPackages {
			p.setVersion(stack, component, fake.VersionOf(to))
		} else if component.Title() == title {
			p.setVersion(stack, component, version.MustParse(to))
		}
	}
	if title == cluster.Reboots.Title() {
		p.reboots = rebootNamed(to)
	}
}

var (
	adviceToSet    = regexp.MustCompile(`^Set (v?[\d.]+) or later`)
	otherHop       = regexp.MustCompile(`^The unfinished hop to (.+) (\S+) has left it`)
	adviceToCover  = regexp.MustCompile(`rollout\.only and rollout\.skip`)
	adviceToFinish = regexp.MustCompile(`set trial \(kubeTrial\) to false`)
)

// answer does what the error of an update says.
func (p *play) answer(stack *fake.Stack, failed fake.Result) {
	blocked, isBlocked := errors.AsType[*report.BlockedError](failed.Err)
	if !isBlocked {
		if p.model.lastEnding() != "paused" {
			p.model.fail("advice", "an update fails on a healthy cluster: %v", failed.Err)
		}
		return
	}
	rollout := &stack.Rollout
	for _, ruling := range blocked.Verdict.Stopping() {
		switch set := adviceToSet.FindStringSubmatch(ruling.Next); {
		case ruling.Level == guard.Block:
			continue
		case strings.Contains(ruling.Next, "Add "+ruling.Subject+" to rollout.skip, and finish this hop"):
			rollout.Skip, p.afterSkip = append(rollout.Skip, ruling.Subject), otherHop.FindStringSubmatch(ruling.Seen)
		case otherHop.MatchString(ruling.Seen):
			other := otherHop.FindStringSubmatch(ruling.Seen)
			p.goOn(stack, other[1], other[2])
		case set != nil:
			p.setVersion(stack, failed.Component, version.MustParse(set[1]))
		case adviceToFinish.MatchString(ruling.Next) && stack.Trial:
			stack.Trial = false
		case adviceToCover.MatchString(ruling.Next) && len(rollout.Only)+len(rollout.Skip) > 0:
			rollout.Only, rollout.Skip = nil, nil
		default:
			p.model.fail("advice", "a healthy cluster is refused, with advice that cannot be followed: %s", ruling.Finding)
		}
		return
	}
	if !blocked.Only(guard.OutsideWindow) && !p.pasteWaivers(stack, p.preview(stack), false) {
		p.model.fail("advice", "the update is blocked, and the preview prints no waiver: %v", failed.Err)
	}
}
