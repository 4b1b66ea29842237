package spec

import (
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// Check is a test of the operator's own.
type Check struct {
	Name     string         `pulumi:"name"`
	Timeout  duration       `pulumi:"timeout,optional"`
	Object   *ObjectCheck   `pulumi:"object,optional"`
	NodeFile *NodeFileCheck `pulumi:"nodeFile,optional"`
	HTTP     *HTTPCheck     `pulumi:"http,optional"`
	PodExec  *PodExecCheck  `pulumi:"podExec,optional"`
	Network  *NetworkCheck  `pulumi:"network,optional"`
	Command  []string       `pulumi:"command,optional"`
	Alerts   *Alerts        `pulumi:"alerts,optional"`
}

// Annotate describes a check.
func (c *Check) Annotate(a infer.Annotator) {
	a.Describe(c, "A named test of exactly one kind. A preview lists `network`, `podExec` and `command` checks without running them.")
	a.Describe(&c.Name, "The name by which plans, findings and waivers know it.")
	a.Describe(&c.Timeout, fmt.Sprintf("How long one attempt may take. Default: `%s`; a network check gets %.0f minutes more than its `within`.",
		health.DefaultTimeout, health.DefaultNetworkTimeout.Minutes()))
	a.Describe(&c.Object, "A CEL expression over Kubernetes objects.")
	a.Describe(&c.NodeFile, "A file on every node.")
	a.Describe(&c.HTTP, "A GET request from your machine.")
	a.Describe(&c.PodExec, "A command in running pods.")
	a.Describe(&c.Network, "A timed test between two fresh pods, and of DNS.")
	a.Describe(&c.Command, "A program on your machine and its arguments, which must exit with 0. No shell reads them.")
	a.Describe(&c.Alerts, "Alerts of Alertmanager, none of which may fire that began during the hop.")
}

func (c Check) policy(dir string) policy.Check {
	check := policy.Check{
		Name: c.Name, Timeout: c.Timeout.or(0),
		Object: (*policy.ObjectCheck)(c.Object), NodeFile: (*policy.NodeFileCheck)(c.NodeFile),
		HTTP: (*policy.HTTPCheck)(c.HTTP), PodExec: (*policy.PodExecCheck)(c.PodExec), Alerts: (*policy.Alerts)(c.Alerts),
	}
	if n := c.Network; n != nil {
		check.Network = &policy.NetworkCheck{Namespace: n.Namespace, Image: n.Image, Resolve: n.Resolve, Within: n.Within.or(0)}
	}
	if c.Command != nil {
		check.Command = &policy.CommandCheck{Args: c.Command, Dir: dir}
	}
	return check
}

// ObjectCheck tests Kubernetes objects.
type ObjectCheck struct {
	APIVersion string `pulumi:"apiVersion"`
	Kind       string `pulumi:"kind"`
	Namespace  string `pulumi:"namespace,optional"`
	Name       string `pulumi:"name,optional"`
	Selector   string `pulumi:"selector,optional"`
	Expression string `pulumi:"expression"`
}

// Annotate describes an object check.
func (c *ObjectCheck) Annotate(a infer.Annotator) {
	a.Describe(c, "Holds when the expression is true of every matching object, and there is at least one.")
	a.Describe(&c.APIVersion, "The objects' API version, such as `apps/v1`.")
	a.Describe(&c.Kind, "The objects' kind, such as `Deployment`.")
	a.Describe(&c.Namespace, "The namespace to look in. Default: all.")
	a.Describe(&c.Name, "The name of the one object to test.")
	a.Describe(&c.Selector, "A label selector, such as `app=site`.")
	a.Describe(&c.Expression, "A CEL expression over `object`, such as `object.status.readyReplicas >= 2`.")
}

// NodeFileCheck tests a file on every node.
type NodeFileCheck struct {
	Path     string  `pulumi:"path"`
	Equals   *string `pulumi:"equals,optional"`
	Contains string  `pulumi:"contains,optional"`
}

// Annotate describes a node file check.
func (c *NodeFileCheck) Annotate(a infer.Annotator) {
	a.Describe(c, "Holds when a file exists on every node, with the given content if any.")
	a.Describe(&c.Path, "The file's absolute path, such as `/proc/sys/net/ipv4/conf/all/src_valid_mark`.")
	a.Describe(&c.Equals, "Its whole content, less surrounding space.")
	a.Describe(&c.Contains, "Text that it must hold.")
}

// HTTPCheck tests a URL.
type HTTPCheck struct {
	URL      string `pulumi:"url"`
	Status   int    `pulumi:"status,optional"`
	Contains string `pulumi:"contains,optional"`
}

// Annotate describes an HTTP check.
func (c *HTTPCheck) Annotate(a infer.Annotator) {
	a.Describe(c, "Holds when a GET request from your machine gets the status and the text.")
	a.Describe(&c.URL, "The `http` or `https` URL.")
	a.Describe(&c.Status, "The status to expect. Default: 200.")
	a.Describe(&c.Contains, "Text that the body must hold.")
}

// PodExecCheck tests a command in pods.
type PodExecCheck struct {
	Namespace string   `pulumi:"namespace"`
	Selector  string   `pulumi:"selector"`
	Container string   `pulumi:"container,optional"`
	Command   []string `pulumi:"command"`
	Contains  string   `pulumi:"contains,optional"`
}

// Annotate describes a pod exec check.
func (c *PodExecCheck) Annotate(a infer.Annotator) {
	a.Describe(c, "Holds when a command succeeds, and prints the text, in every ready pod that matches.")
	a.Describe(&c.Namespace, "The pods' namespace.")
	a.Describe(&c.Selector, "The pods' label selector, such as `k8s-app=cilium`.")
	a.Describe(&c.Container, "The container to run it in, where a pod has several.")
	a.Describe(&c.Command, "The program and its arguments.")
	a.Describe(&c.Contains, "Text that it must print.")
}

// NetworkCheck tests the pod network.
type NetworkCheck struct {
	Namespace string   `pulumi:"namespace,optional"`
	Image     string   `pulumi:"image,optional"`
	Resolve   []string `pulumi:"resolve,optional"`
	Within    duration `pulumi:"within,optional"`
}

// Annotate describes a network check.
func (c *NetworkCheck) Annotate(a infer.Annotator) {
	a.Describe(c, "Holds when a fresh pod reaches another fresh pod, and resolves names, in time.")
	a.Describe(&c.Namespace, "The namespace for the two pods. Default: `default`.")
	a.Describe(&c.Image, "Their image, which needs BusyBox's tools. Default: `"+health.DefaultImage+"`.")
	a.Describe(&c.Resolve, "Names to look up besides the cluster's own.")
	a.Describe(&c.Within, fmt.Sprintf("How soon the one must reach the other, and DNS. Default: `%s`.", health.DefaultWithin))
}
