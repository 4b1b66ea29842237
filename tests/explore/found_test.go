package explore_test

import (
	"testing"
	"testing/synctest"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

func TestAPauseHoldsTheWayBackFromAChartThatWasNeverWritten(t *testing.T) {
	s := scenario{
		shape:   fake.Shape{ControlPlanes: 1, Talos: version.MustParse("1.12.11"), Kubernetes: version.MustParse("1.34.9"), Chart: version.MustParse("1.0.0"), MaxUnavailable: 1},
		actions: []action{{Verb: upgrade, Component: fake.Chart, Mishap: kill, AtEvent: 4}, {Verb: goBack, Component: fake.Chart, Mishap: pause}},
	}
	s.mustHold(t)
}

func TestAnOlderTargetDoesNotUndoAnInstallThatHasNotBooted(t *testing.T) {
	s := scenario{
		shape: fake.Shape{ControlPlanes: 3, Talos: version.MustParse("1.13.5"), Kubernetes: version.MustParse("1.34.9"), Chart: version.MustParse("1.0.0"), MaxUnavailable: 1},
		actions: []action{
			{Verb: upgrade, Component: cluster.Talos, Mishap: kill, AtEvent: 3},
			{Stack: 1, Verb: upgrade, Component: cluster.Talos, Mishap: kill, AtEvent: 3},
			// This hop is killed between its first install and the reboot.
			{Stack: 1, Verb: upgrade, Component: cluster.Talos, Mishap: kill, AtEvent: 10},
			{Verb: update},
		},
	}
	s.mustHold(t)
}

func TestAFailedStepStaysFailedWhileItsNodeIsUnreachable(t *testing.T) {
	s := scenario{
		shape:    fake.Shape{ControlPlanes: 1, Workers: 1, Talos: version.MustParse("1.13.5"), Kubernetes: version.MustParse("1.34.12"), Chart: version.MustParse("1.0.0"), MaxUnavailable: 1},
		settings: settings{ManualRetry: true},
		actions: []action{
			{Fault: fake.InstallRefused, FaultOn: 1, Verb: upgrade, Component: cluster.Talos},
			// This run has no step for the worker, and only runs the afterNode hook that it owes.
			{Heal: true, Fault: fake.PoweredOff, FaultOn: 1, Verb: waive},
			{Heal: true, Verb: update},
		},
	}
	s.mustHold(t)
}

func TestAStaleStackDoesNotLowerTheTargetThatAnOwnerHasYetToApply(t *testing.T) {
	s := scenario{
		shape: fake.Shape{ControlPlanes: 1, Talos: version.MustParse("1.12.11"), Kubernetes: version.MustParse("1.34.9"), Chart: version.MustParse("1.0.0"), Escorted: true, MaxUnavailable: 1},
		actions: []action{
			{Fault: fake.SlowOwner, Verb: upgrade, Component: fake.Chart, Mishap: kill, AtEvent: 3},
			{Verb: upgrade, Component: fake.Chart},
			{Stack: 1, Verb: upgrade, Component: fake.Chart},
		},
	}
	s.mustHold(t)
}

func TestTwoHopsThatHaveEachLeftANodeCanBothBeFinished(t *testing.T) {
	s := scenario{
		shape:       fake.Shape{ControlPlanes: 1, Workers: 1, Talos: version.MustParse("1.12.11"), Kubernetes: version.MustParse("1.34.9"), Chart: version.MustParse("1.0.0"), Kubeadm: true, MaxUnavailable: 1},
		maintenance: true, settings: settings{Skip: 2},
		actions: []action{
			{Verb: reconfigure, Component: cluster.OSPackages},
			{Publish: []string{"curl", "libc6"}, Verb: upgrade, Component: cluster.OSPackages, Mishap: ctrlC, AtEvent: 12},
			// The other stack skips the worker that the first has left, and its command fails on the control plane.
			{Stack: 1, Verb: reboot, Component: cluster.OSPackages, Nodes: 12, Around: fake.Exits},
		},
	}
	s.mustHold(t)
}

func (s scenario) mustHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if played := s.play(); played.model.broken != nil {
			t.Fatalf("%v\n\n%s", played.model.broken, played)
		}
	})
}
