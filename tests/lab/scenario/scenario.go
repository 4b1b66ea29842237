// Package scenario is the YAML description of a lab cluster. Decoding is strict, so that a misspelt key
// cannot quietly turn a test into one that proves nothing.
package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"
)

// Engine is what the nodes are.
type Engine string

// The engines. The default is Simulated.
const (
	Simulated Engine = "simulated"
	// Real nodes run Talos.
	Real Engine = "real"
	// Kubeadm nodes are real too, and run Debian.
	Kubeadm Engine = "kubeadm"
)

// Layout is how Kubernetes is installed on kubeadm nodes.
type Layout string

// The layouts. The default is Packages.
const (
	// Packages is held Debian packages, stacked etcd, and kubeadm's own add-ons.
	Packages Layout = "packages"
	// Kubespray is binaries in /usr/local/bin, etcd as a systemd unit, and a kubelet config and CoreDNS of its own.
	Kubespray Layout = "kubespray"
)

// Scenario describes the cluster that a lab starts with. Kubernetes is required, and so is Talos unless the engine is
// Kubeadm. The default is one control plane with Flannel.
// Control planes are cp-1 at 127.0.0.11 and so on, and take pods where there is no worker.
// Workers are worker-1 at 127.0.1.1 and so on.
type Scenario struct {
	Engine        Engine  `yaml:"engine"`
	Talos         string  `yaml:"talos"`
	Kubernetes    string  `yaml:"kubernetes"`
	Cilium        *Cilium `yaml:"cilium"`
	ControlPlanes int     `yaml:"controlPlanes"`
	Workers       int     `yaml:"workers"`
	// ConfigPatches are strategic-merge patches or extra documents, for every node.
	ConfigPatches []string `yaml:"configPatches"`
	// Manifests are Kubernetes YAML files. Load resolves them against the scenario file.
	Manifests []string        `yaml:"manifests"`
	Nodes     map[string]Node `yaml:"nodes"`
	Timings   Timings         `yaml:"timings"`

	// Workloads are ready-made stand-ins, installed before Manifests. Each has a kind, which is a type of
	// package workloads, and that type's fields.
	Workloads []map[string]any `yaml:"workloads"`
	// Contract is the Talos minor that configs are generated for, such as v1.13. The default is the
	// oldest Talos in the scenario. v1.14 gives that release's documents in place of the legacy format.
	Contract string `yaml:"contract"`
	// UnpinnedImages leaves Kubernetes images out of the configs, so that they follow the Talos default.
	UnpinnedImages bool `yaml:"unpinnedImages"`
	// Endpoint is the control plane that kubeconfigs point at. The default is an address that moves between them.
	Endpoint string `yaml:"endpoint"`
	// DualStack gives every node an IPv6 address as well. Nothing listens on it.
	DualStack bool `yaml:"dualStack"`
	// Schematics are the YAML schematics that the simulated image factory knows, beyond the empty one
	// and those that the nodes run.
	Schematics []string `yaml:"schematics"`
	// OwnCharts keeps to the lab's own Cilium chart, which exists at every version, whatever CILIUM_CHART_DIR has.
	OwnCharts bool `yaml:"ownCharts"`
	// MaxUnavailable is how many workers the referee lets a run take down at once. The default is 1.
	MaxUnavailable int `yaml:"maxUnavailable"`
	// Defaults holds per-node settings for the nodes that do not set them.
	Defaults Node `yaml:"defaults"`

	// Layout is for kubeadm nodes only.
	Layout Layout `yaml:"layout"`
	// OldEtcd gives kubeadm nodes Debian's etcd 3.5.16: as the external etcd, and under every 3.5 tag of the image.
	OldEtcd bool `yaml:"oldEtcd"`
}

// PublishedVariable names the environment variable that holds a folder of Cilium's published charts.
const PublishedVariable = "CILIUM_CHART_DIR"

// PublishedCharts is the folder of Cilium's published charts, or empty if the lab is to use its own.
func (s *Scenario) PublishedCharts() string {
	if s.OwnCharts {
		return ""
	}
	return os.Getenv(PublishedVariable)
}

// Container is the platform of a node that can be neither upgraded nor rebooted.
const Container = "container"

// Cilium is the Helm release that the lab installs before it is handed over. The chart is the lab's own, or the
// published one if CILIUM_CHART_DIR has it.
type Cilium struct {
	Version string         `yaml:"version"`
	Values  map[string]any `yaml:"values"`
}

// Node holds the settings that can differ between nodes.
type Node struct {
	Talos      string `yaml:"talos"`
	Kubernetes string `yaml:"kubernetes"`
	// VM makes a real node a QEMU machine, which can be upgraded and rebooted, in place of a container.
	VM bool `yaml:"vm"`
	// Platform is the Talos platform. The default is metal.
	Platform   string `yaml:"platform"`
	SecureBoot bool   `yaml:"secureBoot"`
	// EtcdPartition gives etcd's data a partition of its own, as Talos 1.14 can.
	EtcdPartition bool `yaml:"etcdPartition"`
	// Schematic is an image factory ID or YAML, or "none" for a node imaged without the factory.
	// The default is the schematic that lists just Extensions.
	Schematic string `yaml:"schematic"`
	// Extensions are names such as siderolabs/iscsi-tools; the siderolabs/ prefix may be left out.
	Extensions []string `yaml:"extensions"`
	// Files maps absolute paths to what the Read call returns. A null value removes a built-in file.
	Files         map[string]*string `yaml:"files"`
	ConfigPatches []string           `yaml:"configPatches"`
	Faults        []Fault            `yaml:"faults"`
	// InstallImage is the configured install image. The default is the image that the node runs.
	InstallImage string `yaml:"installImage"`
}

// Timings are the scripted delays of the simulated parts.
type Timings struct {
	Pull     time.Duration `yaml:"pull"`
	Install  time.Duration `yaml:"install"`
	Boot     time.Duration `yaml:"boot"`
	PodStart time.Duration `yaml:"podStart"`
	// NodeDrain is how long a node's own drain retries refused evictions. Talos waits five minutes.
	NodeDrain time.Duration `yaml:"nodeDrain"`
}

var defaultTimings = Timings{Boot: time.Second, NodeDrain: 5 * time.Minute}

// Load reads a scenario file.
func Load(path string) (*Scenario, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	s, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	for i, manifest := range s.Manifests {
		if !filepath.IsAbs(manifest) {
			s.Manifests[i] = filepath.Join(dir, manifest)
		}
		if _, err := os.Stat(s.Manifests[i]); err != nil {
			return nil, fmt.Errorf("%s: manifests: %w", path, err)
		}
	}
	return s, nil
}

// Parse decodes and checks a scenario, and fills in its defaults.
func Parse(data []byte) (*Scenario, error) {
	s := &Scenario{
		Engine:         Simulated,
		ControlPlanes:  1,
		MaxUnavailable: 1,
		Timings:        defaultTimings,
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(s); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("invalid scenario: %w", err)
	}
	if s.Engine == Kubeadm && s.Layout == "" {
		s.Layout = Packages
	}
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("invalid scenario: %w", err)
	}
	return s, nil
}
