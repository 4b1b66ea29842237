// Package kubeadmdriver is kubeadm as the engine, the Kubernetes hop and the chart hop see it.
package kubeadmdriver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/etcd"
	"github.com/hop-cluster/hop/internal/kubeadm/kubedriver"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Open reaches no host yet.
func Open(settings kubeadm.Settings) driver.Open {
	return func(_ context.Context, _ string, fence func(context.Context) error) (driver.Machines, driver.Etcd, error) {
		client, err := kubeadm.Connect(settings, fence)
		if err != nil {
			return nil, nil, err
		}
		m := machines{client, etcd.New(client)}
		return m, m.etcd, nil
	}
}

type machines struct {
	*kubeadm.Client
	etcd *etcd.Client
}

var (
	_ kubehop.Distribution = machines{}
	_ charthop.Host        = machines{}
	_ driver.Saver         = machines{}
	_ driver.Detached      = machines{}
)

func (machines) Name() string { return kubeadm.Name }

func (m machines) Hosts() *kubeadm.Client { return m.Client }

func (m machines) Close() {
	m.etcd.Close()
	m.Client.Close()
}

func (machines) Owns(node *corev1.Node) (cluster.OS, bool) {
	info := node.Status.NodeInfo
	other := info.OperatingSystem == "windows" || node.Labels["type"] == "virtual-kubelet" || strings.HasPrefix(info.OSImage, cluster.Talos.Title())
	return cluster.OS{Name: kubeadm.Name}, !other
}

func (machines) ComponentSelectors() []string { return kube.UsualComponents() }

func (m machines) ClusterName(context.Context) (string, error) { return m.Settings.ClusterName, nil }

func (machines) Kubeconfig(context.Context) ([]byte, error) { return nil, driver.ErrNoIssuer }

func (m machines) Endpoints() (hosts []string) {
	for _, node := range m.Known(context.Background()) {
		if node.ControlPlane && node.Address != node.Name {
			hosts = append(hosts, node.Address)
		}
	}
	return hosts
}

func (m machines) Inspect(_ context.Context, node *cluster.Node) {
	node.ControlPlane = m.IsControlPlane(*node)
}

func (machines) StuckIn(context.Context, cluster.Node) string { return "" }

func (machines) Leftovers(cluster.Progress, cluster.Node) []string { return nil }

func (m machines) Kubernetes() kubehop.Driver { return kubedriver.New(m.Client) }

func (m machines) CiliumNode(ctx context.Context, node cluster.Node) (guard.CiliumNode, error) {
	fields, err := m.Ask(ctx, node, kubeadm.Script("cilium", guard.SrcValidMarkFile, guard.BTFFile))
	return guard.CiliumNode{Name: node.Name, AllowsModules: true, HasBTF: fields.Word("btf") != "", SrcValidMark: fields.Word("mark") == "1"}, err
}

func (machines) InlineManifests(cluster.Node) iter.Seq2[string, string] {
	return maps.All(map[string]string{})
}

// Saves gives an archive of each node that answers, and etcd's members.
func (m machines) Saves(ctx context.Context, c *cluster.Cluster) (map[string][]byte, error) {
	archives := make([][]byte, len(c.Nodes))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(session.ParallelNodes)
	for i, node := range c.Nodes {
		if node.Unreachable == "" {
			reads.Go(func() (err error) {
				if archives[i], err = m.Archive(ctx, node); err != nil {
					return fmt.Errorf("saving the files of %s: %w", node.Name, err)
				}
				return nil
			})
		}
	}
	members, err := json.MarshalIndent(kubeadm.SavedEtcdOf(c.Etcd), "", "  ")
	files := map[string][]byte{kubeadm.EtcdFile: members}
	err = cmp.Or(reads.Wait(), err)
	for i, archive := range archives {
		if archive != nil {
			files[kubeadm.ArchiveFile(c.Nodes[i].Name)] = archive
		}
	}
	return files, err
}
