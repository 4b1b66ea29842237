package realkubeadm

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"net/netip"
	"strings"
	"text/template"

	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// files holds templates. Those of the folder "setup" are used once. Each other folder is laid over a node's root.
//
//go:embed files
var files embed.FS

// facts is what the templates know of a node.
type facts struct {
	*Node
	Nodes, ControlPlanes  []*Node
	Kubespray, HasWorkers bool

	Gateway, Base, Endpoint, PodCIDR, ServiceCIDR, DNS string
	KubernetesRepository, OwnRepository                string
	User, Token, CertificateKey, Certificates          string
	KubeletSysctls                                     string
}

func (n *Node) facts() facts {
	c := n.cluster
	f := facts{
		Node: n, Nodes: c.nodes, ControlPlanes: c.controlPlanes(), Kubespray: c.kubespray(), HasWorkers: c.scenario.Workers > 0,
		Gateway: rig.Gateway, Base: Base, PodCIDR: rig.PodCIDR, ServiceCIDR: rig.ServiceCIDR, DNS: "10.96.0.10",
		KubernetesRepository: kubernetesRepository(n.Kubernetes), OwnRepository: ownRepository,
		User: User, Token: c.token, CertificateKey: c.certificateKey, Certificates: "/etc/kubernetes/pki",
		KubeletSysctls: parts.KubeletSysctls,
	}
	endpoint := c.nodes[0].Address
	if len(f.ControlPlanes) > 1 {
		endpoint = netip.MustParseAddr(rig.Gateway)
	}
	f.Endpoint = netip.AddrPortFrom(endpoint, rig.APIPort).String()
	if f.Kubespray {
		f.DNS, f.Certificates = "10.96.0.3", "/etc/kubernetes/ssl"
	}
	return f
}

// render fills in a template, which can use those of the folder "setup".
func (n *Node) render(path string) ([]byte, error) {
	text, readErr := files.ReadFile("files/" + path)
	setup, err := template.ParseFS(files, "files/setup/*")
	if err := errors.Join(readErr, err); err != nil {
		return nil, err
	}
	parsed, err := setup.New(path).Parse(string(text))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, n.facts())
	return out.Bytes(), err
}

// overlay writes a folder of templates into the node's root.
func (n *Node) overlay(t *parts.Tree, folder string) {
	t.Do(func() error {
		return fs.WalkDir(files, "files/"+folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := n.render(strings.TrimPrefix(path, "files/"))
			if err != nil {
				return err
			}
			mode := fs.FileMode(0o644)
			if bytes.HasPrefix(content, []byte("#!")) {
				mode = 0o755
			}
			t.WriteMode(strings.TrimPrefix(path, "files/"+folder), content, mode)
			return t.Err()
		})
	})
}
