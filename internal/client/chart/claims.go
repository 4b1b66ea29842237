package chart

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const (
	claimKind = "PersistentVolumeClaim"
	// ownerDepth reaches from a claim through a StatefulSet and two custom resources.
	ownerDepth = 4
)

// claims are the cluster's volume claims that hold data, read on first use.
type claims struct {
	bound func() ([]corev1.PersistentVolumeClaim, error)
	// owner reads an owner's own owners.
	owner func(namespace string, ref metav1.OwnerReference) ([]metav1.OwnerReference, error)
}

func (h *Helm) newClaims(ctx context.Context) *claims {
	owners := map[types.UID][]metav1.OwnerReference{}
	return &claims{
		bound: sync.OnceValues(func() ([]corev1.PersistentVolumeClaim, error) {
			all, err := kube.List[corev1.PersistentVolumeClaim](ctx, h.kube.Core.CoreV1().PersistentVolumeClaims("").List, metav1.ListOptions{})
			return slices.DeleteFunc(all, func(claim corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == "" }), err
		}),
		owner: func(namespace string, ref metav1.OwnerReference) ([]metav1.OwnerReference, error) {
			// The claim of a pod is scratch space.
			if known, read := owners[ref.UID]; read || ref.Kind == "Pod" {
				return known, nil
			}
			named := &unstructured.Unstructured{Object: map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind}}
			named.SetNamespace(namespace)
			named.SetName(ref.Name)
			live, err := h.get(ctx, named)
			if owners[ref.UID] = nil; live != nil {
				owners[ref.UID] = live.GetOwnerReferences()
			}
			return owners[ref.UID], err
		},
	}
}

// deletedWith describes the claims that are an object itself, or that the garbage collector would delete after it.
func (c *claims) deletedWith(live *unstructured.Unstructured) (string, error) {
	all, err := c.bound()
	if err != nil {
		return "", err
	}
	var deleted []corev1.PersistentVolumeClaim
	for _, claim := range all {
		if live.GetNamespace() != "" && claim.Namespace != live.GetNamespace() {
			continue
		}
		owned, err := c.ownedBy(live.GetUID(), claim.Namespace, claim.OwnerReferences, ownerDepth)
		if err != nil {
			return "", err
		} else if owned || claim.UID == live.GetUID() {
			deleted = append(deleted, claim)
		}
	}
	return describeClaims(deleted), nil
}

func (c *claims) ownedBy(uid types.UID, namespace string, refs []metav1.OwnerReference, depth int) (bool, error) {
	for _, ref := range refs {
		if ref.UID == uid || depth == 0 {
			return ref.UID == uid, nil
		}
		above, err := c.owner(namespace, ref)
		if err != nil {
			return false, err
		}
		if owned, err := c.ownedBy(uid, namespace, above, depth-1); owned || err != nil {
			return owned, err
		}
	}
	return false, nil
}

// of describes a StatefulSet's claims from an ordinal on.
func (c *claims) of(set appsv1.StatefulSet, from int) (string, error) {
	all, err := c.bound()
	return describeClaims(slices.DeleteFunc(slices.Clone(all), func(claim corev1.PersistentVolumeClaim) bool {
		return claim.Namespace != set.Namespace || !slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
			ordinal, err := strconv.Atoi(strings.TrimPrefix(claim.Name, template.Name+"-"+set.Name+"-"))
			return err == nil && ordinal >= from
		})
	})), err
}

// leftBehind describes the claims of a StatefulSet that gives way to one of another name.
func (c *claims) leftBehind(live *unstructured.Unstructured, added diff.Objects) (string, error) {
	hasClaims := func(object *unstructured.Unstructured) bool {
		return len(statefulSet(object).Spec.VolumeClaimTemplates) > 0
	}
	if !hasClaims(live) || !slices.ContainsFunc(added.IDs(), func(id diff.ID) bool { return hasClaims(added[id]) }) {
		return "", nil
	}
	return c.of(statefulSet(live), 0)
}

// ScaledAway lists the claims that a StatefulSet deletes when a change gives it fewer replicas.
func (h *Helm) ScaledAway(ctx context.Context, live, next diff.Objects) (losses []cluster.Loss, err error) {
	claims := h.newClaims(ctx)
	for _, id := range live.IDs() {
		set := statefulSet(next[id])
		policy, replicas := set.Spec.PersistentVolumeClaimRetentionPolicy, ptr.Deref(set.Spec.Replicas, 1)
		if policy == nil || policy.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType || replicas >= ptr.Deref(statefulSet(live[id]).Spec.Replicas, 1) {
			continue
		}
		if deleted, err := claims.of(set, int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start+replicas)); err != nil {
			return nil, err
		} else if deleted != "" {
			losses = append(losses, cluster.Loss{Object: id.String(), What: fmt.Sprintf("scale it down to %d, which deletes %s", replicas, deleted)})
		}
	}
	return losses, nil
}

// HasVolumes reports whether any of some objects is a volume claim, or makes them.
func HasVolumes(objects diff.Objects) bool {
	return slices.ContainsFunc(objects.IDs(), func(id diff.ID) bool {
		return id.Kind == claimKind || len(statefulSet(objects[id]).Spec.VolumeClaimTemplates) > 0
	})
}

// statefulSet is empty for any other object, and for one that the API server would reject.
func statefulSet(object *unstructured.Unstructured) (set appsv1.StatefulSet) {
	if object != nil && diff.Of(object).IsWorkload() && object.GetKind() == "StatefulSet" {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set)
	}
	return set
}

func describeClaims(claims []corev1.PersistentVolumeClaim) string {
	if len(claims) == 0 {
		return ""
	}
	var (
		names []string
		size  resource.Quantity
	)
	for _, claim := range claims {
		names = append(names, claim.Namespace+"/"+claim.Name)
		size.Add(*claim.Spec.Resources.Requests.Storage())
	}
	return fmt.Sprintf("%s of %s (%s)", english.Plural(len(claims), "volume claim", ""), size.String(), spelling.Some(names, 3, ", "))
}
