package guard

import (
	"fmt"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Editable refuses to move Kubernetes on a node whose machine config cannot be read. No waiver could make that work.
func Editable(nodes []cluster.Node) []Finding {
	var findings []Finding
	for _, node := range nodes {
		if node.Unreachable != "" {
			findings = append(findings, Finding{
				Guard: NodeUnhealthy, Level: Refuse, Subject: node.Name,
				Seen: fmt.Sprintf("Its Kubernetes version cannot be changed while %s does not answer (%s).", node.OS.Name, node.Unreachable),
				Next: "Bring it back, or add it to rollout.skip.",
			})
		}
	}
	return findings
}
