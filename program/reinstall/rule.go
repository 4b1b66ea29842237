package reinstall

import (
	"fmt"
	"slices"
	"strings"
)

// The types that every Rule knows.
const (
	ovhReinstallTask = "ovh:Dedicated/serverReinstallTask:ServerReinstallTask"
	talosSecrets     = "talos:machine/secrets:Secrets"
)

// Rule says which steps of an update would reinstall a node. The zero Rule knows OVH's reinstall task and
// pulumi-talos's machine secrets.
type Rule struct {
	// Tasks are further type tokens for which any step is a reinstall: create, update, replace or delete.
	Tasks []string
	// Hosts are the type tokens of servers and VMs. They may be created and updated, but not replaced or deleted.
	Hosts []string
	// Allow holds the names or URNs of resources that may change all the same, as for a new node.
	Allow []string
}

// Judge returns the refusal for one step, or nil. op is spelt as in `pulumi preview --json`.
func (r Rule) Judge(op, urn string) error {
	// A URN is urn:pulumi:stack::project::parent$type::name, and only the name may hold "::".
	parts := strings.SplitN(urn, "::", 4)
	if len(parts) != 4 {
		return nil
	}
	token, name := parts[2][strings.LastIndex(parts[2], "$")+1:], parts[3]
	verb, changes := verbs[op]
	if !changes || !r.watches(token) || slices.Contains(r.Allow, name) || slices.Contains(r.Allow, urn) {
		return nil
	}

	harm := "That can wipe or re-image a node"
	switch {
	case token == talosSecrets:
		harm = "That can replace the cluster's secrets and keys"
	case !r.isTask(token) && (op == "create" || op == "update"):
		return nil
	}
	return fmt.Errorf("[reinstall] %s: This %s would be %s. %s, and no upgrade needs it.\n"+
		"Undo the edit that causes it. If you mean it, as for a new node, add %q to reinstall.allow for one update", name, token, verb, harm, name)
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

func (r Rule) watches(token string) bool { return r.isTask(token) || slices.Contains(r.Hosts, token) }
