package kubeadm

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The files that kubeadm writes.
const (
	ManifestDir       = "/etc/kubernetes/manifests"
	KubeletConfigFile = "/var/lib/kubelet/config.yaml"
	// PatchDir is kubespray's. kubeadm itself remembers none.
	PatchDir = "/etc/kubernetes/patches"
)

// StaticPods lists those that kubeadm writes.
func StaticPods() []cluster.Process {
	return append(cluster.ControlPlaneProcesses(), cluster.EtcdProcess)
}

// Host is all that a Kubernetes hop reads of a node's host.
type Host struct {
	// Manifests holds kubeadm's static pods, and Strays names other files in their folder that have one of those pods.
	Manifests map[cluster.Process]*corev1.Pod
	Strays    []string
	Kubelet   Kubelet
	// Source is where the programs come from: deb, rpm or binary.
	Source   string
	CgroupV1 bool
	Patches  []string
	// Certificates are by their files.
	Certificates map[string]*x509.Certificate
	Job          Job
}

// Kubelet is the one that the unit starts.
type Kubelet struct {
	Version version.Version
	Args    []string
	// KubeadmFlags is the text of the file of flags that kubeadm maintains.
	KubeadmFlags string
	// ConfigFile is the file that it reads, and Config that file's text.
	ConfigFile, Config string
}

// KubeletSettings are those of its config that decide a hop.
type KubeletSettings struct {
	FeatureGates map[string]bool
	FailCgroupV1 *bool
}

// Settings is zero for a config that does not parse, with which the kubelet would not run.
func (k Kubelet) Settings() (settings KubeletSettings) {
	_ = yaml.Unmarshal([]byte(k.Config), &settings)
	return settings
}

// Survey reads a node's host.
func (c *Client) Survey(ctx context.Context, node cluster.Node) (*Host, error) {
	fields, err := c.Ask(ctx, node, Script("survey"))
	if err != nil {
		return nil, err
	}
	return parseHost(fields)
}

func parseHost(fields Fields) (*Host, error) {
	h := &Host{
		Manifests: map[cluster.Process]*corev1.Pod{}, Certificates: map[string]*x509.Certificate{}, Job: parseJob(fields),
		Source: fields.Word("source"), CgroupV1: fields.Word("cgroup") != "cgroup2fs", Patches: fields.Lines("patches"),
		Kubelet: Kubelet{Args: fields.Lines("args"), KubeadmFlags: fields["kubeadm-flags"], ConfigFile: fields.Word("config-file"), Config: fields["config"]},
	}
	var err error
	if h.Kubelet.Version, err = version.Parse(strings.TrimPrefix(fields.Word("kubelet"), "Kubernetes ")); err != nil {
		return nil, fmt.Errorf("the version of its kubelet: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if file, ok := strings.CutPrefix(name, "certificate "); ok {
			if chain, err := cert.ParseCertsPEM([]byte(fields[name])); err == nil {
				h.Certificates[file] = chain[0]
			}
		} else if path.Dir(name) == ManifestDir {
			if err := h.addManifest(name, fields[name]); err != nil {
				return nil, err
			}
		}
	}
	return h, nil
}

func (h *Host) addManifest(file, text string) error {
	pod, err := ParsePod(text)
	if own := cluster.Process(strings.TrimSuffix(path.Base(file), ".yaml")); path.Ext(file) == ".yaml" && slices.Contains(StaticPods(), own) {
		if h.Manifests[own] = pod; err != nil {
			return fmt.Errorf("%s %w", file, err)
		}
	} else if err == nil && slices.Contains(StaticPods(), cluster.Process(pod.Name)) {
		h.Strays = append(h.Strays, file)
	}
	return nil
}

// ParsePod reads a static pod. Its error quotes nothing of the text.
func ParsePod(text string) (*corev1.Pod, error) {
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(text), &pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil, errors.New("is not the manifest of a pod")
	}
	return &pod, nil
}

// Main is the container that is named after its pod, or else the first.
func Main(pod *corev1.Pod) *corev1.Container {
	return &pod.Spec.Containers[max(0, slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == pod.Name }))]
}

// CommandLine is that of a pod's main container.
func CommandLine(pod *corev1.Pod) []string { return slices.Concat(Main(pod).Command, Main(pod).Args) }

// Flag is the last value that a command line gives a flag.
func Flag(args []string, name string) (value string) {
	for i, arg := range args {
		if given, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			value = given
		} else if arg == "--"+name && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

// Proxies are the variables that kubeadm once copied from its own environment into the manifests. It must have them again.
func (h *Host) Proxies() (variables []string) {
	if pod := h.Manifests[cluster.APIServer]; pod != nil {
		for _, variable := range Main(pod).Env {
			if strings.HasSuffix(strings.ToLower(variable.Name), "_proxy") && variable.Value != "" {
				variables = append(variables, variable.Name+"="+variable.Value)
			}
		}
	}
	return variables
}
