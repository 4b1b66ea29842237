package provider

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

type getCluster struct{ cluster *connection }

func (f *getCluster) Annotate(a infer.Annotator) {
	a.Describe(f, "Reads what the cluster runs now. It changes nothing.")
}

type getClusterArgs struct{}

type getClusterResult struct {
	ClusterID string             `pulumi:"clusterId"`
	Versions  map[string]string  `pulumi:"versions"`
	Nodes     []Node             `pulumi:"nodes"`
	LastHops  map[string]LastHop `pulumi:"lastHops"`
}

func (r *getClusterResult) Annotate(a infer.Annotator) {
	a.Describe(&r.ClusterID, "The UID of the `kube-system` namespace, as the setting `clusterId` takes it.")
	a.Describe(&r.Versions, "The lowest version that runs of `talos`, `kubernetes`, `cilium` and each add-on that the catalog knows. "+
		"It is empty for one whose version cannot be read.")
	a.Describe(&r.Nodes, "The Talos nodes, control planes first.")
	a.Describe(&r.LastHops, "The latest hop of each component that has made one.")
}

// Node is one Talos machine.
type Node struct {
	Name              string            `pulumi:"name"`
	Address           string            `pulumi:"address"`
	ControlPlane      bool              `pulumi:"controlPlane"`
	Ready             bool              `pulumi:"ready"`
	TalosVersion      string            `pulumi:"talosVersion"`
	KubernetesVersion string            `pulumi:"kubernetesVersion"`
	Platform          string            `pulumi:"platform"`
	SecureBoot        bool              `pulumi:"secureBoot"`
	Schematic         string            `pulumi:"schematic"`
	Extensions        map[string]string `pulumi:"extensions"`
	Unreachable       string            `pulumi:"unreachable"`
}

// Annotate describes a node.
func (n *Node) Annotate(a infer.Annotator) {
	a.Describe(n, "One Talos machine, as Kubernetes and Talos see it.")
	a.Describe(&n.Name, "The name of its Kubernetes Node.")
	a.Describe(&n.Address, "The address at which Talos reaches it.")
	a.Describe(&n.ControlPlane, "Whether it runs etcd and an API server.")
	a.Describe(&n.Ready, "Whether Kubernetes sees it as Ready.")
	a.Describe(&n.TalosVersion, "The Talos version that it runs.")
	a.Describe(&n.KubernetesVersion, "The lowest version among its Kubernetes components.")
	a.Describe(&n.Platform, "Its Talos platform, such as `metal`.")
	a.Describe(&n.SecureBoot, "Whether it booted with Secure Boot.")
	a.Describe(&n.Schematic, "The Image Factory ID of what it booted. Empty for an image from elsewhere.")
	a.Describe(&n.Extensions, "Its system extensions, name to version.")
	a.Describe(&n.Unreachable, "Why its Talos API did not answer, in which case what only Talos knows is empty. Empty when it did.")
}

func (f *getCluster) Invoke(ctx context.Context, _ infer.FunctionRequest[getClusterArgs]) (resp infer.FunctionResponse[getClusterResult], err error) {
	session, err := f.cluster.open(ctx)
	if err != nil {
		return resp, err
	}
	c, workloads, err := session.ObserveAll(ctx)
	if err != nil {
		return resp, err
	}
	result := getClusterResult{ClusterID: c.ID, Versions: map[string]string{}, Nodes: []Node{}, LastHops: map[string]LastHop{}}
	for component, v := range compat.Detect(session.Catalog, c, workloads) {
		result.Versions[string(component)] = component.Spell(v)
	}
	for _, node := range c.Nodes {
		result.Nodes = append(result.Nodes, describeNode(node))
	}
	for component, record := range c.Progress {
		if hop := lastHop(record); hop != nil {
			result.LastHops[string(component)] = *hop
		}
	}
	resp.Output = result
	return resp, nil
}

func describeNode(n cluster.Node) Node {
	extensions := map[string]string{}
	for _, extension := range n.Talos.Extensions {
		extensions[extension.Name] = extension.Version
	}
	return Node{
		Name: n.Name, Address: n.Address, ControlPlane: n.ControlPlane, Ready: n.Ready(),
		TalosVersion: n.OS.Version.Tag(), KubernetesVersion: n.KubernetesVersion().Tag(),
		Platform: n.Talos.Platform, SecureBoot: n.Talos.SecureBoot, Schematic: n.Talos.Schematic, Extensions: extensions,
		Unreachable: n.Unreachable,
	}
}
