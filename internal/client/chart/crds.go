package chart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const establishTimeout = time.Minute

// CRDPlan is what a hop does about a chart's crds folder.
type CRDPlan struct {
	// Apply are those that are new or differ, and Diff is how.
	Apply diff.Objects
	Diff  diff.Diff
	// Live are those of Apply that exist, as they are.
	Live diff.Objects
	// Left says which ones differ and stay as they are, and why.
	Left       []string
	Rejections []cluster.Rejection
}

func (h *Helm) crds() dynamic.ResourceInterface {
	return h.kube.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
}

// PlanCRDs tries out a rendering's CRDs. skip, unless empty, is a reason to write none, and keep to change none that exists.
func (h *Helm) PlanCRDs(ctx context.Context, r *Release, crds diff.Objects, skip, keep string) (*CRDPlan, error) {
	plan := &CRDPlan{Apply: diff.Objects{}, Live: diff.Objects{}}
	for _, id := range crds.IDs() {
		if !id.IsCRD() {
			continue
		}
		live, err := h.crds().Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s: %w", id, err)
		}
		before, reason := diff.Objects{}, skip
		if err == nil {
			before[id], reason = live, cmp.Or(skip, h.otherManager(r, live), keep)
		}
		result, err := h.crds().Apply(ctx, id.Name, crds[id], metav1.ApplyOptions{DryRun: dryRun, FieldManager: fieldManager, Force: true})
		if err != nil {
			result = crds[id]
		}
		changes := diff.Compare(before, diff.Objects{id: result})
		switch {
		case len(changes) == 0:
		case reason != "":
			plan.Left = append(plan.Left, id.Name+" is left as it is: "+reason)
		default:
			plan.Apply[id], plan.Diff = crds[id], append(plan.Diff, changes...)
			maps.Copy(plan.Live, before)
			if err != nil {
				refusal := rejection(err, id)
				refusal.Object = id.String()
				plan.Rejections = append(plan.Rejections, *refusal)
			}
		}
	}
	return plan, nil
}

// otherManager tells of a CRD that several charts bundle, such as Gateway API's, and that something else keeps.
// Flux and Argo CD pay no heed to that.
func (h *Helm) otherManager(r *Release, crd *unstructured.Unstructured) string {
	if h.Owner != nil {
		return ""
	}
	if refusal := taken(r, crd); refusal != nil && refusal.Detail != "" && refusal.Detail != r.String() {
		return "Helm release " + refusal.Detail + " manages it"
	}
	if claims := cluster.ClaimsOn(crd); len(claims) > 0 && claims[0].Name != r.Name {
		return claims[0].String() + " manages it"
	}
	// Only the last to write the schemas counts. Programs that embed Helm have it in their names.
	var writers []string
	for _, entry := range crd.GetManagedFields() {
		if entry.Subresource == "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:versions"`) {
			writers = append(writers, entry.Manager)
		}
	}
	if len(writers) > 0 && !slices.ContainsFunc(writers, func(name string) bool { return strings.Contains(name, fieldManager) }) {
		return writers[0] + " manages it"
	}
	return ""
}

// Groups lists the API groups whose CRDs a diff adds or changes.
func Groups(changes diff.Diff) []string {
	var groups []string
	for _, object := range changes {
		if _, group, ok := strings.Cut(object.ID.Name, "."); ok && object.ID.IsCRD() {
			groups = append(groups, group)
		}
	}
	return groups
}

// ApplyCRD writes a CRD, and waits until its kind is served.
func (h *Helm) ApplyCRD(ctx context.Context, crd *unstructured.Unstructured) error {
	err := kube.Retry(ctx, func(ctx context.Context) error {
		_, err := h.crds().Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		return err
	})
	if err == nil {
		err = wait.For(ctx, establishTimeout, nil, func(context.Context) error { return h.served(crd) })
	}
	if err != nil {
		return fmt.Errorf("applying %s: %w", diff.Of(crd), err)
	}
	return nil
}

func (h *Helm) served(crd *unstructured.Unstructured) error {
	h.kube.Mapper.Reset()
	known, err := action.GetVersionSet(h.kube.Discovery)
	if err != nil {
		return err
	}
	for _, api := range servedBy(diff.Objects{diff.Of(crd): crd}) {
		if !known.Has(api) {
			return fmt.Errorf("the API server does not serve %s", api)
		}
	}
	return nil
}
