package lab

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const year = 365 * 24 * time.Hour

// IssueTalosconfig writes another talosconfig and returns its path. Its endpoints are the control planes,
// and it names no node. A negative lifetime gives a certificate that has expired.
func (l *Lab) IssueTalosconfig(lifetime time.Duration, roles ...role.Role) (string, error) {
	config, err := l.Talos.Secrets.Talosconfig(l.Talos.Endpoints(), lifetime, roles...)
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

// Kube reaches the API server directly, for a test to arrange and inspect. It works whenever etcd has a quorum.
func (l *Lab) Kube() kubernetes.Interface { return l.Plane.Client() }
