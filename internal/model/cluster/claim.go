package cluster

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Manager is a system, other than Helm's command line, that keeps objects in a cluster.
type Manager string

// The managers that would undo a hop.
const (
	FluxRelease       Manager = "Flux HelmRelease"
	FluxKustomization Manager = "Flux Kustomization"
	ArgoApplication   Manager = "Argo CD Application"
	InlineManifest    Manager = "Talos inline manifest"
)

// Controller names the program behind it.
func (m Manager) Controller() string {
	switch m {
	case ArgoApplication:
		return "Argo CD"
	case InlineManifest:
		return "Talos"
	}
	return "Flux"
}

// Claim is one manager's claim to an object or a release.
type Claim struct {
	Manager         Manager
	Namespace, Name string
}

func (c Claim) String() string {
	return string(c.Manager) + " " + strings.TrimPrefix(c.Namespace+"/"+c.Name, "/")
}

// ClaimsOn reads the marks that Flux and Argo CD leave on what they apply.
func ClaimsOn(object metav1.Object) []Claim {
	labels := object.GetLabels()
	application, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	application = cmp.Or(application, labels["argocd.argoproj.io/instance"])
	return slices.DeleteFunc([]Claim{
		{Manager: FluxRelease, Namespace: labels["helm.toolkit.fluxcd.io/namespace"], Name: labels["helm.toolkit.fluxcd.io/name"]},
		{Manager: FluxKustomization, Namespace: labels["kustomize.toolkit.fluxcd.io/namespace"], Name: labels["kustomize.toolkit.fluxcd.io/name"]},
		// Outside Argo CD's own namespace, the mark is namespace_name.
		{Manager: ArgoApplication, Name: application[strings.LastIndex(application, "_")+1:]},
	}, func(claim Claim) bool { return claim.Name == "" })
}
