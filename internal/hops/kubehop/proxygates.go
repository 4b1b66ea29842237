package kubehop

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
)

// proxyGates reads the feature gates in kube-proxy's config file. kubeadm, and Talos from 1.14 on, mount that from a ConfigMap.
func proxyGates(ctx context.Context, core kubernetes.Interface, pod corev1.PodSpec, container corev1.Container) (map[string]bool, error) {
	name, key := configMapOf(pod, container)
	if name == "" {
		return nil, nil
	}
	var configMap *corev1.ConfigMap
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		configMap, err = core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		return err
	})
	// A check may run with an account that reads no ConfigMaps.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	var config struct{ FeatureGates map[string]bool }
	if err == nil {
		err = yaml.Unmarshal([]byte(configMap.Data[key]), &config)
	}
	if err != nil {
		return nil, fmt.Errorf("reading kube-proxy's config in ConfigMap kube-system/%s: %w", name, err)
	}
	return config.FeatureGates, nil
}

// configMapOf finds the file that --config names. The name is empty if no ConfigMap holds it.
func configMapOf(pod corev1.PodSpec, container corev1.Container) (name, key string) {
	for _, arg := range slices.Concat(container.Command, container.Args) {
		file, isConfig := strings.CutPrefix(arg, "--config=")
		for _, mount := range container.VolumeMounts {
			i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
			if isConfig && i >= 0 && path.Dir(file) == path.Clean(mount.MountPath) {
				return pod.Volumes[i].ConfigMap.Name, path.Base(file)
			}
		}
	}
	return "", ""
}
