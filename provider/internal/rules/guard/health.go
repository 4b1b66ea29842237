package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/spelling"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

// Unhealthy judges what is red before a hop. Nodes, storage and checks block it; workloads get one warning in all.
// etcd as a whole is for EtcdSound to judge.
func Unhealthy(problems []cluster.Problem) []Finding {
	var (
		findings            []Finding
		workloads, subjects []string
	)
	for _, problem := range problems {
		if problem.Area == cluster.AreaEtcd {
			continue
		}
		if problem.Area == cluster.AreaWorkloads {
			if !slices.Contains(subjects, problem.Subject) {
				workloads, subjects = append(workloads, problem.String()), append(subjects, problem.Subject)
			}
			continue
		}
		finding := healthBlock(problem)
		finding.Seen = "It " + problem.Seen + "."
		// One waiver names one subject, so a subject gets one finding.
		if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Guard == finding.Guard && f.Subject == finding.Subject }); i >= 0 {
			findings[i].Seen += " " + finding.Seen
			continue
		}
		findings = append(findings, finding)
	}
	if len(workloads) > 0 {
		findings = append(findings, Finding{
			Guard: WorkloadUnhealthy, Level: Warn,
			Seen: "Unhealthy now: " + spelling.Some(workloads, 10, "; ") + ".",
			Next: "The gates wait only for what was well when the hop began.",
		})
	}
	return findings
}

// UnhealthySince judges what is red when a hop resumes. Nothing blocks, since the gates wait for whatever is not in
// the baseline. Each such workload has a finding of its own, for a waiver to name.
func UnhealthySince(problems []cluster.Problem, baseline []string) []Finding {
	var (
		turned []Finding
		others []cluster.Problem
	)
	for _, problem := range problems {
		switch {
		case problem.Area != cluster.AreaWorkloads || slices.Contains(baseline, problem.Key):
			others = append(others, problem)
		case !slices.ContainsFunc(turned, func(f Finding) bool { return f.Subject == problem.Subject }):
			turned = append(turned, Finding{
				Guard: WorkloadUnhealthy, Level: Warn, Subject: problem.Subject, Seen: "It " + problem.Seen + ", and was well when the hop began.",
				Next: "The gates wait for it. To go on without it, waive this guard with it as the subject.",
			})
		}
	}
	findings := Unhealthy(others)
	Soften(findings, NodeUnhealthy, StorageUnhealthy, CheckFailed)
	return append(findings, turned...)
}

func healthBlock(problem cluster.Problem) Finding {
	finding := Finding{Level: Block, Subject: problem.Subject}
	switch problem.Area {
	case cluster.AreaStorage:
		finding.Guard = StorageUnhealthy
		finding.Next = "Storage must be sound before a hop. " + cmp.Or(problem.Advice, "Repair it first.")
	case cluster.AreaChecks:
		finding.Guard = CheckFailed
		finding.Next = "A check must pass before a hop, to say anything after it. Fix the check, or what it tests."
	default:
		finding.Guard = NodeUnhealthy
		finding.Next = "Nodes and etcd must be sound before a hop. " + cmp.Or(problem.Advice, "Repair it first.")
	}
	return finding
}

// UngatedStorage names each CSI driver that has volumes, and that none of the gates in use watches.
func UngatedStorage(volumes []corev1.PersistentVolume, watched []string) (findings []Finding) {
	count := map[string]int{}
	for _, volume := range volumes {
		if csi := volume.Spec.CSI; csi != nil && !slices.ContainsFunc(watched, func(end string) bool { return strings.HasSuffix(csi.Driver, end) }) {
			count[csi.Driver]++
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(count)) {
		findings = append(findings, Finding{
			Guard: StorageUnhealthy, Level: Warn, Subject: driver,
			Seen: fmt.Sprintf("No gate watches this CSI driver (volumes: %d), so the next node reboots as soon as the pods are ready.", count[driver]),
			Next: "If it keeps its replicas on the nodes, add a check that holds only while they are in sync.",
		})
	}
	return findings
}
