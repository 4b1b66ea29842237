package stories_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/journal"
)

func TestHomelab(t *testing.T) { homelab(t, tell(t, "homelab")) }

func TestHomelabWithoutPulumi(t *testing.T) {
	s := tell(t, "homelab")
	s.Stack, s.noPulumi = s.NewProject(t).Stack, true
	s.Run(t, "sh", "-c", "command -v pulumi").Fails()
	homelab(t, s)
	assert.Equal(t, 8, strings.Count(s.Run(t, "hop", "history").Succeeds().Stdout, "completed"), "seven hops, and the drift")
}

func homelab(t *testing.T, s story) {
	review, refresh, unchanged := "pulumi preview --json | hop review", []string{"--refresh"}, "unchanged"
	if s.noPulumi {
		review, refresh, unchanged = "hop review", nil, "No changes."
	}
	config := s.configure(t, nil)
	inSync := func(t *testing.T) {
		assert.Equal(t, 7, strings.Count(s.Run(t, "hop", "drift").Succeeds().Stdout, "in sync"))
	}
	talosHop := func(t *testing.T, version string, previewed ...string) string {
		output := s.hop(t, "talosVersion", version, previewed...).Output
		s.rolled(t, version)
		for _, n := range s.Nodes() {
			assert.Equal(t, n.State().Image, n.State().InstallImage, "the installer tag follows the target")
			assert.NotRegexp(t, "grubUseUKICmdline|kind: Kube", string(n.State().Config), "the config keeps its contract")
		}
		return output
	}

	s.chapter(t, "adopting changes nothing", func(t *testing.T) {
		s.Up(t).Succeeds()
		assert.Empty(t, s.Journal.Entries())
		inSync(t)
	})

	s.chapter(t, "the preview names the budgets, and a config for 1.12", func(t *testing.T) {
		s.SetYAML(t, `{talosVersion: v1.12.12, rollout: null}`)
		s.stopped(t, "[drain-blocked]", "db/photos-primary", "db/wiki-primary", "deleteBehind")
		s.Set(t, "rollout", config["rollout"])

		s.SetYAML(t, `machineConfigPatches: ["machine: {install: {grubUseUKICmdline: true}}"]`)
		s.stopped(t, "[config-rejected]", "grubUseUKICmdline", "v1.11")
		s.Set(t, "machineConfigPatches", config["machineConfigPatches"])
	})

	s.chapter(t, "a pull request shows the hop", func(t *testing.T) {
		s.Run(t, "sh", "-c", review).Succeeds("## lab ", "### Talos v1.11.0", "v1.12.12", "[release-note]", "**To roll back:** Set v1.11.0 again",
			"[Release notes](https://github.com/siderolabs/talos/releases/tag/v1.12.12)")
	})

	s.chapter(t, "Talos 1.12", func(t *testing.T) {
		s.fragmentEtcd(t)
		s.awaitFreeSpace(t)
		talosHop(t, "v1.12.12", "defragment")

		beforeReboots := s.Journal.Entries(journal.Defrag, journal.Snapshot)
		require.Len(t, beforeReboots, 4)
		assert.Equal(t, journal.Snapshot, beforeReboots[0].Event)
		evictions := s.Journal.Entries(journal.Evict)
		kyverno := slices.IndexFunc(evictions, func(e journal.Entry) bool { return strings.HasPrefix(e.Pod, "kyverno/") })
		require.NotEqual(t, -1, kyverno)
		for _, earlier := range evictions[:kyverno] {
			assert.NotEqual(t, evictions[kyverno].Node, earlier.Node, "%s left before the webhook's only pod", earlier.Pod)
		}
	})

	s.chapter(t, "Talos 1.13, and a pile-up that only real usage shows", func(t *testing.T) {
		// Kyverno has one replica, which hop never moves for the sake of an even load.
		s.Workloads.SetPodUsage("kyverno", "kyverno-admission-controller", "7500m", "28Gi")
		defer s.Workloads.SetPodUsage("kyverno", "kyverno-admission-controller", "10m", "32Mi")
		assert.Regexp(t, `The load is uneven: worker-\d has \d+ pods?, using 9\d% of its CPU(?s:.*)Pods have piled up on worker-`, talosHop(t, "v1.13.14"))
	})

	s.chapter(t, "Talos 1.14", func(t *testing.T) {
		assert.NotContains(t, talosHop(t, "v1.14.9", "[etcd-one-way]"), "The load is uneven")
	})

	s.chapter(t, "drift is found and fixed", func(t *testing.T) {
		require.NoError(t, s.Node("worker-4").PatchConfig("machine: {sysctls: {fs.inotify.max_user_instances: '128'}}"))
		assert.Equal(t, 2, s.Run(t, "hop", "drift").Fails("worker-4", "max_user_instances").Status)
		s.Up(t, refresh...).Succeeds()
		assert.Equal(t, []string{"worker-4"}, s.Journal.Nodes(journal.ApplyConfig))
	})

	for _, version := range []string{"v1.34.13", "v1.35.12", "v1.36.8", "v1.37.4"} {
		s.chapter(t, "Kubernetes "+version, func(t *testing.T) {
			s.hop(t, "kubeVersion", version, "kube-system/coredns", "Flux")
			assert.Empty(t, s.Journal.Entries(journal.Reboot, journal.Cordon))
			corefile, err := s.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "coredns", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Contains(t, corefile.Data["Corefile"], "policy sequential")
		})
	}

	s.chapter(t, "the load is even", s.evenlyLoaded)
	s.chapter(t, "in sync, seven times", func(t *testing.T) {
		inSync(t)
		assert.NotContains(t, s.Preview(t).Succeeds(unchanged).Output, "update)")
	})
}
