package command_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/command"
)

// hop runs the command where there is no project, and no talosconfig.
func hop(t *testing.T, stdin, args string) (status int, stdout, stderr string) {
	t.Helper()
	t.Setenv("TALOSCONFIG", "no-such-talosconfig")
	t.Setenv("PATH", "")
	var out, errOut strings.Builder
	status = command.Main(t.Context(), "1.2.3", strings.Fields(args), command.Streams{In: strings.NewReader(stdin), Out: &out, Err: &errOut})
	return status, out.String(), errOut.String()
}

func TestRouteFromGivenVersions(t *testing.T) {
	t.Chdir(t.TempDir())
	status, out, _ := hop(t, "", "route --from talos=v1.13.14,kubernetes=1.36.8 --talos 1.14.9 --kubernetes 1.37.4")
	assert.Zero(t, status)
	assert.Equal(t, ` 1. Talos v1.13.14 -> v1.14.9      The target. Before Kubernetes 1.37, as v1.13.14 ends at 1.36.
    warning: [etcd-one-way] etcd 3.6 -> 3.7: once every control plane has moved, go back only through hop, which downgrades etcd first. `+
		"`talosctl rollback`"+` would lose quorum.
    warning: [release-note] etcd's metrics, health and JSON endpoints move from port 2379 to 2383.
    warning: [release-note] etcd and the API server accept only TLS 1.3.
 2. Kubernetes v1.36.8 -> v1.37.4  The target.
`, out)

	require.NoError(t, os.WriteFile("overlay.yaml", []byte("components: {cilium: {releases: {1.20: {newest: 1.20.9}}}}"), 0o600))
	status, out, _ = hop(t, "", "route --from cilium=1.20.3 --catalog overlay.yaml --json")
	assert.Zero(t, status)
	assert.JSONEq(t, `{"missingWaivers": [], "waiversInstead": {}, "withoutWaivers": {"cilium": "1.20.9"}, "hops": [{"component": "cilium", "from": "1.20.3", "to": "1.20.9",
		"anyPatch": false, "why": "The target.", "owner": "hop", "waivers": [], "warnings": [], "done": false}]}`, out)
}

func TestARouteWithoutWaivers(t *testing.T) {
	t.Chdir(t.TempDir())
	const route = "route --from talos=1.13.5,kubernetes=1.34.0,cilium=1.19.6,longhorn=1.11.2"
	_, whole, _ := hop(t, "", route)
	assert.Contains(t, whole, "needs a waiver")
	assert.Contains(t, whole, "Without a waiver, --no-waivers goes as far as Talos v1.15.0, Cilium 1.20.6, Longhorn 1.11.3, Kubernetes v1.36.8.")

	status, short, _ := hop(t, "", route+" --no-waivers")
	assert.Zero(t, status)
	assert.Contains(t, short, "-> v1.36.8")
	assert.Contains(t, short, "It stops there")
	assert.NotContains(t, short, "needs a waiver:")
	assert.NotContains(t, short, "v1.37")
}

func TestMistakesGetOneMessageAndNoResult(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"rout":               "Did you mean this?\n\troute",
		"route --talso 1":    "unknown flag: --talso; see `hop route --help`",
		"route --cilium 1.2": `--cilium: "1.2" is not a full version`,
		"route --from talos=1.13.5 --talos 1.99.0": "the catalog does not know Talos 1.99",
		"route --from kube=1.33.5":                 `--from: unknown component "kube"`,
		"route --addon longhorn=latest":            `--addon longhorn: "latest" is not a version`,
		"route --yes":                              "--yes means nothing without --run",
		"route --run --talosconfig other":          "[run talosconfig] were all set",
		"route --run":                              "no stack: there is no Pulumi.yaml or hop.yaml in ",
		"route":                                    "no-such-talosconfig",
		"init":                                     "there is no pulumi on PATH",
		"catalog update --repository longhron=x":   `did you mean "longhorn"?`,
		"drift":                                    "there is nothing to compare the nodes with",
		"drift --stack home":                       "no stack: there is no Pulumi.yaml or hop.yaml in ",
		"up --take minors":                         `--take: unknown value "minors"`,
		"up --factory=":                            "mean nothing without --take patches",
		"up nowhere":                               "there is no project ",
		"status a b --talosconfig c":               "each has its own settings",
		"check --fail-if-behind eol":               `unknown value "eol"`,
		"backup":                                   "no-such-talosconfig",
		"backup --verify .":                        "is not the folder of a backup",
		"backup --verify=":                         "--verify needs the folder",
		"backup --identity key":                    "--identity means nothing without --verify",
		"review":                                   "the input is not the output of `pulumi preview --json`: it has no steps and no summary",
		"review missing.json":                      "missing.json: no such file",
	} {
		status, out, errOut := hop(t, "{}", args)
		assert.Equal(t, 1, status, args)
		assert.Empty(t, out, args)
		assert.Contains(t, errOut, want, args)
	}
}

func TestReviewExitsOneOnAReinstall(t *testing.T) {
	const preview = `{"changeSummary": {"delete": 1}, "steps": [{"op": "delete", "urn": "urn:pulumi:s::p::talos:machine/secrets:Secrets::keys"}]}`
	status, out, _ := hop(t, preview, "review")
	assert.Equal(t, 1, status)
	assert.Contains(t, out, "[reinstall] keys: ")

	status, out, _ = hop(t, preview, "review --allow keys --json")
	assert.Zero(t, status)
	assert.Contains(t, out, "\"allowed\": [\n    \"keys\"")
}

func TestHelpAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"--help":                         "Exit codes:",
		"--version":                      "hop version 1.2.3",
		"completion bash":                "__start_hop",
		"__complete route --talos 1.":    "1.14.9\n1.13.14\n",
		"__complete route --cilium 1.20": "1.20.6\n",
	} {
		status, out, _ := hop(t, "", args)
		assert.Zero(t, status, args)
		assert.Contains(t, out, want, args)
	}
}
