package workloads

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is a kind of object that the stand-ins read or write.
type kind struct {
	schema.GroupVersionResource
	name string
}

func newKind(apiVersion, resource, name string) kind {
	gv, _ := schema.ParseGroupVersion(apiVersion) // The versions below are well formed.
	return kind{gv.WithResource(resource), name}
}

func (k kind) apiVersion() string { return k.GroupVersion().String() }

var (
	pods               = newKind("v1", "pods", "Pod")
	nodes              = newKind("v1", "nodes", "Node")
	services           = newKind("v1", "services", "Service")
	claims             = newKind("v1", "persistentvolumeclaims", "PersistentVolumeClaim")
	persistentVolumes  = newKind("v1", "persistentvolumes", "PersistentVolume")
	statefulSets       = newKind("apps/v1", "statefulsets", "StatefulSet")
	budgets            = newKind("policy/v1", "poddisruptionbudgets", "PodDisruptionBudget")
	endpointSlices     = newKind("discovery.k8s.io/v1", "endpointslices", "EndpointSlice")
	storageClasses     = newKind("storage.k8s.io/v1", "storageclasses", "StorageClass")
	validatingWebhooks = newKind("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")
	mutatingWebhooks   = newKind("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration")
	crds               = newKind("apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition")

	longhornVolumes  = newKind("longhorn.io/v1beta2", "volumes", "Volume")
	longhornReplicas = newKind("longhorn.io/v1beta2", "replicas", "Replica")
	longhornNodes    = newKind("longhorn.io/v1beta2", "nodes", "Node")
	longhornSettings = newKind("longhorn.io/v1beta2", "settings", "Setting")
	instanceManagers = newKind("longhorn.io/v1beta2", "instancemanagers", "InstanceManager")
	postgresClusters = newKind("postgresql.cnpg.io/v1", "clusters", "Cluster")
	cephClusters     = newKind("ceph.rook.io/v1", "cephclusters", "CephCluster")
	applications     = newKind("argoproj.io/v1alpha1", "applications", "Application")
	kustomizations   = newKind("kustomize.toolkit.fluxcd.io/v1", "kustomizations", "Kustomization")
	helmReleases     = newKind("helm.toolkit.fluxcd.io/v2", "helmreleases", "HelmRelease")

	builtInKinds = []kind{
		pods, nodes, services, claims, statefulSets, budgets, endpointSlices, storageClasses, validatingWebhooks, mutatingWebhooks,
	}
	customKinds = []kind{
		longhornVolumes, longhornReplicas, longhornNodes, longhornSettings, instanceManagers,
		postgresClusters, cephClusters, applications, kustomizations, helmReleases,
	}
)

// standInLabel marks the definitions and the workloads that this package installs.
const standInLabel = "lab.hop/stand-in"

const definition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, labels: {%[6]s: "true"}}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[4]s}
  versions:
  - name: %[3]s
    served: true
    storage: true
    subresources: {%[5]s}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func definitions(group string) []byte {
	var manifest strings.Builder
	for _, k := range slices.DeleteFunc(slices.Clone(customKinds), func(k kind) bool { return k.Group != group }) {
		subresources := "status: {}"
		if k == applications { // As in Argo CD, the status is part of the object.
			subresources = ""
		}
		fmt.Fprintf(&manifest, definition, k.Resource, k.Group, k.Version, k.name, subresources, standInLabel)
	}
	return []byte(manifest.String())
}
