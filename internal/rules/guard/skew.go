package guard

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Instance is one Kubernetes component on one node, at a version.
type Instance struct {
	Node    string
	Process cluster.Process
	Version version.Version
	// Foreign is true on a node that the driver does not own.
	Foreign bool
	// Local is true if it talks only to the API server of its own node. The policy then ignores the others.
	Local bool
}

// skewLag is how many minors a component may be behind any API server. Only another API server may be ahead of one.
// See https://kubernetes.io/releases/version-skew-policy/.
var skewLag = map[cluster.Process]int{
	cluster.APIServer: 1, cluster.ControllerManager: 1, cluster.Scheduler: 1, cluster.Proxy: 3, cluster.Kubelet: 3,
}

// Skew plays the moves in order, and refuses those that open or widen a breach of the version skew policy.
// It names each node that would be left too far behind once.
func Skew(running, moves []Instance) []Finding {
	state := slices.DeleteFunc(slices.Clone(running), func(i Instance) bool { return i.Version.IsZero() })
	var findings []Finding
	named := map[string]bool{}
	for _, move := range moves {
		at := slices.IndexFunc(state, func(i Instance) bool { return i.Node == move.Node && i.Process == move.Process })
		if at < 0 {
			continue
		}
		before := state[at]
		if up := move.Version.Minor - before.Version.Minor; move.Process == cluster.APIServer && (up < 0 || up > 1) {
			// That is for minor-skip or downgrade to refuse, and would put every other component in breach.
			return nil
		}
		state[at] = move
		for _, other := range state {
			key := other.Node
			if other.Process == cluster.Proxy {
				// One DaemonSet runs it on every node.
				key = string(cluster.Proxy)
			}
			if skewBreach(move, other) > skewBreach(before, other) && !named[key] {
				named[key] = true
				findings = append(findings, skewFinding(move, other))
			}
		}
	}
	return findings
}

// SkewLeft warns of each node that a restore would leave outside the policy. An unsupported cluster is better than none.
func SkewLeft(instances []Instance) (findings []Finding) {
	named := map[string]bool{}
	for _, one := range instances {
		for _, server := range instances {
			if server.Process != cluster.APIServer || one.Version.IsZero() || server.Version.IsZero() || named[one.Node] || skewBreach(server, one) == 0 {
				continue
			}
			named[one.Node] = true
			findings = append(findings, Finding{
				Guard: VersionSkew, Level: Warn, Subject: one.Node,
				Seen: fmt.Sprintf("Its %s will be at %s, and the API server on %s at %s. Kubernetes does not support that.",
					one.Process, one.Version.Tag(), server.Node, server.Version.Tag()),
				Next: "Afterwards, bring all nodes to one Kubernetes version before you do anything else.",
			})
		}
	}
	return findings
}

// skewBreach is by how many minors two components are outside the policy.
func skewBreach(a, b Instance) int {
	if a.Version.Minor < b.Version.Minor {
		a, b = b, a
	}
	gap := a.Version.Minor - b.Version.Minor
	switch {
	case (a.Local || b.Local) && a.Node != b.Node:
		return 0
	case a.Process == cluster.APIServer:
		return max(0, gap-skewLag[b.Process])
	case b.Process == cluster.APIServer:
		return gap
	}
	return 0
}

func skewFinding(move, other Instance) Finding {
	finding := Finding{
		Guard: VersionSkew, Level: Refuse, Subject: other.Node,
		Seen: fmt.Sprintf("Its %s would be at %s when %s on %s goes to %s. ",
			other.Process, other.Version.Tag(), move.Process, move.Node, move.Version.Tag()),
		Next: "Let rollout.only and rollout.skip cover every control plane.",
	}
	if move.Process != cluster.APIServer {
		finding.Seen += "No component may be a minor ahead of an API server."
		return finding
	}
	finding.Seen += fmt.Sprintf("It must stay at 1.%d or newer.", move.Version.Minor-skewLag[other.Process])
	next := version.Line{Major: other.Version.Major, Minor: other.Version.Minor + 1}
	finding.Next = fmt.Sprintf("Bring it up first: hop to %s with rollout.only set to %s.", next, other.Node)
	if other.Foreign {
		finding.Next = "hop does not upgrade this node, as it runs another system than the cluster's own. Upgrade its kubelet first, or remove the node."
	} else if other.Process == cluster.Proxy {
		finding.Next = "Bring kube-proxy up first. hop moves it once no node is left behind, unless Helm, Flux or Argo CD manages it."
	}
	return finding
}
