package kubehop_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/runnertest"
)

// operator makes Kubernetes hops on one lab. The cases of a test follow each other, so the first failure ends it.
type operator struct {
	*lab.Lab
	session *runner.Runner
}

func start(t *testing.T, scenario string) operator {
	t.Parallel()
	l := labtest.Start(t, scenario)
	return operator{l, runnertest.Connect(t, runnertest.Settings(t, l))}
}

func (o operator) then(t *testing.T, name string, step func(t *testing.T)) {
	t.Helper()
	o.Journal.Clear()
	if !t.Run(name, step) {
		t.FailNow()
	}
}

type option func(*runner.Request)

func rollout(change func(*policy.Rollout)) option {
	return func(r *runner.Request) { change(&r.Policy.Rollout) }
}

func skipManifests(r *runner.Request) {
	r.Hop = kubehop.Hop{Target: r.Hop.(kubehop.Hop).Target, SkipManifests: true}
}

func request(t *testing.T, target string, options []option) (runner.Request, *runnertest.Log) {
	r, log := runnertest.Request(t, kubehop.Hop{Target: version.MustParse(target)})
	for _, set := range options {
		set(&r)
	}
	return r, log
}

// preview returns what was printed, with the error's text after it.
func (o operator) preview(t *testing.T, target string, options ...option) (string, error) {
	t.Helper()
	r, log := request(t, target, options)
	before := len(o.Journal.Entries())
	_, err := o.session.Preview(t.Context(), r)
	assert.Len(t, o.Journal.Entries(), before, "a preview changes nothing")
	return log.String(), err
}

func (o operator) try(t *testing.T, target string, options ...option) (runner.Outcome, string, error) {
	r, log := request(t, target, options)
	outcome, err := o.session.Apply(t.Context(), r)
	return outcome, log.String(), err
}

func (o operator) hop(t *testing.T, target string, options ...option) (runner.Outcome, string) {
	t.Helper()
	outcome, output, err := o.try(t, target, options...)
	require.NoError(t, err)
	return outcome, output
}

var movedLine = regexp.MustCompile(`(?m)^(kube\S+(?: on \S+)?) runs v`)

// moved lists the components in the order in which a run saw them come up.
func moved(output string) []string {
	var components []string
	for _, match := range movedLine.FindAllStringSubmatch(output, -1) {
		components = append(components, match[1])
	}
	return components
}

// kinds is moved without the nodes and the repeats.
func kinds(output string) []string {
	var found []string
	for _, component := range moved(output) {
		if kind, _, _ := strings.Cut(component, " "); !slices.Contains(found, kind) {
			found = append(found, kind)
		}
	}
	return found
}

func (o operator) configs(nodes ...string) map[string]string {
	configs := map[string]string{}
	for _, node := range nodes {
		configs[node] = string(o.Node(node).State().Config)
	}
	return configs
}

// assertOnlyTagsChanged compares byte for byte.
func (o operator) assertOnlyTagsChanged(t *testing.T, before map[string]string, from, to string) {
	t.Helper()
	for node, config := range before {
		require.Contains(t, config, ":"+from)
		assert.Equal(t, strings.ReplaceAll(config, ":"+from, ":"+to), o.configs(node)[node], "the config of %s", node)
	}
}

func (o operator) proxyImage(t *testing.T) string {
	t.Helper()
	daemonSet, err := o.Kube().AppsV1().DaemonSets("kube-system").Get(t.Context(), "kube-proxy", metav1.GetOptions{})
	require.NoError(t, err)
	return daemonSet.Spec.Template.Spec.Containers[0].Image
}

func (o operator) coreDNSImage(t *testing.T) string {
	t.Helper()
	deployment, err := o.Kube().AppsV1().Deployments("kube-system").Get(t.Context(), "coredns", metav1.GetOptions{})
	require.NoError(t, err)
	return deployment.Spec.Template.Spec.Containers[0].Image
}

func (o operator) configMap(t *testing.T, name string) map[string]string {
	t.Helper()
	configMap, err := o.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return configMap.Data
}

// editCorefile adds `policy sequential` as a field manager would, with any labels of its own.
func (o operator) editCorefile(t *testing.T, manager string, labels map[string]string) {
	t.Helper()
	configMaps := o.Kube().CoreV1().ConfigMaps("kube-system")
	corefile, err := configMaps.Get(t.Context(), "coredns", metav1.GetOptions{})
	require.NoError(t, err)
	corefile.Labels = labels
	corefile.Data["Corefile"] = strings.Replace(corefile.Data["Corefile"], "/etc/resolv.conf", "/etc/resolv.conf {\n        policy sequential\n    }", 1)
	_, err = configMaps.Update(t.Context(), corefile, metav1.UpdateOptions{FieldManager: manager})
	require.NoError(t, err)
}

func (o operator) restore(t *testing.T, node string, config []byte) {
	t.Helper()
	require.NoError(t, runnertest.ByHand(t, o.Lab).ApplyConfig(t.Context(), o.Node(node).Address(), config, talos.NoReboot))
	require.NoError(t, o.WaitReady(t.Context(), node))
}
