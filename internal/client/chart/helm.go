package chart

import (
	"fmt"
	"maps"
	"strconv"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/version"
)

// fieldManager is the helm command's. Under another name, Helm 4's next server-side apply would meet conflicts.
const fieldManager = "helm"

func init() { helmkube.ManagedFieldsManager = fieldManager }

// Helm renders and changes the releases of one namespace.
type Helm struct {
	// Owner, if set, has charts rendered and tried as that would apply them.
	Owner *Owner

	kube         *kube.Client
	namespace    string
	capabilities *chartutil.Capabilities
	// dropsNulls is true for a release of Helm 4.2 or later.
	dropsNulls bool
}

// New learns what the cluster serves now. Charts are rendered for the given Kubernetes, or else for the API server's.
func New(client *kube.Client, namespace string, kubernetes version.Version) (*Helm, error) {
	// An add-on earlier in this run may have brought new kinds.
	client.Mapper.Reset()
	capabilities := chartutil.DefaultCapabilities.Copy()
	var err error
	if capabilities.APIVersions, err = action.GetVersionSet(client.Discovery); err != nil {
		return nil, err
	}
	spelt := kubernetes.Tag()
	if kubernetes.IsZero() {
		server, err := client.Discovery.ServerVersion()
		if err != nil {
			return nil, fmt.Errorf("asking for the Kubernetes version: %w", err)
		}
		spelt = server.GitVersion
	}
	parsed, err := chartutil.ParseKubeVersion(spelt)
	if err != nil {
		return nil, err
	}
	capabilities.KubeVersion = *parsed
	return &Helm{kube: client, namespace: namespace, capabilities: capabilities}, nil
}

func (h *Helm) actions(capabilities *chartutil.Capabilities) (*action.Configuration, error) {
	config := &action.Configuration{Capabilities: capabilities}
	if err := config.Init(access{h.kube, h.namespace}, h.namespace, "secret", func(string, ...any) {}); err != nil {
		return nil, err
	}
	config.Releases.Driver = marking{driver.NewSecrets(keepingMethod{h.kube.Core.CoreV1().Secrets(h.namespace)})}
	return config, nil
}

// marking labels each revision as hop's in the very write that creates it, so no crash can leave that in doubt.
type marking struct{ driver.Driver }

func (m marking) Create(key string, revision *release.Release) error {
	labels := map[string]string{}
	maps.Copy(labels, revision.Labels)
	labels[markLabel] = strconv.Itoa(revision.Version)
	revision.Labels = labels
	return m.Driver.Create(key, revision)
}

// access hands Helm hop's own connection, so that it never looks for a kubeconfig.
type access struct {
	kube      *kube.Client
	namespace string
}

func (a access) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(a.kube.Config), nil }

func (a access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.kube.Discovery, nil
}

func (a access) ToRESTMapper() (meta.RESTMapper, error) { return a.kube.Mapper, nil }

func (a access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: a.namespace}})
}
