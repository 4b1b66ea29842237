package diff

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hop-cluster/hop/internal/base/secret"
)

func objects(t *testing.T, documents ...string) Objects {
	t.Helper()
	all := Objects{}
	for _, document := range documents {
		object := &unstructured.Unstructured{}
		require.NoError(t, utilyaml.Unmarshal([]byte(document), &object.Object))
		all[Of(object)] = object
	}
	return all
}

func object(apiVersion, kind string) func(name, fields string) string {
	return func(name, fields string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: ns}, %s}", apiVersion, kind, name, fields)
	}
}

var (
	configMap = object("v1", "ConfigMap")
	secretOf  = object("v1", "Secret")
	role      = object("rbac.authorization.k8s.io/v1", "Role")
	binding   = object("rbac.authorization.k8s.io/v1", "RoleBinding")
	crd       = object("apiextensions.k8s.io/v1", "CustomResourceDefinition")
)

func pod(name, spec string) string {
	return object("apps/v1", "DaemonSet")(name, "spec: {template: {spec: {"+spec+"}}}")
}

func TestLabelsThatRepeatTheVersionAreCounted(t *testing.T) {
	service := func(chart, app, tier string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {selector: {chart: dial-%s}},
metadata: {name: a, labels: {helm.sh/chart: dial-%[1]s, app.kubernetes.io/version: v%s, tier: %s}}}`, chart, app, tier)
	}
	changes := Compare(objects(t, service("1.1.0", "7", "front")), objects(t, service("1.2.0", "8", "back")))
	assert.Equal(t, `Objects: 1 changed, 0 added, 0 removed, 0 unchanged
Other changes
  ~ Service a
    ~ metadata.labels.tier: "front" -> "back"
    ~ spec.selector.chart: "dial-1.1.0" -> "dial-1.2.0"
Labels that only repeat the version: 2`, Printer{}.Review(Review{Diff: changes, From: "1.1.0", To: "1.2.0", Objects: 1}))
}

func TestChanges(t *testing.T) {
	for name, test := range map[string]struct {
		before, after string
		want          []string
	}{
		"an item that only shifted is no change": {
			pod("x", "volumes: [{name: b, emptyDir: {}}]"), pod("x", "volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]"),
			[]string{"+ pod.volumes[a]: {emptyDir: {}}"},
		},
		"a new order is a change": {
			pod("x", "initContainers: [{name: a}, {name: b}]"), pod("x", "initContainers: [{name: b}, {name: a}]"),
			[]string{"~ pod.initContainers.(order): [a][b] -> [b][a]"},
		},
		"one volume mounted twice": {
			pod("x", "mounts: [{name: a, mountPath: /x}, {name: a, mountPath: /y}]"), pod("x", "mounts: [{name: a, mountPath: /y, readOnly: true}]"),
			[]string{`- pod.mounts[/x]: {mountPath: "/x", name: "a"}`, "+ pod.mounts[/y].readOnly: true"},
		},
		"items without names are aligned": {
			pod("x", "args: [sh, -c, run]"), pod("x", "args: [bash, -c, --quiet, run]"),
			[]string{`~ pod.args[0]: "sh" -> "bash"`, `+ pod.args[2]: "--quiet"`},
		},
		"null is absent":              {pod("x", "affinity: null, a: 1"), pod("x", "a: 1.0"), nil},
		"a number turning into text":  {pod("x", "port: 80"), pod("x", `port: "80"`), []string{`~ pod.port: 80 -> "80"`}},
		"large numbers are not equal": {pod("x", "m: 9007199254740993"), pod("x", "m: 9007199254740992"), []string{"~ pod.m: 9007199254740993 -> 9007199254740992"}},
		"rules regrouped": {
			role("x", `rules: [{apiGroups: [""], resources: [pods, nodes], verbs: [get, list]}]`),
			role("x", `rules: [{apiGroups: [""], resources: [nodes], verbs: [list, get]}, {apiGroups: [""], resources: [pods], verbs: [list, get, get]}]`), nil,
		},
		"grants gained and lost": {
			role("x", `rules: [{apiGroups: [apps], resources: [daemonsets], verbs: [get, list]}, {nonResourceURLs: [/metrics], verbs: [get]}]`),
			role("x", `rules: [{apiGroups: [apps], resources: [daemonsets], verbs: [get, delete]}, {apiGroups: [""], resources: [secrets], resourceNames: [ca], verbs: [get]}]`),
			[]string{"- rules[/metrics]: get", "- rules[daemonsets.apps]: list", "+ rules[daemonsets.apps]: delete", "+ rules[secrets named ca]: get"},
		},
		"subjects are a set": {
			binding("x", "subjects: [{kind: User, name: a}, {kind: User, name: b}]"),
			binding("x", "subjects: [{kind: ServiceAccount, namespace: ns, name: c}, {kind: User, name: b}, {kind: User, name: a}]"),
			[]string{"+ subjects: ServiceAccount ns/c"},
		},
		"embedded JSON": {
			configMap("x", `data: {c: '{"l":[{"name":"a","port":1}],"z":null}'}`), configMap("x", `data: {c: '{"l":[{"name":"new"},{"name":"a","port":2}]}'}`),
			[]string{"~ data.c.l[a].port: 1 -> 2", "+ data.c.l[new]: {}", "- data.c.z: null"},
		},
		"embedded YAML": {configMap("x", `data: {c: "a: 1\nb: 2\n"}`), configMap("x", `data: {c: "b: 3\na: 1\n"}`), []string{"~ data.c.b: 2 -> 3"}},
		"embedded YAML, reformatted": {
			configMap("x", `data: {c: "a: 1\n"}`), configMap("x", `data: {c: "# why\na: 1\n"}`), []string{"~ data.c.(text): only its layout, order or comments change"},
		},
		"a second embedded document": {
			configMap("x", `data: {c: "a: 1\n---\nb: 1\n"}`), configMap("x", `data: {c: "a: 1\n---\nb: 2\n"}`), []string{`~ data.c.(line)[3]: "b: 1" -> "b: 2"`},
		},
		"a Secret shows key names": {
			secretOf("x", "data: {same: YQ==, changed: YQ==, gone: YQ==}"), secretOf("x", `stringData: {same: a, changed: "k: v\n", new: b}`),
			[]string{"~ data.changed", "- data.gone", "+ data.new"},
		},
		"a CRD's documentation is counted": {
			crd("x", "spec: {properties: {a: {description: old}, description: {type: string}}}"),
			crd("x", "spec: {properties: {a: {description: new}, description: {type: integer}}}"),
			[]string{`~ spec.properties.description.type: "string" -> "integer"`, "~ descriptions of fields (1)"},
		},
		"a long addition is taken apart": {
			pod("x", ""), pod("x", "big: {a: "+strings.Repeat("a", 70)+", b: "+strings.Repeat("b", 70)+"}"),
			[]string{`+ pod.big.a: "` + strings.Repeat("a", 70) + `"`, `+ pod.big.b: "` + strings.Repeat("b", 70) + `"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			lines := Printer{}.Objects(Compare(objects(t, test.before), objects(t, test.after)))
			if test.want == nil {
				assert.Empty(t, lines)
				return
			}
			require.NotEmpty(t, lines)
			assert.Equal(t, indented(test.want), lines[1:])
		})
	}
}

func TestReviewPutsWhatMattersFirst(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("ab", 32)
	before := objects(t, configMap("main", "data: {mode: a}"), configMap("same", "data: {}"), role("old", "rules: []"), secretOf("certs", "data: {key: YQ==}"),
		pod("agent", "initContainers: [{name: init, image: r.example/a:v1}], containers: [{name: main, image: r.example/a:v1}], hostPID: false"))
	after := func(key string) Objects {
		return objects(t, configMap("main", "data: {mode: b}"), configMap("same", "data: {}"), secretOf("certs", "data: {key: "+key+"}"), secretOf("new", "stringData: {password: hunter2}"),
			pod("agent", "initContainers: [{name: init, image: 'r.example/a:v2"+digest+"'}], containers: [{name: main, image: 'r.example/a:v2"+digest+"'}], hostPID: true"))
	}
	generated := Compare(after("Yg=="), after("Yw=="))

	assert.Equal(t, `Objects: 2 changed, 1 added, 1 removed, 2 unchanged
Images
  r.example/a:v1 -> v2@sha256:abababababab
    in DaemonSet agent: main, init
main
  ~ mode: "a" -> "b"
Restarts
  DaemonSet agent
Other changes
  ~ DaemonSet agent
    ~ pod.hostPID: false -> true
  - Role old
  + Secret new
    + data.password
Generated anew on every upgrade: values in Secret certs`, Printer{Namespace: "ns"}.Review(Review{
		Diff: Compare(before, after("Yg==")).Without(generated), Objects: 5, Generated: generated,
		Config: ID{Kind: "ConfigMap", Namespace: "ns", Name: "main"}, Restarts: []string{"DaemonSet agent"},
	}))
}

func TestSecretsAreMaskedWhereverTheyRender(t *testing.T) {
	const password, key = `pass"word&marker`, "first marker line\nsecond marker line\n"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	rendered := func(hash string) Objects {
		return objects(t, pod("x", fmt.Sprintf(`containers: [{name: a, image: 'r.example/token-marker:v2', args: [%q, %q, %q], env: [{name: HASH, value: %s}]}], pin: 77`,
			"--password="+password, encoded, "  second marker line", hash)), configMap("token-marker", fmt.Sprintf("data: {token-marker: %q}", `{"p": "pass\"word\u0026marker"}`)))
	}
	after := rendered("hashed-marker")
	printer := Printer{Mask: secret.NewMask([]string{password, key, "token-marker", "77"}), Withheld: Compare(after, rendered("other"))}

	for _, before := range []Objects{{}, objects(t, pod("x", "containers: [{name: a, image: r.example/a:v1, args: [], env: [{name: HASH, value: old-marker}]}]"))} {
		text := printer.Review(Review{Diff: Compare(before, after)})
		assert.Contains(t, text, "pin: [secret]")
		assert.NotContains(t, text, "marker")
		assert.NotContains(t, text, encoded)
	}
}
