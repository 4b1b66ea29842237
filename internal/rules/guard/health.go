package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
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
		findings = addProblem(findings, HealthFinding(problem), problem)
	}
	if len(workloads) > 0 {
		findings = append(findings, Finding{
			Guard: WorkloadUnhealthy, Level: Warn,
			Seen: "Unhealthy now: " + spelling.Some(workloads, 10, "; ") + ".",
			Next: "The gates wait only for what was healthy when the hop began.",
		})
	}
	return findings
}

// addProblem gives a subject one finding, since one waiver names one subject.
func addProblem(findings []Finding, finding Finding, problem cluster.Problem) []Finding {
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Guard == finding.Guard && f.Subject == finding.Subject })
	if i < 0 {
		i, findings = len(findings), append(findings, finding)
	}
	if seen := "It " + problem.Seen + "."; !strings.Contains(findings[i].Seen, seen) {
		findings[i].Seen = strings.TrimSpace(findings[i].Seen + " " + seen)
	}
	causes := slices.Concat(splitProblems(findings[i].Problems), problem.Causes)
	findings[i].Problems = strings.Join(slices.Compact(slices.Sorted(slices.Values(causes))), ", ")
	return findings
}

// UnhealthySince judges what is red when a hop resumes. Nothing blocks, since the gates wait for whatever is not in
// the baseline. Each such subject has a finding of its own, for a waiver to name.
func UnhealthySince(problems []cluster.Problem, baseline []string) []Finding {
	var (
		awaited []Finding
		known   []cluster.Problem
	)
	for _, problem := range problems {
		if problem.Area == cluster.AreaEtcd || problem.Within(baseline) {
			known = append(known, problem)
			continue
		}
		finding := HealthFinding(problem)
		finding.Level, finding.SinceHopBegan = Warn, true
		finding.Next = strings.TrimSpace("It was healthier when the hop began, so the gates wait for it. " + problem.Advice)
		awaited = addProblem(awaited, finding, problem)
	}
	findings := Unhealthy(known)
	Soften(findings, NodeUnhealthy, StorageUnhealthy, CheckFailed)
	return append(findings, awaited...)
}

// HealthFinding gives the guard, the subject and the advice for a problem.
func HealthFinding(problem cluster.Problem) Finding {
	finding := Finding{Level: Block, Subject: problem.Subject}
	switch problem.Area {
	case cluster.AreaWorkloads:
		finding.Guard, finding.Level = WorkloadUnhealthy, Warn
	case cluster.AreaStorage:
		finding.Guard = StorageUnhealthy
		finding.Next = "Storage must be healthy before a hop. " + cmp.Or(problem.Advice, "Repair it first.")
	case cluster.AreaChecks:
		finding.Guard = CheckFailed
		finding.Next = "A check must pass before a hop, to say anything after it. Fix the check, or what it tests."
	default:
		finding.Guard = NodeUnhealthy
		finding.Next = "Nodes and etcd must be healthy before a hop. " + cmp.Or(problem.Advice, "Repair it first.")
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
