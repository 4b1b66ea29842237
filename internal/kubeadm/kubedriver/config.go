package kubedriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

const endpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"

// config is what kubeadm believes of the cluster.
type config struct {
	APIVersion, KubernetesVersion, ImageRepository string
	DNS                                            struct{ Disabled bool }
	Etcd                                           struct{ Local struct{ ImageTag string } }
	// whole is all of the ClusterConfiguration, and kubelet the text of the kubelets' config.
	whole   unstructured.Unstructured
	kubelet string
}

func readConfig(ctx context.Context, k *kube.Client) (*config, error) {
	read := func(name, key string) (text string, err error) {
		err = kube.Retry(ctx, func(ctx context.Context) error {
			found, err := k.Core.CoreV1().ConfigMaps(kube.Namespace).Get(ctx, name, metav1.GetOptions{})
			text = found.Data[key]
			return err
		})
		if err == nil && text == "" {
			err = errors.New("it has no " + key)
		}
		if err != nil {
			return "", fmt.Errorf("kubeadm upgrades a cluster from the ConfigMap kube-system/%s: %w", name, err)
		}
		return text, nil
	}
	c := &config{}
	text, err := read("kubeadm-config", "ClusterConfiguration")
	if err != nil {
		return nil, err
	}
	if errors.Join(yaml.Unmarshal([]byte(text), c), yaml.Unmarshal([]byte(text), &c.whole.Object)) != nil {
		return nil, errors.New("the ClusterConfiguration in the ConfigMap kube-system/kubeadm-config does not parse")
	}
	c.kubelet, err = read("kubelet-config", "kubelet")
	return c, err
}

// initConfig holds what kubeadm's upgrade takes from the node itself.
type initConfig struct {
	APIVersion       string `json:"apiVersion"`
	Kind             string `json:"kind"`
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
		BindPort         uint16 `json:"bindPort,omitempty"`
	} `json:"localAPIEndpoint"`
	NodeRegistration struct {
		Name      string `json:"name"`
		CRISocket string `json:"criSocket"`
	} `json:"nodeRegistration"`
	Patches struct {
		Directory string `json:"directory,omitempty"`
	} `json:"patches"`
}

// forHost gives the config with which `kubeadm init` writes what its upgrade to a version would. The upgrade's own dry
// run leaves etcd out, and writes to /etc/kubernetes.
func (c *config) forHost(h *host, at version.Version, kubelet bool) (string, error) {
	own := initConfig{APIVersion: c.APIVersion, Kind: "InitConfiguration"}
	own.LocalAPIEndpoint.AdvertiseAddress = h.node.Address
	// Without one, kubeadm fails where it finds two runtimes. Nothing connects to it.
	own.NodeRegistration.Name, own.NodeRegistration.CRISocket = h.node.Name, "unix:///run/containerd/containerd.sock"
	if server := h.Manifests[cluster.APIServer]; server != nil {
		if endpoint, err := netip.ParseAddrPort(server.Annotations[endpointAnnotation]); err == nil {
			own.LocalAPIEndpoint.AdvertiseAddress, own.LocalAPIEndpoint.BindPort = endpoint.Addr().String(), endpoint.Port()
		}
	}
	if len(h.Patches) > 0 {
		own.Patches.Directory = kubeadm.PatchDir
	}
	whole := c.whole.DeepCopy().Object
	whole["kubernetesVersion"] = at.Tag()
	rest := ""
	if kubelet {
		// kubeadm would take a worker's lone ca.crt for an incomplete external authority.
		whole["certificatesDir"], rest = "/nonexistent", "---\n"+c.kubelet
	}
	first, ownErr := yaml.Marshal(own)
	second, err := yaml.Marshal(whole)
	return string(first) + "---\n" + string(second) + rest, cmp.Or(ownErr, err)
}
