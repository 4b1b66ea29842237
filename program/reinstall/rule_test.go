package reinstall_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/program/reinstall"
)

const (
	task    = "ovh:Dedicated/serverReinstallTask:ServerReinstallTask"
	secrets = "talos:machine/secrets:Secrets"
	server  = "cloud:index:Server"
	imager  = "cloud:index:Imager"
)

func urn(token, name string) string { return "urn:pulumi:prod::infra::" + token + "::" + name }

func TestWhichStepsAreRefused(t *testing.T) {
	rule := reinstall.Rule{Tasks: []string{imager}, Hosts: []string{server}}
	harmless := []string{"same", "read", "refresh", "import", "discard"}
	replacing := []string{"delete", "replace", "create-replacement", "delete-replaced"}
	changing := append([]string{"create", "update"}, replacing...)
	for token, want := range map[string][]string{
		task: changing, secrets: changing, imager: changing, "my:index:Node$" + task: changing,
		"cilium:index/install:Install": replacing, "talos:machine/configurationApply:ConfigurationApply": changing[1:],
		server: replacing, "cloud:index:Bucket": nil, task + "$cloud:index:Bucket": nil,
	} {
		var refused []string
		for _, op := range append(changing, harmless...) {
			if rule.Judge(op, urn(token, "a")) != nil {
				refused = append(refused, op)
			}
		}
		assert.Equal(t, want, refused, token)
	}
}

func TestARefusalNamesTheResourceAndTheNextStep(t *testing.T) {
	assert.EqualError(t, reinstall.Rule{}.Judge("create-replacement", urn(task, "node::1")),
		"[reinstall] node::1: This "+task+" would be replaced. That can wipe or re-image a node, and no upgrade needs it.\n"+
			`Undo the edit that causes it. If you mean it, as for a new node, add "node::1" to reinstall.allow for one update`)
	assert.ErrorContains(t, reinstall.Rule{}.Judge("update", urn(secrets, "keys")), "can replace the cluster's secrets and keys")
}

func TestAllowLetsOnlyTheNamedResourcePass(t *testing.T) {
	rule := reinstall.Rule{Allow: []string{"new", urn(task, "newer")}}
	assert.NoError(t, rule.Judge("create", urn(task, "new")))
	assert.NoError(t, rule.Judge("create", urn(task, "newer")))
	assert.Error(t, rule.Judge("create", urn(secrets, "newer")))
	assert.Error(t, rule.Judge("create", urn(task, "new-2")))
}

func TestCiliumMayBeForgottenButNotUninstalled(t *testing.T) {
	removal := reinstall.Step{Op: "delete", URN: urn("kubernetes:helm.sh/v3:Release", "cni"), Chart: "oci://quay.io/cilium/charts/cilium"}
	assert.ErrorContains(t, reinstall.Rule{}.JudgeStep(removal), "uninstalls Cilium")
	other, retained := removal, removal
	other.Chart, retained.Retained = "tetragon", true
	assert.NoError(t, reinstall.Rule{}.JudgeStep(other))
	assert.NoError(t, reinstall.Rule{}.JudgeStep(retained))
}
