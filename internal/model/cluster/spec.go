package cluster

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Spec is how a node starts a Kubernetes component, with the distribution's defaults filled in.
type Spec struct {
	Image string
	Args  []string
	// ExtraArgs names the flags that the operator has set, on a control plane.
	ExtraArgs []string
	// FeatureGates are those in the kubelet's configuration file. Those on a command line are in Args.
	FeatureGates map[string]bool
	// Settings are the top-level keys of that file.
	Settings []string
	// Annotations are those of a control plane's pod. They count the versions of its config.
	Annotations map[string]string
	// Outdated says that Talos has a newer config for the pod than it could render.
	Outdated bool
	// Unfinished says that the distribution's own tool has set the image, and has not come to its end.
	Unfinished bool
	// EditedIn says where the operator sets the flags, where that is no machine config.
	EditedIn string
}

// Manifest is one of the bootstrap manifests that a control plane renders: built in, inline or downloaded.
type Manifest struct {
	Name string
	// Objects may hold secrets.
	Objects []unstructured.Unstructured
}
