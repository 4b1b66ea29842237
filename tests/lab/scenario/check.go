package scenario

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	maxControlPlanes = 7
	maxWorkers       = 250
)

var (
	talosVersion      = regexp.MustCompile(`^v?1\.1[1-4]\.\d+(-[0-9a-z.]+)?$`)
	kubernetesVersion = regexp.MustCompile(`^v?1\.\d+\.\d+(-[0-9a-z.]+)?$`)
	chartVersion      = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9a-z.]+)?$`)
	contract          = regexp.MustCompile(`^v?1\.(\d|1[0-4])$`)
)

// check reports every mistake at once.
func (s *Scenario) check() error {
	var p problems
	p.unless(s.Talos != "" || s.Engine == Kubeadm, "talos: missing; give a version such as v1.13.5")
	p.unless(s.Kubernetes != "", "kubernetes: missing; give a version such as v1.36.2")
	p.node("", Node{Talos: s.Talos, Kubernetes: s.Kubernetes})
	p.node("defaults.", s.Defaults)
	p.unless(s.Contract == "" || contract.MatchString(s.Contract), "contract: %q is not a Talos minor up to v1.14", s.Contract)
	p.unless(s.MaxUnavailable >= 1, "maxUnavailable: %d is below 1", s.MaxUnavailable)
	t := s.Timings
	p.unless(min(t.Pull, t.Install, t.Boot, t.PodStart, t.NodeDrain) >= 0, "timings: a delay is negative")
	if s.Cilium != nil {
		p.unless(chartVersion.MatchString(s.Cilium.Version), "cilium.version: %q is not a version such as 1.18.10", s.Cilium.Version)
	}
	sized := p.unless(s.ControlPlanes >= 1 && s.ControlPlanes <= maxControlPlanes, "controlPlanes: %d is not from 1 to %d", s.ControlPlanes, maxControlPlanes)
	sized = p.unless(s.Workers >= 0 && s.Workers <= maxWorkers, "workers: %d is not from 0 to %d", s.Workers, maxWorkers) && sized
	if !sized {
		return errors.Join(p...)
	}

	var names []string
	for _, m := range s.Machines() {
		names = append(names, m.Name)
	}
	p.unless(s.Endpoint == "" || slices.Contains(names[:s.ControlPlanes], s.Endpoint), "endpoint: %q is not a control plane", s.Endpoint)
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		p.unless(slices.Contains(names, name), "nodes.%s: no such node; the scenario has %s", name, strings.Join(names, ", "))
		p.node("nodes."+name+".", s.Nodes[name])
	}
	p.engine(s)
	return errors.Join(p...)
}

type problems []error

func (p *problems) unless(ok bool, format string, args ...any) bool {
	if !ok {
		*p = append(*p, fmt.Errorf(format, args...))
	}
	return ok
}

func (p *problems) node(prefix string, n Node) {
	p.unless(n.Talos == "" || talosVersion.MatchString(n.Talos),
		"%stalos: %q is not a full version from v1.11.0 to v1.14", prefix, n.Talos)
	p.unless(n.Kubernetes == "" || kubernetesVersion.MatchString(n.Kubernetes),
		"%skubernetes: %q is not a full version such as v1.36.2", prefix, n.Kubernetes)
	for _, file := range slices.Sorted(maps.Keys(n.Files)) {
		p.unless(path.IsAbs(file), "%sfiles: %q is not an absolute path", prefix, file)
	}
	for _, fault := range n.Faults {
		err := fault.Check()
		p.unless(err == nil, "%sfaults: %w", prefix, err)
	}
}
