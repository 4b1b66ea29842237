package charts

import (
	"context"
	"encoding/json"
	"fmt"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Helm would otherwise write under the name of the test's executable.
func init() { helmkube.ManagedFieldsManager = "helm" }

// TalosValues are the values without which Cilium does not run on Talos.
func TalosValues() map[string]any {
	return map[string]any{
		"ipam":   map[string]any{"mode": "kubernetes"},
		"cgroup": map[string]any{"autoMount": map[string]any{"enabled": false}, "hostRoot": "/sys/fs/cgroup"},
		"securityContext": map[string]any{"capabilities": map[string]any{
			"ciliumAgent": []any{
				"CHOWN", "KILL", "NET_ADMIN", "NET_RAW", "IPC_LOCK", "SYS_ADMIN", "SYS_RESOURCE", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID",
			},
			"cleanCiliumState": []any{"NET_ADMIN", "SYS_ADMIN", "SYS_RESOURCE"},
		}},
	}
}

// Install makes release kube-system/cilium as `helm install` would, with values laid over TalosValues.
// It does not wait for the pods.
func Install(ctx context.Context, config *rest.Config, folder, version string, values map[string]any) error {
	values, err := asFromFile(values)
	if err != nil {
		return err
	}
	return InstallAddon(ctx, config, folder, "cilium", "kube-system", version, chartutil.MergeTables(values, TalosValues()))
}

// InstallAddon makes a release named after its chart, and the namespace if there is none. It does not wait for the pods.
func InstallAddon(ctx context.Context, config *rest.Config, folder, name, namespace, version string, values map[string]any) error {
	chart, err := loader.Load(Archive(folder, name, version))
	if err != nil {
		return err
	}
	if values, err = asFromFile(values); err != nil {
		return err
	}
	helm, err := Helm(config, namespace)
	if err != nil {
		return err
	}
	install := action.NewInstall(helm)
	install.ReleaseName, install.Namespace, install.CreateNamespace = name, namespace, true
	// Fetching the OpenAPI document would take longer than all the rest.
	install.DisableOpenAPIValidation = true
	if _, err := install.RunWithContext(ctx, chart, values); err != nil {
		return fmt.Errorf("install %s %s: %w", name, version, err)
	}
	return nil
}

// asFromFile copies values into the types that Helm reads from a values file.
func asFromFile(values map[string]any) (map[string]any, error) {
	if values == nil {
		return map[string]any{}, nil
	}
	text, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	return chartutil.ReadValues(text)
}

// Helm is the Helm SDK for one namespace of a lab. It reads none of the user's Helm or kubectl settings.
func Helm(config *rest.Config, namespace string) (*action.Configuration, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	found, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	helm := &action.Configuration{}
	return helm, helm.Init(access{config, memory.NewMemCacheClient(found), namespace}, namespace, "secret", func(string, ...any) {})
}

type access struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (a access) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(a.config), nil }

func (a access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

func (a access) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(a.discovery), nil
}

func (a access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: a.namespace}})
}
