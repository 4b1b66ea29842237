package charthop_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/owners"
	"github.com/hop-cluster/hop/tests/runnertest"
)

const system = "kube-system"

// rig is a lab on the lab's own charts, and a session with it.
type rig struct {
	*lab.Lab
	session *runner.Runner
	backups string
	owners  *owners.Owners
}

// start takes the rest of a scenario. Every Cilium minor from 1.18 to 1.20 is tested with this Kubernetes.
func start(t *testing.T, scenario string) *rig {
	t.Helper()
	t.Parallel()
	l := labtest.Start(t, "{talos: v1.12.6, kubernetes: v1.33.4, ownCharts: true, "+scenario+"}")
	settings := runnertest.Settings(t, l)
	return &rig{l, runnertest.Connect(t, settings), settings.BackupDir, nil}
}

func parse(t *testing.T, text string) (values map[string]any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &values))
	return values
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// cilium is a hop that keeps the release's values, or that has the given ones beside those that Talos needs.
func (r *rig) cilium(t *testing.T, target, values string) charthop.Hop {
	t.Helper()
	require.NoError(t, charts.Cilium(r.Charts, target))
	hop := charthop.Hop{Repository: r.Charts, Target: version.MustParse(target)}
	if values != "" {
		hop.Values = chartutil.MergeTables(parse(t, values), charts.TalosValues())
	}
	return hop
}

// result is all that a preview or an update said.
type result struct {
	t       *testing.T
	outcome runner.Outcome
	text    string
	err     error
}

type call func(context.Context, runner.Request) (runner.Outcome, error)

func do(ctx context.Context, t *testing.T, call call, hop charthop.Hop, changes ...func(*policy.Policy)) result {
	t.Helper()
	request, log := runnertest.Request(t, hop)
	for _, change := range changes {
		change(&request.Policy)
	}
	outcome, err := call(ctx, request)
	if err != nil {
		log.Info("error: " + err.Error())
	}
	return result{t, outcome, log.String(), err}
}

func (r *rig) preview(t *testing.T, hop charthop.Hop, changes ...func(*policy.Policy)) result {
	t.Helper()
	return do(t.Context(), t, r.session.Preview, hop, changes...)
}

func (r *rig) apply(t *testing.T, hop charthop.Hop, changes ...func(*policy.Policy)) result {
	t.Helper()
	return do(t.Context(), t, r.session.Apply, hop, changes...)
}

func (r *rig) pending(t *testing.T, hop charthop.Hop) []string {
	t.Helper()
	return do(t.Context(), t, r.session.Status, hop).passes().outcome.Pending
}

func (r result) passes(texts ...string) result {
	r.t.Helper()
	require.NoError(r.t, r.err)
	return r.says(texts)
}

func (r result) fails(texts ...string) result {
	r.t.Helper()
	require.Error(r.t, r.err)
	return r.says(texts)
}

func (r result) says(texts []string) result {
	r.t.Helper()
	for _, text := range texts {
		assert.Contains(r.t, r.text, text)
	}
	return r
}

func (r result) omits(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		assert.NotContains(r.t, r.text, text)
	}
}

func (r *rig) helm(t *testing.T, namespace string) *action.Configuration {
	t.Helper()
	helm, err := charts.Helm(r.Plane.Admin(), namespace)
	require.NoError(t, err)
	return helm
}

func (r *rig) last(t *testing.T, namespace, name string) *release.Release {
	t.Helper()
	last, err := r.helm(t, namespace).Releases.Last(name)
	require.NoError(t, err)
	return last
}

// history is a release's newest revisions, each as its chart version and status.
func (r *rig) history(t *testing.T, namespace, name string, newest int) (all []string) {
	t.Helper()
	revisions, _ := r.helm(t, namespace).Releases.History(name)
	releaseutil.SortByRevision(revisions)
	for _, revision := range revisions[max(len(revisions)-newest, 0):] {
		all = append(all, fmt.Sprint(revision.Chart.Metadata.Version, " ", revision.Info.Status))
	}
	return all
}

// pods maps the names of the pods in kube-system that match a selector to their first image.
func (r *rig) pods(t *testing.T, selector string) map[string]string {
	t.Helper()
	list, err := r.Kube().CoreV1().Pods(system).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	images := map[string]string{}
	for _, pod := range list.Items {
		if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
			images[pod.Name] = pod.Spec.Containers[0].Image
		}
	}
	return images
}

// patch edits an object by hand. path follows /api or /apis.
func (r *rig) patch(t *testing.T, path, patch string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(t, err)
	require.NoError(t, r.Kube().Discovery().RESTClient().Patch(types.StrategicMergePatchType).AbsPath(path).Body(body).Do(t.Context()).Error())
}

func (r *rig) remove(t *testing.T, path string) {
	t.Helper()
	require.NoError(t, r.Kube().Discovery().RESTClient().Delete().AbsPath(path).Do(context.WithoutCancel(t.Context())).Error())
}

// define adds a namespaced kind that takes any fields, in the given versions.
func (r *rig) define(t *testing.T, group, kind, plural string, versions ...string) {
	t.Helper()
	manifest := fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.%s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %s, plural: %[1]s}
  versions:`, plural, group, kind)
	for i, name := range versions {
		manifest += fmt.Sprintf(`
    - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, name, i == 0)
	}
	r.create(t, manifest)
}

func (r *rig) create(t *testing.T, manifest string) {
	t.Helper()
	require.NoError(t, r.Plane.Apply(t.Context(), []byte(manifest)))
}
