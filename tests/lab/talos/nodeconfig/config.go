// Package nodeconfig reads machine configs the way that each Talos release does, and generates the lab's.
//
// Machinery knows one release only. So a config is first checked against tables of what came when, then
// the documents of 1.14 are folded into their v1alpha1 equivalents, and machinery validates the result.
// The bytes that were applied are kept as they are.
package nodeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// The Kubernetes components that a config names an image for.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Proxy             = "kube-proxy"
	Kubelet           = "kubelet"
)

var components = map[string]struct{ section, repository string }{
	APIServer:         {"cluster.apiServer", constants.KubernetesAPIServerImage},
	ControllerManager: {"cluster.controllerManager", constants.KubernetesControllerManagerImage},
	Scheduler:         {"cluster.scheduler", constants.KubernetesSchedulerImage},
	Proxy:             {"cluster.proxy", constants.KubeProxyImage},
	Kubelet:           {"machine.kubelet", constants.KubeletImage},
}

// Config is a machine config as one Talos release understands it. It does not change.
type Config struct {
	// Provider reads the folded config. Its default images are not this release's: use Image.
	config.Provider
	Raw []byte

	release release.Release
	folded  document
	// node is the KubeNodeConfig document, if there is one.
	node document
}

// Load is what a booting node or an installer does with a config: it has to parse, no more.
func Load(raw []byte, r release.Release) (*Config, error) {
	docs, err := documents(raw)
	if err != nil {
		return nil, fmt.Errorf("decode error: %w", err)
	}
	c := &Config{Raw: raw, release: r}
	var known, added []document
	for _, doc := range docs {
		if err := checkKeys(doc, r); err != nil {
			return nil, err
		}
		if _, isNew := newKinds[doc.kind()]; isNew {
			added = append(added, doc)
			continue
		}
		if doc.kind() == "" {
			c.folded = doc
		}
		known = append(known, doc)
	}
	if c.folded == nil {
		return nil, errors.New("the applied machine configuration doesn't contain v1alpha1 config, did you mean to patch the machine config instead?")
	}
	if err := c.fold(known, added); err != nil {
		return nil, err
	}
	legacy, err := encodeAll(known)
	if err != nil {
		return nil, err
	}
	if c.Provider, err = configloader.NewFromBytes(legacy); err != nil {
		return nil, err
	}
	return c, nil
}

// Check is what ApplyConfiguration does with a config. It returns the node's warnings too.
func Check(raw []byte, r release.Release) (*Config, []string, error) {
	c, err := Load(raw, r)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := c.Validate(installed{})
	if err != nil {
		return nil, nil, err
	}
	return c, warnings, c.CheckWindow()
}

// CheckWindow reports the components whose version this release does not support.
func (c *Config) CheckWindow() error {
	var errs error
	for _, name := range c.Components() {
		if err := c.release.Supports(release.ImageVersion(c.Image(name))); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s image is not valid: %w", name, err))
		}
	}
	return errs
}

// Components lists the components that the node itself runs, in the order in which they are upgraded.
func (c *Config) Components() []string {
	if c.Machine().Type().IsControlPlane() {
		return []string{APIServer, ControllerManager, Scheduler, Kubelet}
	}
	return []string{Kubelet}
}

// Image returns a component's image. One that is not pinned follows the Talos release.
func (c *Config) Image(component string) string {
	known := components[component]
	return cmp.Or(c.folded.text(known.section+".image"), known.repository+":"+c.release.Kubernetes)
}

// CoreDNSImage is like Image.
func (c *Config) CoreDNSImage() string {
	return cmp.Or(c.folded.text("cluster.coreDNS.image"), constants.CoreDNSImage+":"+c.release.CoreDNS)
}

// EtcdImage is like Image.
func (c *Config) EtcdImage() string {
	return cmp.Or(c.folded.text("cluster.etcd.image"), constants.EtcdImage+":v"+c.release.Etcd)
}

// ExtraArgs returns a component's own flags, without dashes.
func (c *Config) ExtraArgs(component string) map[string][]string {
	return c.flags(components[component].section)
}

// EtcdArgs returns etcd's own flags.
func (c *Config) EtcdArgs() map[string][]string { return c.flags("cluster.etcd") }

func (c *Config) flags(section string) map[string][]string {
	given, _ := c.folded.get(section + ".extraArgs").(map[string]any)
	args := map[string][]string{}
	for flag, value := range given {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		for _, v := range values {
			args[flag] = append(args[flag], fmt.Sprint(v))
		}
	}
	return args
}

// Registration returns what the kubelet registers its Node with. A taint is "[value:]effect".
func (c *Config) Registration() (labels, annotations, taints map[string]string) {
	if c.node != nil {
		return texts(c.node["labels"]), texts(c.node["annotations"]), texts(c.node["taints"])
	}
	labels, taints = texts(c.folded.get("machine.nodeLabels")), texts(c.folded.get("machine.nodeTaints"))
	if c.Machine().Type().IsControlPlane() {
		labels[constants.LabelNodeRoleControlPlane] = ""
		if !c.Cluster().ScheduleOnControlPlanes() {
			taints[constants.LabelNodeRoleControlPlane] = "NoSchedule"
		}
	}
	return labels, texts(c.folded.get("machine.nodeAnnotations")), taints
}

func texts(value any) map[string]string {
	given, _ := value.(map[string]any)
	out := map[string]string{}
	for key, v := range given {
		out[key] = ""
		if v != nil {
			out[key] = fmt.Sprint(v)
		}
	}
	return out
}

// Diff is the unified diff that a dry run prints, secrets and all. It is empty if only the layout differs.
func (c *Config) Diff(next *Config) (string, error) {
	return diff(c, next, func(c *Config) ([]document, error) { return documents(c.Raw) })
}

// RebootDiff is the part of the change to next that only a reboot applies.
func (c *Config) RebootDiff(next *Config) (string, error) {
	if c.release.HasDocuments() {
		return "", nil
	}
	return diff(c, next, func(c *Config) ([]document, error) {
		raw, err := container.NewV1Alpha1(c.RawV1Alpha1()).EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
		if err != nil {
			return nil, err
		}
		docs, err := documents(raw)
		for _, doc := range docs {
			for _, section := range liveSections {
				doc.remove(section)
			}
		}
		return docs, err
	})
}

func diff(a, b *Config, view func(*Config) ([]document, error)) (string, error) {
	var sides []string
	for _, c := range []*Config{a, b} {
		docs, err := view(c)
		if err != nil {
			return "", err
		}
		text, err := encodeAll(docs)
		if err != nil {
			return "", err
		}
		sides = append(sides, string(text))
	}
	return udiff.Unified("a", "b", sides[0], sides[1]), nil
}

func checkKeys(doc document, r release.Release) error {
	kind := doc.kind()
	described, isNew := newKinds[kind]
	tooNew := isNew && !r.HasDocuments()
	for since, kinds := range kindsSince {
		tooNew = tooNew || r.Minor < since && slices.Contains(kinds, kind)
	}
	if tooNew {
		return fmt.Errorf("error decoding document: %q %q: not registered", kind, doc.text("apiVersion"))
	}

	unknown := document{}
	for _, field := range lateFields {
		if value := doc.get(field.path); field.kind == kind && r.Minor < field.since && value != nil {
			unknown.set(field.path, value)
		}
	}
	if isNew {
		maps.Copy(unknown, doc)
		for key := range strings.FieldsSeq(described.keys + " apiVersion kind") {
			delete(unknown, key)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	text, err := encodeAll([]document{unknown})
	return errors.Join(fmt.Errorf("error decoding document: unknown keys found during decoding:\n%s", text), err)
}

// installed is the runtime mode of a node that has booted from its disk.
type installed struct{}

func (installed) String() string        { return "metal" }
func (installed) RequiresInstall() bool { return false }
func (installed) InContainer() bool     { return false }
