package taloshop_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const (
	withFuse     = "{customization: {systemExtensions: {officialExtensions: [siderolabs/fuse3, siderolabs/iscsi-tools]}}}"
	withoutISCSI = "{customization: {systemExtensions: {officialExtensions: [siderolabs/fuse3]}}}"
)

func TestEachNodeGetsItsOwnImage(t *testing.T) {
	b := start(t, `
talos: v1.12.6
kubernetes: v1.35.2
workers: 3
dualStack: true
unpinnedImages: true
maxUnavailable: 2
schematics: ["`+withFuse+`"]
defaults: {extensions: [iscsi-tools]}
nodes:
  worker-1: {platform: hcloud, installImage: "ghcr.io/siderolabs/installer:v1.9.0"}
  worker-2: {secureBoot: true}
  worker-3: {installImage: "mirror.example/factory/metal-installer/376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba:v1.11.0"}`)
	require.NoError(t, b.Plane.Apply(t.Context(), []byte("{apiVersion: v1, kind: Node, metadata: {name: windows-1}}")))
	id, kubernetes := b.Node("cp-1").State().Schematic, b.Node("cp-1").State().Kubernetes
	twoAtOnce := func(r *runner.Request) { r.Policy.Rollout.MaxUnavailable = 2 }
	hop := to("v1.13.11")

	t.Run("a wrong variant is refused, and a lost extension blocks", func(t *testing.T) {
		wrong := hop
		wrong.InstallerRepository, wrong.Schematic = "factory.talos.dev/metal-installer", withoutISCSI
		said, err := b.preview(t, wrong)
		require.ErrorContains(t, err, "[extension-loss] [installer-mismatch]")
		require.Contains(t, said, "(gains fuse3; loses iscsi-tools)")
		require.Contains(t, said, "[installer-mismatch] worker-1: It runs on hcloud")
		require.Contains(t, said, "[installer-mismatch] worker-2: It boots with Secure Boot")
	})

	t.Run("a schematic given by ID is looked up at its factory", func(t *testing.T) {
		wanted, err := installer.ParseSchematic(withoutISCSI)
		require.NoError(t, err)
		factory := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/schematics/"+wanted.ID {
				http.NotFound(w, r)
				return
			}
			_, _ = w.Write([]byte(withoutISCSI))
		}))
		defer factory.Close()
		byID := hop
		byID.InstallerRepository, byID.Schematic = strings.TrimPrefix(factory.URL, "http://"), wanted.ID
		said, _ := b.preview(t, byID)
		require.Contains(t, said, "block   [extension-loss] cp-1: It runs iscsi-tools, which")

		byID.Schematic = strings.Repeat("a", 64)
		said, _ = b.preview(t, byID)
		require.Contains(t, said, "404 Not Found")
		require.Contains(t, said, "block   [extension-loss] cp-1: It runs iscsi-tools, and hop cannot tell")
	})

	t.Run("the hop changes only the version", func(t *testing.T) {
		b.Node("worker-3").SetFaults(scenario.RenamedAfterBoot)
		said, err := b.up(t, hop, twoAtOnce)
		require.NoError(t, err)
		require.Contains(t, said, "windows-1 (not Talos)")
		require.Contains(t, said, "worker-3-renamed is back on Talos v1.13.11")
		for node, repository := range map[string]string{
			"cp-1":     "factory.talos.dev/metal-installer/",
			"worker-1": "factory.talos.dev/hcloud-installer/",
			"worker-2": "factory.talos.dev/metal-installer-secureboot/",
			"worker-3": "mirror.example/factory/metal-installer/",
		} {
			state := b.Node(node).State()
			require.Equal(t, repository+id+":v1.13.11", state.Image, node)
			require.Equal(t, state.Image, state.InstallImage, node)
			require.Equal(t, kubernetes["kubelet"], state.Kubernetes["kubelet"], node)
		}
		require.Equal(t, kubernetes, b.Node("cp-1").State().Kubernetes, "an OS hop never moves Kubernetes")
		for _, entry := range b.Journal.Entries()[:4] {
			require.Equal(t, journal.Pull, entry.Event, "every node pulls before the first change")
		}
		require.Len(t, b.Journal.Entries(journal.Reboot), 4)
		b.tidy(t)
	})

	t.Run("a schematic that differs waits, and one that was edited is a hop", func(t *testing.T) {
		hop.Overrides = map[string]taloshop.Override{"worker-2": {Schematic: withFuse}}
		said, err := b.up(t, hop)
		require.NoError(t, err)
		require.Contains(t, said, "The declared schematic is not the one running on worker-2")
		require.Empty(t, b.Journal.Entries())

		hop.SchematicChanged = true
		b.Node("worker-2").SetFaults(scenario.BootFallback)
		_, err = b.up(t, hop)
		require.ErrorContains(t, err, "fell back", "the right version with the old schematic does not count")

		b.Node("worker-2").SetFaults()
		said, err = b.up(t, hop)
		require.NoError(t, err)
		require.Contains(t, said, "(gains fuse3)")
		require.Equal(t, []string{"worker-2"}, b.Journal.Nodes(journal.Reboot))
		require.ElementsMatch(t, []string{"siderolabs/fuse3", "siderolabs/iscsi-tools"}, b.Node("worker-2").State().Extensions)
	})

	t.Run("a node that could still fall back does not count", func(t *testing.T) {
		b.Node("worker-1").SetFaults(scenario.MarkerStays)
		stop := func(r *runner.Request) { r.Policy.Rollout.OnFailure = policy.Stop }
		_, err := b.up(t, to("v1.14.2"), only("worker-1"), nodeTimeout(10*time.Second), stop)
		require.ErrorContains(t, err, "it has not cleared its upgrade marker")
	})
}
