package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Diagnostics sums up a cluster before a hop, so that "was it like this before?" has an answer.
// The first three columns of its first table are stored data, which DiagnosedNodes reads.
func Diagnostics(c *cluster.Cluster, workloads *cluster.Workloads) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)

	fmt.Fprintln(table, "NODE\tADDRESS\tTALOS\tKUBERNETES\tREADY\tCORDONED\tFREE\tPROBLEM\tSCHEMATIC\tEXTENSIONS")
	for _, n := range c.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%t\t%t\t%s\t%s\t%s\t%s\n", n.Name, n.Address, n.OS.Version.Tag(), n.KubernetesVersion().Tag(),
			n.Ready(), n.Object.Spec.Unschedulable, humanize.IBytes(n.Disk.Available), cmp.Or(n.Unreachable, n.Unready, "-"),
			cmp.Or(n.Talos.Schematic, "-"), strings.Join(n.Talos.ExtensionNames(), ","))
	}

	fmt.Fprintln(table, "\nETCD MEMBER\tID\tVERSION\tLEADER\tRAFT INDEX\tBYTES\tIN USE\tPROBLEM")
	for _, m := range c.Etcd.Members {
		fmt.Fprintf(table, "%s\t%x\t%s\t%t\t%d\t%d\t%d\t%s\n", m.Hostname, m.ID, m.Version, m.Leader, m.RaftIndex, m.DBSize, m.DBSizeInUse, cmp.Or(m.Problem, "-"))
	}

	fmt.Fprintln(table, "\nPOD\tNODE\tPHASE\tREADY\tRESTARTS")
	for i := range workloads.Pods {
		pod := &workloads.Pods[i]
		fmt.Fprintf(table, "%s/%s\t%s\t%s\t%t\t%d\n", pod.Namespace, pod.Name, cmp.Or(pod.Spec.NodeName, "-"), pod.Status.Phase, cluster.PodReady(pod), restarts(pod))
	}
	table.Flush()
	return Printable(text.String())
}

// DiagnosedNodes reads each node's name, address, role and versions back. A control plane that was off is still a
// member of etcd, and still has its API server's pod.
func DiagnosedNodes(diagnostics string) (nodes []cluster.Node) {
	_, later, _ := strings.Cut(diagnostics, "\nETCD MEMBER")
	for _, line := range strings.Split(diagnostics, "\n")[1:] {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			break
		}
		node := cluster.Node{Name: fields[0], Address: fields[1]}
		node.OS.Version, _ = version.Parse(fields[2])
		if kubernetes, err := version.Parse(append(fields, "")[3]); err == nil {
			node.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: kubernetes}}
		}
		node.ControlPlane = strings.Contains(later, "\n"+node.Name+" ") || strings.Contains(later, "\nkube-system/kube-apiserver-"+node.Name+" ")
		nodes = append(nodes, node)
	}
	return nodes
}

func restarts(pod *corev1.Pod) (count int32) {
	for _, container := range pod.Status.ContainerStatuses {
		count += container.RestartCount
	}
	return count
}
