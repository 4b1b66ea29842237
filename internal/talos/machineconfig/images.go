package machineconfig

import (
	"fmt"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

// setting is one value that Talos 1.14 moved from the legacy document to a document of its own.
type setting struct{ legacy, moved field }

// in says where a config keeps the setting. Talos rejects a config that has both the document and the legacy section.
func (s setting) in(c *Config) field {
	if c.tree(s.moved.kind) != nil {
		return s.moved
	}
	return s.legacy
}

func at(kind string, path ...string) field { return field{kind: kind, path: path} }

func legacy(path ...string) field { return field{path: path} }

var (
	images = map[cluster.Process]setting{
		cluster.APIServer:         {legacy("cluster", "apiServer", "image"), at("KubeAPIServerConfig", "image")},
		cluster.ControllerManager: {legacy("cluster", "controllerManager", "image"), at("KubeControllerManagerConfig", "image")},
		cluster.Scheduler:         {legacy("cluster", "scheduler", "image"), at("KubeSchedulerConfig", "image")},
		cluster.Proxy:             {legacy("cluster", "proxy", "image"), at("KubeProxyConfig", "image")},
		cluster.Kubelet:           {legacy("machine", "kubelet", "image"), at("KubeletConfig", "image")},
	}
	installImage = setting{legacy("machine", "install", "image"), at("UnattendedInstallConfig", "installer", "image")}
)

func (c *Config) text(f field) string { return text(c.tree(f.kind), f.path...) }

// Image is a Kubernetes component's image. It is empty when the config leaves the choice to Talos.
func (c *Config) Image(process cluster.Process) string { return c.text(images[process].in(c)) }

// SetImage pins a Kubernetes component's image, in the component's own document if there is one.
func (c *Config) SetImage(process cluster.Process, image string) error {
	where, known := images[process]
	if !known {
		return fmt.Errorf("a machine config has no image for %s", process)
	}
	return c.setImage(where.in(c), image)
}

// ImageField is where the config has a component's image, as in machine.kubelet.image.
func (c *Config) ImageField(process cluster.Process) string { return images[process].in(c).String() }

// InstallImageField is where the config has its installer.
func (c *Config) InstallImageField() string { return installImage.in(c).String() }

// InstallImage is the installer that the config names, which need not be what the node runs.
func (c *Config) InstallImage() string { return c.text(installImage.in(c)) }

// HasInstall reports whether the config says how to install. One for a cloud image often does not, and Talos
// rejects an install section that names an image but no disk.
func (c *Config) HasInstall() bool {
	return c.tree(installImage.moved.kind) != nil || !isNull(get(c.tree(""), "machine", "install"))
}

// SetInstallImage names the installer. It leaves alone a config without an install section: see HasInstall.
func (c *Config) SetInstallImage(image string) error {
	if !c.HasInstall() {
		return nil
	}
	return c.setImage(installImage.in(c), image)
}

func (c *Config) setImage(f field, image string) error {
	if _, err := imageref.Parse(image); err != nil {
		return fmt.Errorf("cannot set %s: %w", f, err)
	}
	return c.set(f, image)
}

// Overruled is an image that a config asked for, and that was not taken.
type Overruled struct {
	// What is a Kubernetes component, or "installer".
	What string
	// Field is where the config has the image.
	Field string
	// Asked is what the config said, and Kept is what stays. Kept is empty when the live config names no image.
	Asked, Kept string
}

// KeepVersions makes c say what live says about versions, so that a stale config moves neither Talos nor Kubernetes.
// A component may still move to another registry. running has the versions of the components that live does not pin.
func (c *Config) KeepVersions(live *Config, running map[cluster.Process]cluster.Running) ([]Overruled, error) {
	var overruled []Overruled
	keep := func(what string, f field, image string) error {
		asked := c.text(f)
		if asked == image {
			return nil
		}
		if asked != "" {
			overruled = append(overruled, Overruled{What: what, Field: f.String(), Asked: showText(asked), Kept: showText(image)})
		}
		if image != "" {
			return c.set(f, image)
		}
		return c.remove(f)
	}

	for _, process := range cluster.Processes() {
		image := keptImage(c.Image(process), live.Image(process), running[process].Version)
		if err := keep(string(process), images[process].in(c), image); err != nil {
			return nil, err
		}
	}
	if !c.HasInstall() {
		return overruled, nil
	}
	err := keep("installer", installImage.in(c), live.InstallImage())
	return overruled, err
}

// keptImage is the repository that was asked for, at the live version. A digest that was asked for is left out, since
// it could stand for any version.
func keptImage(asked, live string, running version.Version) string {
	if live != "" {
		running = imageref.Version(live)
	}
	ref, err := imageref.Parse(asked)
	if err != nil || running.IsZero() {
		return live
	}
	if current, err := imageref.Parse(live); err == nil && current.At(running) == ref.At(running) {
		return live // with its digest, if it has one
	}
	return ref.At(running).String()
}
