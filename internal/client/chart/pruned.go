package chart

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Pruned lists the CRDs whose next schema would have the API server drop fields from stored objects. Status does not
// count, since controllers write it again.
func (h *Helm) Pruned(ctx context.Context, crds diff.Objects) (losses []cluster.Loss, err error) {
	for _, id := range crds.IDs() {
		objects, err := h.kube.Named(ctx, id.Name, "")
		if err != nil {
			return nil, err
		} else if len(objects) == 0 {
			continue
		}
		schema, err := schemaOf(crds[id], objects[0].GroupVersionKind().Version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		} else if schema == nil {
			continue
		}
		var fields []string
		affected := 0
		for _, object := range objects {
			delete(object.Object, "status")
			if dropped := pruning.PruneWithOptions(object.Object, schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(dropped) > 0 {
				fields, affected = append(fields, dropped...), affected+1
			}
		}
		if slices.SortFunc(fields, strings.Compare); affected > 0 {
			losses = append(losses, cluster.Loss{Object: id.String(), What: fmt.Sprintf("give it a schema that drops %s from %s",
				spelling.Some(slices.Compact(fields), 3, ", "), english.Plural(affected, "stored object", ""))})
		}
	}
	return losses, nil
}

// schemaOf is nil where a CRD lacks the version. The API server refuses that while it has objects stored in it.
func schemaOf(object *unstructured.Unstructured, version string) (*structural.Structural, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return nil, err
	}
	for _, served := range crd.Spec.Versions {
		if served.Name != version || served.Schema == nil || served.Schema.OpenAPIV3Schema == nil {
			continue
		}
		var props apiextensions.JSONSchemaProps
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.Schema.OpenAPIV3Schema, &props, nil); err != nil {
			return nil, err
		}
		return structural.NewStructural(&props)
	}
	return nil, nil
}
