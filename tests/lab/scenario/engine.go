package scenario

import (
	"maps"
	"slices"
)

// engine refuses the keys that the scenario's engine would ignore.
func (p *problems) engine(s *Scenario) {
	switch s.Engine {
	case Simulated:
		p.unless(!s.HasVM(), "vm: only a real node can be a QEMU machine; set engine: real")
	case Real:
		p.refuse(s.simulatedKeys(), "simulated", s.Engine)
	case Kubeadm:
		p.refuse(s.simulatedKeys(), "simulated Talos", s.Engine)
		p.refuse(s.talosKeys(), "Talos", s.Engine)
		p.unless(s.Layout == Packages || s.Layout == Kubespray, "layout: %q is neither %s nor %s", s.Layout, Packages, Kubespray)
		return
	default:
		p.unless(false, "engine: %q is not %s, %s or %s", s.Engine, Simulated, Real, Kubeadm)
	}
	p.refuse(map[string]bool{"layout": s.Layout != "", "oldEtcd": s.OldEtcd}, "kubeadm", s.Engine)
}

func (p *problems) refuse(used map[string]bool, nodes string, engine Engine) {
	for _, key := range slices.Sorted(maps.Keys(used)) {
		p.unless(!used[key], "%s: only %s nodes have this, and the engine is %s", key, nodes, engine)
	}
}

// simulatedKeys says which of the keys that only simulated nodes have are set.
func (s *Scenario) simulatedKeys() map[string]bool {
	return map[string]bool{
		"cilium": s.Cilium != nil, "manifests": s.Manifests != nil, "workloads": s.Workloads != nil, "timings": s.Timings != defaultTimings, "contract": s.Contract != "",
		"unpinnedImages": s.UnpinnedImages, "dualStack": s.DualStack, "schematics": s.Schematics != nil, "maxUnavailable": s.MaxUnavailable != 1,

		"platform":      s.onSome(func(m Machine) bool { return m.Platform != "metal" }),
		"secureBoot":    s.onSome(func(m Machine) bool { return m.SecureBoot }),
		"etcdPartition": s.onSome(func(m Machine) bool { return m.EtcdPartition }),
		"schematic":     s.onSome(func(m Machine) bool { return m.Schematic != "" }),
		"extensions":    s.onSome(func(m Machine) bool { return m.Extensions != nil }),
		"files":         s.onSome(func(m Machine) bool { return len(m.Files) > 0 }),
		"faults":        s.onSome(func(m Machine) bool { return len(m.Faults) > 0 }),
		"installImage":  s.onSome(func(m Machine) bool { return m.InstallImage != "" }),
	}
}

// talosKeys says which of the keys that simulated and real Talos nodes share are set.
func (s *Scenario) talosKeys() map[string]bool {
	return map[string]bool{
		"endpoint":      s.Endpoint != "",
		"vm":            s.HasVM(),
		"talos":         s.onSome(func(m Machine) bool { return m.Talos != "" }),
		"configPatches": s.onSome(func(m Machine) bool { return len(m.ConfigPatches) > 0 }),
	}
}

func (s *Scenario) onSome(holds func(Machine) bool) bool {
	return slices.ContainsFunc(s.Machines(), holds)
}
