package stories_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

type fiveHops struct {
	story
	charts string
}

func TestFiveHops(t *testing.T) {
	s := fiveHops{story: tell(t, "five-hops"), charts: t.TempDir()}
	s.NeedTools(t, "kubectl")
	s.installReleases(t)
	site, err := s.Workloads.Site("apps", "site")
	require.NoError(t, err)
	s.configure(t, map[string]string{"CHARTS": s.charts, "SITE": site.URL})
	shards := s.shardPods(t)

	s.chapter(t, "adoption changes nothing", func(t *testing.T) {
		s.Up(t).Succeeds()
		assert.Empty(t, s.Journal.Entries())
	})
	s.chapter(t, "five minors at once are refused, with the route", func(t *testing.T) {
		s.Set(t, "kubeVersion", "v1.37.4")
		s.stopped(t, "[minor-skip]", "1.33.13", "1.11.2")
	})
	s.chapter(t, "1.33 waits for three add-ons", s.to133)
	s.chapter(t, "1.34 needs a bridge for Longhorn and an audit", s.to134)
	s.chapter(t, "1.35 drops a flag, and fresh pods lose their network", s.to135)
	s.chapter(t, "1.36 waits for two add-ons", s.to136)
	s.chapter(t, "1.37 is in no matrix", s.to137)

	s.Preview(t, "--expect-no-changes").Succeeds()
	assert.Equal(t, shards, s.shardPods(t), "no pod left its local volume")
	assert.Zero(t, site.Failures())
}

// minor makes one hop, and checks what holds for all five.
func (s fiveHops) minor(t *testing.T, version string, previewed ...string) {
	s.hop(t, "kubeVersion", version, append(previewed, "7 nodes, kubelets in place")...).Succeeds(
		"a copy of the snapshot", "restarted StatefulSet argocd/argocd-application-controller")
	s.reached(t, version)
}

func (s fiveHops) reached(t *testing.T, version string) {
	nodes, err := s.Kube().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, nodes.Items, 7)
	for _, node := range nodes.Items {
		assert.Equal(t, version, node.Status.NodeInfo.KubeletVersion, node.Name)
		for component, runs := range s.Node(node.Name).State().Kubernetes {
			assert.Equal(t, strings.TrimPrefix(version, "v"), strings.TrimPrefix(runs, "v"), "%s on %s", component, node.Name)
		}
	}
	// On Talos, etcd follows the OS. Without an install, the original's one-way step of etcd cannot come with a hop.
	assert.Empty(t, s.Journal.Entries(journal.Install, journal.Reboot, journal.Cordon, journal.Evict))
}

func (s fiveHops) to133(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.33.13")
	s.stopped(t, "[addon-window] argo-cd", "[addon-window] kyverno", "[addon-window] cloudnative-pg")
	s.raise(t, "statefulsets argocd argocd-application-controller", "quay.io/argoproj/argocd:v3.3.0")
	s.raise(t, "deployments kyverno kyverno-admission-controller", "reg.kyverno.io/kyverno/kyverno:v1.17.0")
	s.raise(t, "deployments cnpg-system cnpg-controller-manager", "ghcr.io/cloudnative-pg/cloudnative-pg:1.28.0")

	s.Set(t, "rollout", map[string]any{"drainKubelets": true})
	assert.Regexp(t, `(?s)\[outage\].*apps/shards`, s.Preview(t).Output, "the preview shows what a drain would do to the local volumes")
	s.Set(t, "rollout", nil)

	s.fragmentEtcd(t)
	s.awaitFreeSpace(t)
	s.minor(t, "v1.33.13", "defragment", "longhorn", "argo-cd", "cloudnative-pg", `check "fresh-pods"`)
	defragmented := s.Journal.Nodes(journal.Defrag)
	require.Len(t, defragmented, 3)
	member := s.Plane.Member(defragmented[2])
	status, err := member.Client().Status(t.Context(), member.Endpoint())
	require.NoError(t, err)
	assert.Equal(t, status.Leader, status.Header.MemberId, "the leader goes last")
}

func (s fiveHops) to134(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.34.13")
	s.stopped(t, "[addon-window] longhorn", "1.11.2",
		"[removed-api] admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy", "replica-limit (by kubectl apply)", "Helm release apps/app-16")
	s.storeRelease(t, "app-16", 2, "admissionregistration.k8s.io/v1")
	_, err := s.Kube().AdmissionregistrationV1().ValidatingAdmissionPolicies().Patch(t.Context(), "replica-limit", types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{\"apiVersion\":\"admissionregistration.k8s.io/v1\"}"}}}`),
		metav1.PatchOptions{})
	require.NoError(t, err)

	s.setLonghorn(t, "1.11.3")
	s.stopped(t, "refuse  [addon-window]")

	// One update: Longhorn goes first, and the preview judges Kubernetes against it.
	s.setLonghorn(t, "1.11.2")
	s.minor(t, "v1.34.13", "1.10.1 -> 1.11.2")

	s.setLonghorn(t, "1.11.3")
	s.Up(t).Succeeds("1.11.2 -> 1.11.3")
}

const (
	dropKubeletFlag    = "{apiVersion: v1alpha1, kind: KubeletConfig, extraArgs: {pod-infra-container-image: {$patch: delete}}}"
	dropControllerFlag = "{apiVersion: v1alpha1, kind: KubeControllerManagerConfig, extraArgs: {concurrent-service-syncs: {$patch: delete}}}"
)

var printedWaiver = regexp.MustCompile(`- (\{guard: config-dropped, .*reason: )""\}`)

// dropFlag applies the patches, with the waiver that the preview prints: losing a setting is never taken lightly.
func (s fiveHops) dropFlag(t *testing.T) {
	waiver := printedWaiver.FindStringSubmatch(s.stopped(t, "[config-dropped]").Output)
	require.NotNil(t, waiver)
	s.SetYAML(t, "waivers: ["+waiver[1]+"The next Kubernetes has no such flag.}]")
	s.Up(t).Succeeds()
	s.Set(t, "waivers", nil)
}

func (s fiveHops) to135(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.35.12")
	s.stopped(t, "block   [removed-flag] kubelet --pod-infra-container-image", "warn    [removed-flag] kube-controller-manager --concurrent-service-syncs")

	s.Set(t, "kubeVersion", "v1.34.13")
	s.Set(t, "machineConfigPatches", []string{dropKubeletFlag})
	s.dropFlag(t)

	s.SetYAML(t, "{kubeVersion: v1.35.12, rollout: {timeouts: {gate: 45s}}}")
	firstWorker := s.Journal.Hold(func(e journal.Entry) bool {
		return e.Event == journal.ApplyConfig && strings.HasPrefix(e.Node, "worker")
	})
	since := s.Mark()
	up := s.StartUp(t)
	_, err := firstWorker.Wait(t.Context())
	require.NoError(t, err)
	fix := s.Fleet.AddRule(kubelet.Rule{Image: "busybox", Fail: true})
	firstWorker.Release()
	up.Wait(t).Fails(`check "fresh-pods" fails`)
	workers := slices.DeleteFunc(since(journal.ApplyConfig), func(e journal.Entry) bool { return !strings.HasPrefix(e.Node, "worker") })
	assert.Len(t, workers, 1, "the hop stopped at the worker that broke it")

	fix()
	s.Set(t, "rollout", nil)
	s.hop(t, "kubeVersion", "v1.35.12", "resume", "3 nodes, kubelets in place").Succeeds("restarted StatefulSet argocd/argocd-application-controller")
	s.reached(t, "v1.35.12")
}

func (s fiveHops) to136(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.36.8")
	s.stopped(t, "block   [addon-window] argo-cd", "block   [addon-window] cloudnative-pg")
	s.raise(t, "statefulsets argocd argocd-application-controller", "quay.io/argoproj/argocd:v3.5.0")
	s.raise(t, "deployments cnpg-system cnpg-controller-manager", "ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0")
	s.minor(t, "v1.36.8", "warn    [addon-window] kyverno")
}

func (s fiveHops) to137(t *testing.T) {
	s.Set(t, "kubeVersion", "v1.37.4")
	s.stopped(t, "block   [addon-window] longhorn", "block   [removed-flag] kube-controller-manager --concurrent-service-syncs")

	s.Set(t, "kubeVersion", "v1.36.8")
	s.Set(t, "machineConfigNodePatches", map[string]any{"controlplane": []string{dropControllerFlag}})
	s.dropFlag(t)

	const reason = "No matrix lists 1.37 yet, and a week on staging showed no fault."
	s.Set(t, "waivers", []map[string]string{{
		"guard": "addon-window", "component": "kubernetes", "target": "v1.37.4", "subject": "longhorn", "check": "volumes", "reason": reason,
	}})
	s.minor(t, "v1.37.4", "waived  [addon-window] longhorn")
	assert.Contains(t, s.lastReport(t), reason)
}

// installReleases makes Longhorn a Helm release, and adds sixteen more. The last has a policy in an API that ends.
func (s fiveHops) installReleases(t *testing.T) {
	config, err := s.RESTConfig()
	require.NoError(t, err)
	require.NoError(t, charts.Addon(s.charts, "longhorn", "1.10.1", "1.11.2", "1.11.3"))
	require.NoError(t, charts.InstallAddon(t.Context(), config, s.charts, "longhorn", "longhorn-system", "1.10.1", nil))
	for i := 1; i < 16; i++ {
		s.storeRelease(t, fmt.Sprint("app-", i), 1, "admissionregistration.k8s.io/v1")
	}
	s.storeRelease(t, "app-16", 1, "admissionregistration.k8s.io/v1beta1")
	s.settle(t)
}

// storeRelease writes only Helm's record, since the lab's API server is too new to take the old version.
func (s fiveHops) storeRelease(t *testing.T, name string, revision int, apiVersion string) {
	config, err := s.RESTConfig()
	require.NoError(t, err)
	helm, err := charts.Helm(config, "apps")
	require.NoError(t, err)
	require.NoError(t, helm.Releases.Create(&release.Release{
		Name: name, Namespace: "apps", Version: revision, Info: &release.Info{Status: release.StatusDeployed},
		Chart:    &chart.Chart{Metadata: &chart.Metadata{Name: name, Version: "1.0.0"}},
		Manifest: fmt.Sprintf("---\napiVersion: %s\nkind: ValidatingAdmissionPolicy\nmetadata: {name: %s}\n", apiVersion, name),
	}))
}

func (s fiveHops) setLonghorn(t *testing.T, version string) {
	s.Set(t, "addons", []map[string]string{{"chart": "longhorn", "version": version, "namespace": "longhorn-system", "repository": s.charts}})
}

// raise is an upgrade from outside the stack. The workload is its resource, namespace and name.
func (s fiveHops) raise(t *testing.T, workload, image string) {
	parts := strings.Fields(workload)
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": %q}]}}}}`, image)
	_, err := s.Plane.Dynamic().Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: parts[0]}).
		Namespace(parts[1]).Patch(t.Context(), parts[2], types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	s.settle(t)
}

func (s fiveHops) settle(t *testing.T) {
	require.NoError(t, s.Settle(t.Context()))
	require.NoError(t, s.Workloads.Settle(t.Context()))
}

func (s fiveHops) shardPods(t *testing.T) (uids []types.UID) {
	pods, err := s.Kube().CoreV1().Pods("apps").List(t.Context(), metav1.ListOptions{LabelSelector: "app=shards"})
	require.NoError(t, err)
	require.Len(t, pods.Items, 8)
	for _, pod := range pods.Items {
		uids = append(uids, pod.UID)
	}
	return uids
}
