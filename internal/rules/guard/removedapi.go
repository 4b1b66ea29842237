package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// removedAPIWording has, for each kind of evidence, a sentence about the users and what to do about them.
var removedAPIWording = []struct {
	evidence   cluster.Evidence
	seen, next string
}{
	{cluster.WrittenWith, "Last written through it: %s.", "Change the apiVersion where each object comes from, and apply it again."},
	{cluster.InRelease, "In the stored manifest of Helm release %s.", "Upgrade each release to a chart that has left it; Helm cannot do that afterwards."},
	{cluster.InManifest, "In bootstrap manifest %s.", "Change the apiVersion in the machine config's inline or extra manifest."},
	{cluster.Stored, "Stored, and served by no other version: %s.", "Delete those objects."},
	{cluster.Requested, "Requested since the API server started on %s.",
		"Find the client in the audit log, by the annotation k8s.io/deprecated, and upgrade it. The API server remembers a request until it restarts."},
}

// RemovedAPIs blocks on each API that is still in use and that the target does not serve, and on a search that failed.
func RemovedAPIs(gone []catalog.API, audit cluster.APIAudit, target version.Line) []Finding {
	users := map[schema.GroupVersionKind]map[cluster.Evidence][]string{}
	for _, use := range audit.Uses {
		if users[use.Kind] == nil {
			users[use.Kind] = map[cluster.Evidence][]string{}
		}
		users[use.Kind][use.Evidence] = append(users[use.Kind][use.Evidence], use.User)
	}
	var findings []Finding
	for kind, byEvidence := range users {
		seen, next := []string{fmt.Sprintf("Kubernetes %s no longer serves it.", target)}, []string(nil)
		if i := slices.IndexFunc(gone, func(api catalog.API) bool { return api.GroupVersionKind == kind }); i >= 0 && gone[i].Replacement != "" {
			seen[0] += fmt.Sprintf(" Its successor is %s.", gone[i].Replacement)
		}
		for _, wording := range removedAPIWording {
			if names := byEvidence[wording.evidence]; len(names) > 0 {
				slices.Sort(names)
				seen, next = append(seen, fmt.Sprintf(wording.seen, spelling.Some(slices.Compact(names), 8, ", "))), append(next, wording.next)
			}
		}
		findings = append(findings, Finding{
			Guard: RemovedAPI, Level: Block, Subject: fmt.Sprintf("%s %s", kind.GroupVersion(), kind.Kind),
			Seen: strings.Join(seen, " "), Next: strings.Join(next, "\n"),
		})
	}
	for what, why := range audit.Unread {
		findings = append(findings, Finding{
			Guard: RemovedAPI, Level: Block, Subject: what,
			Seen: fmt.Sprintf("hop could not search it for APIs that Kubernetes %s removes: %s.", target, why),
			Next: "Make it readable with the stack's kubeconfig, or search it yourself.",
		})
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Subject, b.Subject) })

	// Many clusters show their API servers only through a load balancer, and one server's word is then all there is.
	if nodes := slices.Sorted(maps.Keys(audit.Unasked)); len(nodes) > 0 {
		findings = append(findings, Finding{
			Guard: RemovedAPI, Level: Warn, Subject: strings.Join(nodes, ", "),
			Seen: fmt.Sprintf("The API server there could not be asked which deprecated APIs it has served (%s), so a client that only reaches that one may be missed.", audit.Unasked[nodes[0]]),
			Next: "To be sure, look for apiserver_requested_deprecated_apis in your monitoring.",
		})
	}
	return findings
}
