package lab

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const year = 365 * 24 * time.Hour

// IssueTalosconfig writes another talosconfig and returns its path. Its endpoints are the control planes,
// and it names no node. A negative lifetime gives a certificate that has expired.
func (l *Lab) IssueTalosconfig(lifetime time.Duration, roles ...role.Role) (string, error) {
	config, err := l.secrets.Talosconfig(l.endpoints, lifetime, roles...)
	if err != nil {
		return "", err
	}
	content, err := config.Bytes()
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(l.Dir, "talosconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// TalosClient returns an administrator's client, for the caller to close. Options can name other endpoints
// or another talosconfig.
func (l *Lab) TalosClient(ctx context.Context, options ...client.OptionFunc) (*client.Client, error) {
	config, err := clientconfig.Open(l.Talosconfig)
	if err != nil {
		return nil, err
	}
	return client.New(ctx, append([]client.OptionFunc{client.WithConfig(config)}, options...)...)
}

// RESTConfig reaches Kubernetes as an operator does: at the cluster's endpoint, which goes down with the nodes.
func (l *Lab) RESTConfig() (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", l.Kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// Kube is for a test to arrange and inspect. With simulated nodes it works whenever etcd has a quorum.
func (l *Lab) Kube() kubernetes.Interface { return l.kube }

// Member is a node as Kubernetes lists it.
type Member struct {
	Name, Address string
	ControlPlane  bool
}

// Members lists the nodes of any engine, by name.
func (l *Lab) Members(ctx context.Context) (members []Member, err error) {
	nodes, err := l.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
		members = append(members, Member{node.Name, node.Status.Addresses[0].Address, controlPlane})
	}
	return members, nil
}

// AskAPIServer reads /readyz from one control plane's own API server.
func (l *Lab) AskAPIServer(ctx context.Context, node Member) error {
	config, err := l.RESTConfig()
	if err != nil {
		return err
	}
	endpoint, err := url.Parse(config.Host)
	if err != nil {
		return err
	}
	port := "6443"
	if l.Plane != nil {
		port = endpoint.Port()
	}
	config.Host, config.ServerName, config.Timeout = "https://"+net.JoinHostPort(node.Address, port), "kubernetes", 5*time.Second
	server, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return server.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}
