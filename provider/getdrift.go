package provider

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/confighop"
)

type getDrift struct{ cluster *connection }

func (f *getDrift) Annotate(a infer.Annotator) {
	a.Describe(f, "Compares each node's machine config with the one that is wanted. It changes nothing, and shows no secret. "+
		"A node that does not answer is an error.")
}

type getDriftResult struct {
	InSync bool        `pulumi:"inSync"`
	Nodes  []NodeDrift `pulumi:"nodes"`
}

func (r *getDriftResult) Annotate(a infer.Annotator) {
	a.Describe(&r.InSync, "Whether every node is in sync. It is false where no config or patch was given to compare with.")
	a.Describe(&r.Nodes, "The nodes, control planes first.")
}

// NodeDrift is how one node stands against its wanted config.
type NodeDrift struct {
	Name              string   `pulumi:"name"`
	InSync            bool     `pulumi:"inSync"`
	Fields            []string `pulumi:"fields"`
	Managed           bool     `pulumi:"managed"`
	Staged            bool     `pulumi:"staged"`
	TalosVersion      string   `pulumi:"talosVersion"`
	KubernetesVersion string   `pulumi:"kubernetesVersion"`
	Schematic         string   `pulumi:"schematic"`
	Extensions        []string `pulumi:"extensions"`
}

// Annotate describes a node's drift.
func (d *NodeDrift) Annotate(a infer.Annotator) {
	a.Describe(d, "How one node stands against its wanted machine config.")
	a.Describe(&d.Name, "The name of its Kubernetes Node.")
	a.Describe(&d.InSync, "Whether it runs the wanted config.")
	a.Describe(&d.Fields, "A line for each field that differs, with secrets masked.")
	a.Describe(&d.Managed, "Whether any config or patch covers it.")
	a.Describe(&d.Staged, "Whether another config waits for its next boot.")
	a.Describe(&d.TalosVersion, "The Talos version that it runs.")
	a.Describe(&d.KubernetesVersion, "The lowest version among its Kubernetes components.")
	a.Describe(&d.Schematic, "The Image Factory ID of what it booted. Empty for an image from elsewhere.")
	a.Describe(&d.Extensions, "Its system extensions.")
}

func (f *getDrift) Invoke(ctx context.Context, req infer.FunctionRequest[spec.WantedConfig]) (resp infer.FunctionResponse[getDriftResult], err error) {
	secrets, _ := ctx.Value(secretsOfCall{}).([]string)
	wanted := req.Input.Wanted(userfile.ProjectDir(), secrets...)
	if err := wanted.Validate(); err != nil {
		return resp, err
	}
	session, err := f.cluster.open(ctx)
	if err != nil {
		return resp, err
	}
	drift, err := confighop.Drift(ctx, session.Session, wanted)
	if err != nil {
		return resp, err
	}
	resp.Output = getDriftResult{InSync: confighop.Compared(drift), Nodes: []NodeDrift{}}
	for _, d := range drift {
		resp.Output.InSync = resp.Output.InSync && d.InSync()
		resp.Output.Nodes = append(resp.Output.Nodes, NodeDrift{
			Name: d.Node, InSync: d.InSync(), Fields: append([]string{}, d.Fields...), Managed: d.Managed, Staged: d.Staged,
			TalosVersion: d.Talos, KubernetesVersion: d.Kubernetes, Schematic: d.Schematic, Extensions: append([]string{}, d.Extensions...),
		})
	}
	return resp, nil
}
