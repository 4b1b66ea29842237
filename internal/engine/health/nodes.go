package health

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func nodeProblems(nodes []cluster.Node) (problems []cluster.Problem) {
	for _, node := range nodes {
		add := func(aspect, seen string, causes ...string) {
			problems = append(problems, cluster.Problem{Key: "node/" + node.Name + "/" + aspect, Causes: causes, Subject: node.Name, Node: node.Name, Seen: seen})
		}
		osUnready := node.OS.Name + " not ready"
		// Each state has the causes of the milder ones, through which a node passes as it recovers.
		switch reported := node.Object.Status.NodeInfo.BootID; {
		case node.Unreachable != "":
			add("ready", fmt.Sprintf("does not answer %s (%s)", node.OS.Access(), node.Unreachable), "unreachable", "NotReady", osUnready)
		case !node.Ready():
			add("ready", "is not Ready", "NotReady", osUnready)
		case reported != node.BootID && node.BootID != "":
			add("ready", "has not reported to Kubernetes since it booted", "NotReady", osUnready)
		case node.Unready != "":
			add("ready", fmt.Sprintf("is not ready in %s (%s)", node.OS.Name, node.Unready), osUnready)
		}
		if node.API.Problem != "" && node.Unreachable == "" {
			add("api", "has an API server that "+node.API.Problem, "API server")
		}
		for _, condition := range node.Object.Status.Conditions {
			switch condition.Type {
			case corev1.NodeDiskPressure, corev1.NodeMemoryPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
				if condition.Status == corev1.ConditionTrue {
					add(string(condition.Type), "reports "+string(condition.Type), string(condition.Type))
				}
			}
		}
	}
	return problems
}

func etcdProblems(etcd cluster.Etcd, controlPlanes []cluster.Node) (problems []cluster.Problem) {
	for _, member := range etcd.Members {
		if (member.Node != "" || etcd.External) && member.Problem != "" {
			problems = append(problems, memberProblem(member, fmt.Sprintf("has an unhealthy etcd member (%s)", member.Problem)))
		}
	}
	for _, finding := range guard.EtcdHealthy(etcd, controlPlanes) {
		seen := strings.TrimPrefix(finding.Subject+": "+strings.TrimSuffix(finding.Seen, "."), ": ")
		problems = append(problems, cluster.Problem{
			Key: "etcd/" + seen, Area: cluster.AreaEtcd, Subject: "etcd", Seen: "is not healthy (" + seen + ")", Advice: finding.Next,
		})
	}
	return problems
}

func memberProblem(member cluster.Member, seen string) cluster.Problem {
	host := cmp.Or(member.Node, member.Hostname)
	return cluster.Problem{Key: "node/" + host + "/etcd", Causes: []string{"etcd member"}, Subject: host, Node: member.Node, Seen: seen}
}

// raftMark is where the log stood when the rest of the cluster was first seen healthy. The log never rests, so members
// are held to that mark and not to each other.
type raftMark uint64

func (m *raftMark) behind(etcd cluster.Etcd) (problems []cluster.Problem) {
	if *m == 0 {
		for _, member := range etcd.Members {
			*m = max(*m, raftMark(member.RaftIndex))
		}
	}
	for _, member := range etcd.Members {
		if (member.Node != "" || etcd.External) && member.AppliedIndex < uint64(*m) {
			problems = append(problems, memberProblem(member, fmt.Sprintf("has not caught up with etcd's raft index %d", *m)))
		}
	}
	return append(problems, etcdProblems(etcd, nil)...)
}
