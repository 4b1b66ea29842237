package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestATrialIsRefusedWhereItCouldNotBeTakenBack(t *testing.T) {
	line := func(minor int) version.Line { return version.Line{Major: 1, Minor: minor} }
	with := func(alphaGates []string, args ...string) guard.TrialHop {
		return guard.TrialHop{From: line(33), AlphaGates: alphaGates, CommandLines: []guard.CommandLine{{Process: cluster.APIServer, Spec: cluster.Spec{Args: args}}}}
	}
	known := []string{"Early"}
	for _, test := range []struct {
		hop  guard.TrialHop
		want string
	}{
		{guard.TrialHop{From: line(31)}, ""},
		{guard.TrialHop{From: line(30)}, "emulates no minor before 1.31"},
		{guard.TrialHop{From: line(33), Final: []string{"kube-apiserver on cp-1"}}, "too late for a trial"},
		{with(known, "--feature-gates=Settled=true,Early=false", "--runtime-config=a/v1beta1=true,a/v1alpha1=false"), ""},
		{with(known, "--feature-gates=Settled=true, kube:Early=true"), "kube-apiserver feature gate Early"},
		{with(known, "--feature_gates=AllAlpha=true"), "feature gate AllAlpha"},
		{with(known, "--runtime-config=a/v1alpha1"), "runtime config a/v1alpha1"},
		{with(nil, "--feature-gates=Settled=true"), "feature gate Settled"},
	} {
		findings := guard.TrialPossible(test.hop)
		if test.want == "" {
			assert.Empty(t, findings)
		} else if assert.Len(t, findings, 1, test.want) {
			assert.Equal(t, guard.Refuse, findings[0].Level)
			assert.Contains(t, findings[0].String(), test.want)
		}
	}
}
