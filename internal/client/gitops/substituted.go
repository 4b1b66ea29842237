package gitops

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	if err := o.readLive(ctx, schema.GroupVersionResource{Group: kustomizations.group, Version: "v1", Resource: "kustomizations"}, namespace, name, &owner); err != nil {
		return nil, err
	}
	leaves := texts(map[string]any(values))
	for _, ref := range owner.Spec.PostBuild.SubstituteFrom {
		if ref.Kind != secrets.name {
			continue
		}
		var source struct{ Data map[string]string }
		if err := o.readLive(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), namespace, ref.Name, &source); err != nil {
			return nil, err
		}
		for _, encoded := range source.Data {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			// Flux drops the line breaks of a variable.
			text := strings.ReplaceAll(string(decoded), "\n", "")
			if slices.ContainsFunc(leaves, func(leaf string) bool { return leaf == text || !secret.Common(text) && strings.Contains(leaf, text) }) {
				found = append(found, text)
			}
		}
	}
	return found, nil
}

// readLive decodes an object of the cluster, which stays zero if there is none.
func (o objects) readLive(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, into any) error {
	object, err := o.kube.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("finding out which of them are secret: %w", err)
	}
	return decode(*object, into)
}
