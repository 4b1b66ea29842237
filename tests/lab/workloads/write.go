package workloads

import (
	"encoding/json"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// fields is a part of a custom resource, which has no Go type here.
type fields = map[string]any

// create makes an object, unless it exists.
func (p *pass) create(k kind, object metav1.Object) {
	if p.cached(k, object.GetNamespace(), object.GetName()) != nil {
		return
	}
	p.await("%s %s", k.name, object.GetName())
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err == nil {
		raw := &unstructured.Unstructured{Object: content}
		raw.SetGroupVersionKind(k.GroupVersion().WithKind(k.name))
		_, err = p.plane.Dynamic().Resource(k.GroupVersionResource).Namespace(object.GetNamespace()).Create(p.ctx, raw, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		p.fail(fmt.Errorf("creating %s %s: %w", k.name, object.GetName(), err))
	}
}

// remove deletes an object, if it exists.
func (p *pass) remove(k kind, namespace, name string) {
	if object := p.cached(k, namespace, name); object == nil || object.GetDeletionTimestamp() != nil {
		return
	}
	err := p.plane.Dynamic().Resource(k.GroupVersionResource).Namespace(namespace).Delete(p.ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		p.fail(fmt.Errorf("deleting %s %s: %w", k.name, name, err))
	}
}

// set merges a value into one top-level field of an object, unless it was the last value to go there. A change by
// a test therefore stays until the stand-in has something new to say.
func (p *pass) set(k kind, object metav1.Object, field string, value fields) {
	patch, err := json.Marshal(fields{field: value})
	key := string(object.GetUID()) + "/" + field
	if err == nil && p.written[key] == string(patch) {
		return
	}
	var subresources []string
	if field == "status" && k != applications {
		subresources = []string{"status"}
	}
	if err == nil {
		_, err = p.plane.Dynamic().Resource(k.GroupVersionResource).Namespace(object.GetNamespace()).
			Patch(p.ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, subresources...)
	}
	if err == nil {
		p.written[key] = string(patch)
	} else if !apierrors.IsNotFound(err) {
		p.fail(fmt.Errorf("setting the %s of %s %s: %w", field, k.name, object.GetName(), err))
	}
}

// put makes a custom resource or brings it up to date. It returns the object, or nil if that is new.
func (p *pass) put(k kind, meta metav1.ObjectMeta, spec, status fields) metav1.Object {
	object := p.cached(k, meta.Namespace, meta.Name)
	if object == nil {
		p.create(k, &struct {
			metav1.ObjectMeta `json:"metadata"`
			Spec              fields `json:"spec"`
		}{meta, spec})
		return nil
	}
	p.set(k, object, "spec", spec)
	p.set(k, object, "status", status)
	return object
}

// keepBudget makes a disruption budget.
func (p *pass) keepBudget(meta metav1.ObjectMeta, selector map[string]string, minAvailable int) {
	p.create(budgets, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector}, MinAvailable: new(intstr.FromInt(minAvailable)),
	}})
}

func ownedBy(k kind, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: k.apiVersion(), Kind: k.name, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}
