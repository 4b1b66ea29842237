// Package kubeonly is the driver for any cluster of which hop has only a kubeconfig. It can look and judge, and changes nothing.
package kubeonly

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const unread = "etcd, the hosts, and the kubelets' flags, which need hop:talosconfig on Talos or hop:ssh on kubeadm"

var errNoMachines = errors.New("hop has only a kubeconfig")

// Open gives the driver, for a cluster of that name.
func Open(clusterName string) driver.Open {
	return func(context.Context, string, func(context.Context) error) (driver.Machines, driver.Etcd, error) {
		return machines{clusterName}, etcd{}, nil
	}
}

type machines struct{ clusterName string }

var (
	_ kubehop.Distribution = machines{}
	_ charthop.Host        = machines{}
)

func (machines) Name() string { return cluster.Kubernetes.Title() }

func (machines) Owns(node *corev1.Node) (cluster.OS, bool) {
	return cluster.ReportedOS(node), node.Labels["type"] != "virtual-kubelet"
}

func (machines) ComponentSelectors() []string { return kube.UsualComponents() }

func (m machines) ClusterName(context.Context) (string, error) { return m.clusterName, nil }

func (machines) Kubeconfig(context.Context) ([]byte, error) {
	return nil, driver.ReadOnly{Unread: unread, NoMachines: true}
}

// Read takes the kubelet's word.
func (machines) Read(_ context.Context, node cluster.Node) (cluster.Machine, error) {
	return cluster.Machine{Nodename: node.Name, OS: node.OS, BootID: node.Object.Status.NodeInfo.BootID, Stage: "running"}, nil
}

func (machines) ReadFile(context.Context, string, string) ([]byte, error) { return nil, errNoMachines }

// CiliumNode holds nothing against a node that it cannot see.
func (machines) CiliumNode(_ context.Context, node cluster.Node) (guard.CiliumNode, error) {
	return guard.CiliumNode{Name: node.Name, HasBTF: true, AllowsModules: node.OS.Name != cluster.Talos.Title()}, nil
}

func (machines) Endpoints() []string                                  { return nil }
func (machines) Known(context.Context) []cluster.Node                 { return nil }
func (machines) Inspect(context.Context, *cluster.Node)               {}
func (machines) Logs(context.Context, cluster.Node) map[string][]byte { return nil }
func (machines) StuckIn(context.Context, cluster.Node) string         { return "" }
func (machines) Leftovers(cluster.Progress, cluster.Node) []string    { return nil }
func (machines) InlineManifests(cluster.Node) iter.Seq2[string, string] {
	return maps.All(map[string]string{})
}
func (machines) Kubernetes() kubehop.Driver { return kubernetes{} }
func (machines) Close()                     {}

type etcd struct{}

func (etcd) Status(context.Context, []cluster.Node) cluster.Etcd       { return cluster.Etcd{Unseen: true} }
func (etcd) MemberProblem(context.Context, cluster.Node) string        { return "" }
func (etcd) Snapshot(context.Context, cluster.Member, io.Writer) error { return errNoMachines }
func (etcd) Defragment(context.Context, cluster.Member) error          { return errNoMachines }
func (etcd) MoveLeader(context.Context, cluster.Member) error          { return errNoMachines }

// kubernetes plans a hop from the pods that the API shows. Its steps have no actions, and the runner never takes them.
type kubernetes struct{}

func (kubernetes) Traits() kubehop.Traits { return kubehop.Traits{NoHosts: true} }

func (kubernetes) Specs(_ context.Context, _ *session.Observation, node cluster.Node) (map[cluster.Process]cluster.Spec, error) {
	specs := map[cluster.Process]cluster.Spec{}
	for process, running := range node.Runs {
		if process != cluster.Proxy {
			specs[process] = cluster.Spec{Image: running.Image, Args: running.Args, EditedIn: "its command line"}
		}
	}
	return specs, nil
}

func (kubernetes) ProxyConfig(*session.Observation, *appsv1.DaemonSet) (kubehop.ProxyConfig, error) {
	return kubehop.ProxyConfig{}, nil
}

func (kubernetes) Plan(_ context.Context, _ *session.Observation, wanted kubehop.Rollout, p *plan.Plan) ([]cluster.Manifest, error) {
	for _, step := range wanted.Steps {
		p.Steps = append(p.Steps, step.Step)
	}
	return nil, nil
}
