package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/provider/internal/version"
)

const installVersionKey = "installVersion"

// ForgetInstallVersion is the command that takes a mistaken install version out of the progress record.
const ForgetInstallVersion = `kubectl -n ` + Namespace + ` patch configmap ` + progressName + ` -p '{"data":{"` + installVersionKey + `":null}}'`

// InstallVersion is the version that the disks were first imaged with, or the zero Version if none was written down.
func (c *Client) InstallVersion(ctx context.Context) (version.Version, error) {
	var recorded version.Version
	stored, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, progressName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return recorded, nil
	} else if err != nil {
		return recorded, fmt.Errorf("reading the progress record: %w", err)
	}
	if err := recorded.UnmarshalText([]byte(stored.Data[installVersionKey])); err != nil {
		return recorded, fmt.Errorf("key %s of ConfigMap %s/%s is damaged: %w", installVersionKey, Namespace, progressName, err)
	}
	return recorded, nil
}

// RecordInstallVersion writes the install version into the progress record, where it outlasts a resource's state.
func (c *Client) RecordInstallVersion(ctx context.Context, v version.Version) error {
	whole := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: progressName, Labels: Labels()},
		Data:       map[string]string{installVersionKey: v.Tag()},
	}
	patch, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	configMaps := c.Core.CoreV1().ConfigMaps(Namespace)
	return Retry(ctx, func(ctx context.Context) error {
		_, err := configMaps.Patch(ctx, progressName, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, whole, metav1.CreateOptions{})
		}
		return err
	})
}
