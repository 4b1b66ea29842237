package spec

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/kubeadmdriver"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// SSH says how the hosts of a kubeadm cluster are reached.
type SSH struct {
	Config string            `pulumi:"config,optional"`
	User   string            `pulumi:"user,optional"`
	Hosts  map[string]string `pulumi:"hosts,optional"`
}

// Annotate describes the settings.
func (s *SSH) Annotate(a infer.Annotator) {
	a.Describe(s, "How hop reaches the hosts of a kubeadm cluster. Each host's key must be known already. The user is root, or has sudo without a password.")
	a.Describe(&s.Config, "A file that `ssh` reads in place of `~/.ssh/config`.")
	a.Describe(&s.User, "The user on every host. Default: the one in the SSH config.")
	a.Describe(&s.Hosts, "What `ssh` is given for a Node, or for a member of an external etcd, by its name. "+
		"Default: that name if the SSH config has a `HostName` for it, and otherwise its address.")
}

// Mirrors stand in for upstream's servers.
type Mirrors struct {
	Binaries string `pulumi:"binaries,optional"`
}

// Annotate describes the settings.
func (m *Mirrors) Annotate(a infer.Annotator) {
	a.Describe(m, "Where the hosts of a kubeadm cluster download from. Packages come from each host's own apt source.")
	a.Describe(&m.Binaries, "A server with the layout of `"+kubeadm.Releases+"`, for hosts whose kubelet is no package. Default: that one.")
}

// validateDriver finds the settings that belong to different distributions, or that a host could not use.
func (s Settings) validateDriver() error {
	mirror, err := url.Parse(s.Mirrors.Binaries)
	switch {
	case s.SSH != nil && s.Talosconfig+s.TalosContext != "":
		return errors.New("hop:talosconfig and hop:talosContext are only for Talos, and hop:ssh makes this a kubeadm cluster; take one out")
	case s.Mirrors.Binaries == "":
	case s.SSH == nil:
		return errors.New("hop:mirrors is only for kubeadm, and hop:ssh is not set")
	case err != nil || mirror.Scheme != "https" && mirror.Scheme != "http" || mirror.User != nil || mirror.RawQuery != "":
		return errors.New("hop:mirrors.binaries must be an http or https URL without a password or a query")
	}
	return nil
}

func (s Settings) openKubeadm(ctx context.Context, purpose session.Purpose) (*session.Session, error) {
	if s.Kubeconfig = cmp.Or(s.Kubeconfig, kube.UsualFile()); s.Kubeconfig == "" {
		return nil, errors.New("a kubeadm cluster needs an administrator's kubeconfig; set hop:kubeconfig")
	}
	config, err := kube.LoadConfig(s.Kubeconfig, s.KubeContext)
	if err != nil {
		return nil, err
	}
	return session.Open(ctx, s.Settings, purpose, kubeadmdriver.Open(kubeadm.Settings{
		Config: userfile.Path(s.SSH.Config), User: s.SSH.User, Hosts: s.SSH.Hosts, Binaries: strings.TrimRight(s.Mirrors.Binaries, "/"),
		ClusterName: kube.ContextName(s.Kubeconfig, s.KubeContext), Authority: config.CAData,
		Remembered: sync.OnceValue(func() []cluster.Node { return s.lastBackedUp(session.Fingerprint(string(config.CAData))) }),
	}))
}

// lastBackedUp gives the nodes of the cluster's newest backup, by which hop finds the hosts while the API is down.
func (s Settings) lastBackedUp(authority string) []cluster.Node {
	store, err := s.Store()
	if err != nil {
		return nil
	}
	folder := store.Newest(s.ClusterID, authority)
	if newest, err := backup.Open(folder); folder != "" && err == nil {
		return newest.ListedNodes()
	}
	return nil
}

// WithSSH makes the cluster kubeadm's. An argument that is empty leaves its setting as it is.
func (s Settings) WithSSH(config, user string) Settings {
	was := valueOr(s.SSH, SSH{})
	if s.SSH == nil && s.Talosconfig == os.Getenv("TALOSCONFIG") {
		s.Talosconfig = ""
	}
	s.SSH = &SSH{Config: cmp.Or(config, was.Config), User: cmp.Or(user, was.User), Hosts: was.Hosts}
	return s
}

// IsKubeadm reports whether kubeadm has set up a cluster.
func IsKubeadm(ctx context.Context, k *kube.Client) (bool, error) {
	_, err := k.Core.CoreV1().ConfigMaps(kube.Namespace).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
