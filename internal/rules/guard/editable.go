package guard

import (
	"fmt"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Editable refuses to move Kubernetes on a node that does not answer. No waiver could make that work.
func Editable(nodes []cluster.Node) []Finding {
	var findings []Finding
	for _, node := range nodes {
		if node.Unreachable != "" {
			findings = append(findings, Finding{
				Guard: NodeUnhealthy, Level: Refuse, Subject: node.Name,
				Seen: fmt.Sprintf("Its Kubernetes version cannot be changed while it does not answer %s (%s).", node.OS.Access(), node.Unreachable),
				Next: "Bring it back, or add it to rollout.skip.",
			})
		}
	}
	return findings
}
