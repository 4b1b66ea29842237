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
				Seen: fmt.Sprintf("Its Kubernetes version cannot be changed while Talos does not answer (%s).", node.Unreachable),
				Next: "Bring it back, or add it to rollout.skip.",
			})
		}
	}
	return findings
}

// StagedConfigLost warns of a config that was staged for a node's next boot when an unfinished hop began, and is not now.
func StagedConfigLost(node, backup string) Finding {
	return Finding{
		Guard: ConfigDropped, Level: Warn, Subject: node,
		Seen: "It had a config staged for its next boot when this hop began, and has none now. A run that is killed in the middle of an edit loses it.",
		Next: fmt.Sprintf("Unless you applied it yourself, take it from %s, give it the new image tags, and stage it again after the hop.", backup),
	}
}
