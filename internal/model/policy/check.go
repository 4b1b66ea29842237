package policy

import "time"

// Check is a named test of the operator's own. Exactly one of its kinds is set.
type Check struct {
	Name string
	// Timeout bounds one attempt.
	Timeout time.Duration

	Object   *ObjectCheck
	NodeFile *NodeFileCheck
	HTTP     *HTTPCheck
	PodExec  *PodExecCheck
	Network  *NetworkCheck
	Command  *CommandCheck
	// Alerts holds while none of them fires that began during the hop.
	Alerts *Alerts
}

// ObjectCheck holds when a CEL expression over `object` is true of every matching object, and there is at least one.
type ObjectCheck struct {
	APIVersion, Kind string
	// Namespace, Name and the label Selector narrow the objects down.
	Namespace, Name, Selector string
	Expression                string
}

// NodeFileCheck holds when a file exists on every node, with the given content if any.
type NodeFileCheck struct {
	Path string
	// Equals is compared with the content less surrounding space.
	Equals   *string
	Contains string
}

// HTTPCheck holds when a GET from the operator's machine gives the status and the text.
type HTTPCheck struct {
	URL      string
	Status   int
	Contains string
}

// PodExecCheck holds when a command succeeds, and prints the text, in every ready pod that matches.
type PodExecCheck struct {
	Namespace, Selector, Container string
	Command                        []string
	Contains                       string
}

// NetworkCheck holds when a fresh pod reaches another fresh pod, and resolves names, in time.
type NetworkCheck struct {
	Namespace, Image string
	// Resolve holds names to look up besides the cluster's own.
	Resolve []string
	Within  time.Duration
}

// CommandCheck holds when a command on the operator's machine exits with 0.
type CommandCheck struct {
	Args []string
	// Dir is the project's folder.
	Dir string
}
