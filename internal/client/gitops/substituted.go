package gitops

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// substitutedSecrets lists the texts that a Kustomization has filled into a HelmRelease's values from its Secrets.
// The HelmRelease holds them in clear, with nothing to tell them from other values.
func (o objects) substitutedSecrets(ctx context.Context, release helmRelease, values cluster.Values) (found []string, err error) {
	id := builtBy(release.Metadata.Labels)
	name, namespace := id.Name, id.Namespace
	if name == "" {
		return nil, nil
	}
	var owner kustomization
	object, err := o.read(ctx, schema.GroupVersionResource{Group: kustomizations.group, Version: "v1", Resource: "kustomizations"}, namespace, name)
	if object != nil {
		err = decode(*object, &owner)
	}
	if err != nil {
		return nil, err
	}
	leaves := texts(map[string]any(values))
	for _, ref := range owner.Spec.PostBuild.SubstituteFrom {
		if ref.Kind != secrets.name {
			continue
		}
		source, err := o.holder(ctx, ref.Kind, namespace, ref.Name)
		variables, undecoded := contents(source)
		if err := cmp.Or(err, undecoded); err != nil {
			return nil, err
		}
		for _, variable := range variables {
			// Flux drops the line breaks of a variable.
			text := strings.ReplaceAll(variable, "\n", "")
			if slices.ContainsFunc(leaves, func(leaf string) bool { return leaf == text || !secret.Common(text) && strings.Contains(leaf, text) }) {
				found = append(found, text)
			}
		}
	}
	return found, nil
}
