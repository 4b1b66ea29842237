package charthop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/owners"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

func TestEscort(t *testing.T) {
	r := start(t, "workers: 0")
	r.owners = owners.Start(t, r.Lab)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"Git does not follow", escortUntold}, {"an add-on that must not be reverted", escortOneWay}, {"a sync by hand", escortManualSync},
		{"a tool without marks", escortUnmarked}, {"a proposal that reinstalls", escortMoved},
		{"data that Flux would delete", escortLoss},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, r) })
	}
}

// fluxTakes sets the tag of an add-on's OCIRepository.
func fluxTakes(name, tag, spec string) string {
	return fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: %[1]s, namespace: default}, spec: {url: "oci://127.0.0.1:1/%[1]s", ref: {tag: %[2]s}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %[1]s, namespace: default}, spec: {chartRef: {kind: OCIRepository, name: %[1]s}, %[3]s}}`,
		name, tag, spec)
}

func (r *rig) escorted(t *testing.T, name, target string) charthop.Hop {
	hop := r.addon(t, name, target, "")
	hop.ByOwner = true
	return hop
}

// handOver has an owner install a chart, and waits until it says that it has.
func (r *rig) handOver(t *testing.T, hop charthop.Hop, manifest string) {
	r.create(t, manifest)
	require.Eventually(t, func() bool {
		all, _ := gitops.Declarations(t.Context(), r.session.Kube)
		return slices.ContainsFunc(all, func(d *gitops.Declaration) bool {
			return d.Chart == hop.Chart && d.Progress(hop.Target) == gitops.Progress{HasTarget: true}
		})
	}, time.Minute, 100*time.Millisecond)
	require.NoError(t, r.Settle(t.Context()))
}

// cued does each thing once the hop has said its text.
type cued struct {
	report.Log
	mu   sync.Mutex
	cues map[string]func()
}

func (c *cued) Status(text string) { c.Info(text) }

func (c *cued) Info(text string) {
	c.Log.Info(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	for cue, act := range c.cues {
		if strings.Contains(text, cue) {
			delete(c.cues, cue)
			act()
		}
	}
}

const readyForGit = "Ready for the change in Git"

func (r *rig) escort(t *testing.T, hop charthop.Hop, cues map[string]func(), changes ...func(*policy.Policy)) result {
	t.Helper()
	return do(t.Context(), t, func(ctx context.Context, request runner.Request) (runner.Outcome, error) {
		request.Log = &cued{Log: request.Log, cues: cues}
		return r.session.Apply(ctx, request)
	}, hop, changes...)
}

func (r *rig) merges(t *testing.T, manifest string) map[string]func() {
	return map[string]func(){readyForGit: func() { r.owners.Together(func() { r.create(t, manifest) }) }}
}

func escortUntold(t *testing.T, r *rig) {
	r.handOver(t, r.escorted(t, "dial", "1.1.0"), fluxTakes("dial", "1.1.0", ""))
	hop := r.escorted(t, "dial", "1.2.0")
	r.escort(t, hop, nil, func(p *policy.Policy) { p.Rollout.Timeouts.Gate = 3 * time.Second }).
		fails("Git has not set spec.ref of OCIRepository default/dial to 1.2.0", "To go back, set the version to 1.1.0",
			"is left as it is: the HelmRelease's upgrade.crds is Skip")
	r.escorted(t, "dial", "1.3.0")
	r.escort(t, hop, r.merges(t, fluxTakes("dial", "1.3.0", "suspend: true"))).fails("is now 1.3.0, and hop has judged only 1.2.0")
	r.escort(t, hop, r.merges(t, fluxTakes("dial", "1.2.0", "values: {settings: {depth: 9}}"))).passes("have changed too, and hop has not judged that")
	assert.Empty(t, r.pending(t, hop))

	require.NoError(t, r.session.Kube.Core.CoreV1().Secrets("default").Delete(t.Context(), "sh.helm.release.v1.dial.v1", metav1.DeleteOptions{}))
	assert.True(t, slices.ContainsFunc(r.Referee.Dismiss(), func(o referee.Objection) bool { return o.Rule == referee.Trespass }), "the referee would have seen a write")
}

func escortOneWay(t *testing.T, r *rig) {
	const rollsBack = "upgrade: {remediation: {retries: 3}}"
	r.handOver(t, r.escorted(t, "longhorn", "1.10.1"), fluxTakes("longhorn", "1.10.1", rollsBack))
	hop := r.failingLonghorn(t)
	hop.ByOwner = true
	r.escort(t, hop, r.merges(t, fluxTakes("longhorn", "1.11.1", ""))).fails(
		"warn    [downgrade] Flux HelmRelease default/longhorn: it rolls a failed upgrade back",
		"Flux HelmRelease default/longhorn has failed (UpgradeFailed)", "Do not revert it in Git. Longhorn cannot go back to 1.10.1").omits("To go back")
	r.preview(t, r.escorted(t, "longhorn", "1.10.1")).fails("refuse  [downgrade]")
	r.escort(t, r.escorted(t, "longhorn", "1.11.2"), r.merges(t, fluxTakes("longhorn", "1.11.2", ""))).passes()
}

func escortManualSync(t *testing.T, r *rig) {
	application := func(version string) string {
		return `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: knob, namespace: default},
  spec: {destination: {name: in-cluster, namespace: default}, source: {repoURL: "127.0.0.1:1", chart: knob, targetRevision: ` + version + `}}}`
	}
	syncNow := func() {
		assert.NoError(t, r.Kube().Discovery().RESTClient().Patch(types.MergePatchType).AbsPath("/apis/argoproj.io/v1alpha1/namespaces/default/applications/knob").
			Body([]byte(`{"operation": {"sync": {}}}`)).Do(t.Context()).Error())
	}
	first := r.escorted(t, "knob", "1.1.0")
	r.create(t, application("1.1.0"))
	syncNow()
	r.handOver(t, first, application("1.1.0"))
	cues := r.merges(t, application("1.2.0"))
	cues["waits for `argocd app sync knob`"] = syncNow
	r.escort(t, r.escorted(t, "knob", "1.2.0"), cues).passes("knob 1.1.0 -> 1.2.0", "has applied 1.2.0")
	assert.Empty(t, cues)
}

func escortUnmarked(t *testing.T, r *rig) {
	r.install(t, "lever", "1.1.0", "")
	hop := r.escorted(t, "lever", "1.2.0")
	r.escort(t, hop, map[string]func(){readyForGit: func() {
		chart, err := loader.Load(charts.Archive(r.Charts, "lever", "1.2.0"))
		require.NoError(t, err)
		upgrade := action.NewUpgrade(r.helm(t, "lever-system"))
		upgrade.Namespace, upgrade.DisableOpenAPIValidation = "lever-system", true
		_, err = upgrade.Run("lever", chart, nil)
		require.NoError(t, err)
	}}).passes("its owner has applied 1.2.0")
}

func escortMoved(t *testing.T, r *rig) {
	files := &gitops.Files{}
	require.NoError(t, files.ReadStream("pull request", strings.NewReader(fluxTakes("dial", "1.2.0", "targetNamespace: elsewhere"))))
	request, err := files.Request(t.Context(), r.session.Kube)
	require.NoError(t, err)
	require.Len(t, request.Proposals, 1)
	hop := charthop.Proposed(request.Proposals[0])
	hop.Repository = r.Charts
	r.preview(t, hop).fails("refuse  [reinstall] Flux HelmRelease default/dial: Flux would uninstall release default/dial", "warn    [values-dropped] settings.depth")
}

func escortLoss(t *testing.T, r *rig) {
	version := func(at, manifest string) charthop.Hop {
		hop := r.edited(t, "archive", at, withTemplate(manifest))
		hop.ByOwner = true
		return hop
	}
	// Flux waits until the claim is bound.
	r.create(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: some},
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 5Gi}, hostPath: {path: /some}, persistentVolumeReclaimPolicy: Delete}}`)
	r.handOver(t, version("1.2.0", claim("name: archive")), fluxTakes("archive", "1.2.0", ""))
	r.preview(t, version("1.3.0", "")).fails("[data-loss] PersistentVolumeClaim default/archive: Helm would delete it")

	keeping := version("1.3.0", claim("name: archive"))
	r.preview(t, keeping).passes()
	r.create(t, fluxTakes("archive", "1.2.0", "upgrade: {remediation: {retries: 1, strategy: uninstall}}"))
	r.preview(t, keeping).fails("[data-loss] PersistentVolumeClaim default/archive: If the upgrade fails, Flux uninstalls the release.")
}
