package reinstall

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// The types that every Rule knows.
const (
	ovhReinstallTask = "ovh:Dedicated/serverReinstallTask:ServerReinstallTask"
	talosSecrets     = "talos:machine/secrets:Secrets"
	talosConfigApply = "talos:machine/configurationApply:ConfigurationApply"
	ciliumInstall    = "cilium:index/install:Install"
	helmRelease      = "kubernetes:helm.sh/v3:Release"
)

// Rule says which steps of an update would reinstall a node. The zero Rule knows OVH's reinstall task,
// pulumi-talos's machine secrets and ConfigurationApply, and the resources that install Cilium.
type Rule struct {
	// Tasks are further type tokens for which any step is a reinstall: create, update, replace or delete.
	Tasks []string
	// Hosts are the type tokens of servers and VMs. They may be created and updated, but not replaced or deleted.
	Hosts []string
	// Allow holds the names or URNs of resources that may change all the same, as for a new node.
	Allow []string
}

// Step is one step of a preview or an update.
type Step struct {
	// Op is spelt as in `pulumi preview --json`.
	Op, URN string
	// Retained is true where the resource has the option retainOnDelete.
	Retained bool
	// Chart is the input of a Helm release.
	Chart string
}

// Judge returns the refusal for one step, or nil. op is spelt as in `pulumi preview --json`.
func (r Rule) Judge(op, urn string) error { return r.JudgeStep(Step{Op: op, URN: urn}) }

// JudgeStep is Judge for a step of which more is known.
func (r Rule) JudgeStep(step Step) error {
	// A URN is urn:pulumi:stack::project::parent$type::name, and only the name may hold "::".
	parts := strings.SplitN(step.URN, "::", 4)
	if len(parts) != 4 {
		return nil
	}
	token, name := parts[2][strings.LastIndex(parts[2], "$")+1:], parts[3]
	verb, changes := verbs[step.Op]
	harm := r.harm(token, step)
	if !changes || harm == "" || slices.Contains(r.Allow, name) || slices.Contains(r.Allow, step.URN) {
		return nil
	}
	return fmt.Errorf("[reinstall] %s: This %s would be %s. %s, and no upgrade needs it.\n"+
		"Undo the edit that causes it. If you mean it, as for a new node, add %q to reinstall.allow for one update", name, token, verb, harm, name)
}

// harm is empty for a step that does none.
func (r Rule) harm(token string, step Step) string {
	removes := step.Op != "create" && step.Op != "update"
	forgets := step.Op == "delete" && step.Retained
	switch {
	case token == talosSecrets:
		return "That can replace the cluster's secrets and keys"
	case r.isTask(token), removes && slices.Contains(r.Hosts, token):
		return "That can wipe or re-image a node"
	case forgets || step.Op == "create":
	case token == talosConfigApply && step.Op == "delete":
		return "Without retainOnDelete, that can reset the node"
	case token == talosConfigApply:
		return "That overwrites the node's machine config, with its versions, and no guard sees it"
	case removes && installsCilium(token, step.Chart):
		return "Without retainOnDelete, that uninstalls Cilium and takes the pod network down"
	}
	return ""
}

func installsCilium(token, chart string) bool {
	return token == ciliumInstall || token == helmRelease && path.Base(chart) == "cilium"
}

// verbs holds the steps that reach a provider and change something.
var verbs = map[string]string{
	"create":             "created",
	"update":             "changed",
	"delete":             "deleted",
	"replace":            "replaced",
	"create-replacement": "replaced",
	"delete-replaced":    "replaced",
}

func (r Rule) isTask(token string) bool {
	return token == ovhReinstallTask || token == talosSecrets || slices.Contains(r.Tasks, token)
}

func (r Rule) watches(token, chart string) bool {
	return r.isTask(token) || slices.Contains(r.Hosts, token) || token == talosConfigApply || installsCilium(token, chart)
}
