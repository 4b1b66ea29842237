package talos

import (
	"context"
	"net/url"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	clusterres "github.com/siderolabs/talos/pkg/machinery/resources/cluster"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Peers lists where the cluster's nodes may be, without Kubernetes: by discovery, by etcd, and last the endpoints. One
// node may be there several times, and an endpoint may be no node.
func (c *Client) Peers(ctx context.Context) (peers []cluster.Node) {
	// Discovery may be off, and etcd down.
	_ = c.read(ctx, anyNode, func(ctx context.Context, api *client.Client) error {
		members, err := safe.StateListAll[*clusterres.Member](ctx, api.COSI)
		for member := range members.All() {
			if spec := member.TypedSpec(); len(spec.Addresses) > 0 {
				peers = append(peers, cluster.Node{Name: spec.Hostname, Address: spec.Addresses[0].String(), ControlPlane: spec.MachineType.IsControlPlane()})
			}
		}
		return err
	})
	bounded, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	_ = c.read(bounded, anyNode, func(ctx context.Context, api *client.Client) error {
		list, err := api.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
		for _, message := range list.GetMessages() {
			for _, member := range message.GetMembers() {
				for _, peer := range member.GetPeerUrls() {
					if address, err := url.Parse(peer); err == nil {
						peers = append(peers, cluster.Node{Name: member.GetHostname(), Address: address.Hostname(), ControlPlane: true})
					}
				}
			}
		}
		return err
	})
	for _, host := range c.Hosts() {
		peers = append(peers, cluster.Node{Address: host})
	}
	return peers
}

// ClusterName is the name in the machine configs.
func (c *Client) ClusterName(ctx context.Context) (name string, err error) {
	err = c.read(ctx, anyNode, func(ctx context.Context, api *client.Client) error {
		info, err := safe.StateGetByID[*clusterres.Info](ctx, api.COSI, clusterres.InfoID)
		if err == nil {
			name = info.TypedSpec().ClusterName
		}
		return err
	})
	return name, err
}

// MemberProblem says why a control plane's etcd is in no quorum, or is empty.
func (c *Client) MemberProblem(ctx context.Context, node cluster.Node) string {
	switch status := c.memberStatus(ctx, node); {
	case status.err != nil:
		return "its etcd does not answer"
	case status.GetLeader() == 0:
		return "its etcd sees no leader"
	}
	return ""
}
