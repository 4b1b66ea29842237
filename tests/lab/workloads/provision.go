package workloads

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	longhornDriver = "driver.longhorn.io"
	localDriver    = "rancher.io/local-path"
	selectedNode   = "volume.kubernetes.io/selected-node"

	// NodesAnnotation lists nodes, with commas between them. On a Longhorn claim or Volume it says where the
	// replicas lie, and so how many there are. On a CloudNativePG Cluster it says where the instances start.
	NodesAnnotation = "lab.hop/nodes"
)

// VolumeName names the PersistentVolume of a claim, and its Longhorn Volume.
func VolumeName(namespace, claim string) string { return "pvc-" + namespace + "-" + claim }

func (p *pass) provision() {
	for _, claim := range all[corev1.PersistentVolumeClaim](p.Workloads, claims) {
		if claim.Spec.VolumeName != "" || claim.Spec.StorageClassName == nil {
			continue
		}
		class := one[storagev1.StorageClass](p.Workloads, storageClasses, "", *claim.Spec.StorageClassName)
		switch {
		case class == nil:
		case class.Provisioner == longhornDriver:
			p.provisionLonghorn(claim, class)
		case class.Provisioner == localDriver && claim.Annotations[selectedNode] != "":
			p.provisionLocal(claim)
		}
	}
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: VolumeName(claim.Namespace, claim.Name)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
	}
}

func (p *pass) provisionLocal(claim *corev1.PersistentVolumeClaim) {
	pv := volumeFor(claim)
	pv.Spec.Local = &corev1.LocalVolumeSource{Path: "/var/mnt/local/" + pv.Name}
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{
			Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{claim.Annotations[selectedNode]},
		}},
	}}}}
	p.create(persistentVolumes, pv)
}

func (p *pass) provisionLonghorn(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) {
	pv := volumeFor(claim)
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: longhornDriver, VolumeHandle: pv.Name}
	if p.informer(longhornVolumes) == nil {
		p.await("Longhorn's Setting node-drain-policy, for claim %s", claim.Name)
		return
	}
	v := &longhornVolume{ObjectMeta: metav1.ObjectMeta{Name: pv.Name, Namespace: longhornNamespace}}
	v.Spec.Size = strconv.FormatInt(claim.Spec.Resources.Requests.Storage().Value(), 10)
	v.Spec.NumberOfReplicas, _ = strconv.Atoi(class.Parameters["numberOfReplicas"]) // As in Longhorn, it is optional.
	v.Spec.NumberOfReplicas = cmp.Or(len(listedNodes(claim)), v.Spec.NumberOfReplicas, defaultReplicas)
	v.Annotations = map[string]string{NodesAnnotation: claim.Annotations[NodesAnnotation]}
	p.create(longhornVolumes, v)
	p.create(persistentVolumes, pv)
}

func listedNodes(object metav1.Object) []string {
	return strings.FieldsFunc(object.GetAnnotations()[NodesAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
}
