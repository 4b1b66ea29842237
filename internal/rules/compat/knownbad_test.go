package compat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestConditionsStopOnlyTheClustersThatTheyAffect(t *testing.T) {
	const (
		plain    = "machine: {type: controlplane}\ncluster: {scheduler: {config: {kind: KubeSchedulerConfiguration}}}"
		plugins  = "cluster: {scheduler: {config: {profiles: [{schedulerName: a}, {plugins: {score: {disabled: [{name: ImageLocality}]}}}]}}}"
		integers = "cluster: {scheduler: {config: {profiles: [{pluginConfig: [{args: {defaultConstraints: [{maxSkew: 1}]}}]}]}}}"
	)
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	for name, c := range map[string]struct{ component, from, to, kubernetes, config, extension, want string }{
		"profiles on Kubernetes 1.35":  {"talos", "1.13.0", "1.13.2", "1.35.4", plugins, "", "block known-bad"},
		"profiles on Kubernetes 1.36":  {"talos", "1.13.0", "1.13.2", "1.36.3", plugins, "", ""},
		"no profiles":                  {"talos", "1.13.0", "1.13.2", "1.35.4", plain, "", ""},
		"a whole number":               {"talos", "1.13.0", "1.13.3", "1.36.3", integers, "", "block known-bad"},
		"no whole number":              {"talos", "1.13.0", "1.13.3", "1.36.3", plugins, "", ""},
		"iscsi-tools":                  {"talos", "1.13.7", "1.13.8", "1.36.3", plain, "iscsi-tools", "block known-bad"},
		"another extension":            {"talos", "1.13.7", "1.13.8", "1.36.3", plain, "fuse3", ""},
		"machines that were not read":  {"talos", "1.13.7", "1.13.8", "1.36.3", "", "", "warn known-bad"},
		"it runs already":              {"talos", "1.13.8", "1.13.8", "1.36.3", plain, "iscsi-tools", "warn known-bad"},
		"it is left":                   {"talos", "1.13.8", "1.13.9", "1.36.3", plain, "iscsi-tools", ""},
		"multipath-tools":              {"talos", "1.13.14", "1.14.9", "1.36.3", plain, "multipath-tools", "block release-note multipath"},
		"NVIDIA under its older name":  {"talos", "1.14.9", "1.15.0", "1.36.3", plain, "nonfree-kmod-nvidia", "block release-note nvidia-lts"},
		"IPVS":                         {"talos", "1.14.9", "1.15.0", "1.36.3", "cluster: {proxy: {mode: ipvs}}", "", "block release-note ipvs"},
		"IPVS in a document":           {"talos", "1.14.9", "1.15.0", "1.36.3", plain + "\n---\n{kind: KubeProxyConfig, mode: ipvs}", "", "block release-note ipvs"},
		"nftables":                     {"talos", "1.14.9", "1.15.0", "1.36.3", "cluster: {proxy: {mode: nftables}}", "", ""},
		"the kubelet's leak, no Talos": {"kubernetes", "1.35.12", "1.36.2", "1.35.12", "", "", "block known-bad"},
		"the leak is left":             {"kubernetes", "1.36.2", "1.36.3", "1.36.2", "", "", ""},
		"Longhorn's leak":              {"longhorn", "1.10.2", "1.11.0", "1.33.4", "", "", "block known-bad"},
	} {
		t.Run(name, func(t *testing.T) {
			hop := compat.Hop{Component: cluster.Component(c.component), Target: version.MustParse(c.to)}
			hop.State = compat.State{cluster.Kubernetes: version.MustParse(c.kubernetes), hop.Component: version.MustParse(c.from)}
			machine := cluster.Machine{Config: []byte(c.config), Talos: cluster.TalosMachine{Extensions: []cluster.Extension{{Name: c.extension}}}}
			hop.Nodes = []cluster.Node{{Name: "down"}, {Name: "cp-1", Machine: machine}}
			var got []string
			for _, finding := range compat.Evaluate(cat, hop) {
				if finding.Level != guard.Warn || finding.Guard == guard.KnownBad {
					got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", finding.Level, finding.Guard, finding.Subject)))
				}
			}
			assert.Equal(t, c.want, strings.Join(got, ", "))
		})
	}
}

func TestABegunKubernetesHopToABadReleaseCanBeFinished(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	bad := version.MustParse("1.36.2")
	findings := compat.Evaluate(cat, compat.Hop{
		Component: cluster.Kubernetes, Target: bad, Running: map[string]version.Version{"cp-1": bad, "worker-1": version.MustParse("1.35.12")},
	})
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].String(), "[known-bad]")
	assert.Equal(t, guard.Warn, findings[0].Level)
}

func TestAnAdvisedEtcdPatchOnlyWarns(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	for runs, advised := range map[string]bool{"3.5.26": true, "3.5.32": false} {
		etcd := cluster.Etcd{Members: []cluster.Member{{Version: version.MustParse(runs)}}}
		findings := compat.EtcdMove(cat, etcd, version.MustParse("1.10.9"), version.MustParse("3.6.5"))
		require.Len(t, findings, 1)
		assert.Equal(t, guard.Warn, findings[0].Level)
		assert.Equal(t, advised, strings.Contains(findings[0].Next, "advises 3.5.32"), runs)
	}
}
