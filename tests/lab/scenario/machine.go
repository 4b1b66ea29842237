package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// Machine is one node of a scenario, with every default filled in.
type Machine struct {
	Node
	Name         string
	ControlPlane bool
	// Address is the node's own: on loopback, or on the bridge of real nodes.
	Address netip.Addr
	// Address6 is valid only in a dual-stack scenario.
	Address6 netip.Addr
}

// Machines lists the nodes, control planes first.
func (s *Scenario) Machines() []Machine {
	var machines []Machine
	for i := 1; i <= s.ControlPlanes; i++ {
		machines = append(machines, s.machine(fmt.Sprintf("cp-%d", i), 0, byte(10+i)))
	}
	for i := 1; i <= s.Workers; i++ {
		machines = append(machines, s.machine(fmt.Sprintf("worker-%d", i), 1, byte(i)))
	}
	return machines
}

// HasVM reports whether some node is a QEMU machine.
func (s *Scenario) HasVM() bool {
	return s.onSome(func(m Machine) bool { return m.VM })
}

func (s *Scenario) machine(name string, subnet, host byte) Machine {
	own, common := s.Nodes[name], s.Defaults
	m := Machine{
		Name:         name,
		ControlPlane: subnet == 0,
		Address:      netip.AddrFrom4([4]byte{127, 0, subnet, host}),
		Node: Node{
			Talos:         withV(cmp.Or(own.Talos, common.Talos, s.Talos)),
			Kubernetes:    withV(cmp.Or(own.Kubernetes, common.Kubernetes, s.Kubernetes)),
			VM:            own.VM || common.VM,
			Platform:      cmp.Or(own.Platform, common.Platform, "metal"),
			SecureBoot:    own.SecureBoot || common.SecureBoot,
			EtcdPartition: own.EtcdPartition || common.EtcdPartition,
			Schematic:     own.Schematic,
			Extensions:    own.Extensions,
			Files:         map[string]*string{},
			ConfigPatches: slices.Concat(s.ConfigPatches, common.ConfigPatches, own.ConfigPatches),
			Faults:        slices.Concat(common.Faults, own.Faults),
			InstallImage:  cmp.Or(own.InstallImage, common.InstallImage),
		},
	}
	if s.Engine != Simulated {
		m.Address = netip.AddrFrom4([4]byte{10, 5, subnet, host})
	}
	if own.Schematic == "" && own.Extensions == nil {
		m.Schematic, m.Extensions = common.Schematic, common.Extensions
	}
	maps.Copy(m.Files, common.Files)
	maps.Copy(m.Files, own.Files)
	if s.DualStack {
		// An address of the discard-only block (RFC 6666), so that a client that dials it reaches nobody.
		m.Address6 = netip.AddrFrom16([16]byte{0: 0x01, 13: subnet, 15: host})
	}
	return m
}

func withV(version string) string {
	if version == "" || version[0] == 'v' {
		return version
	}
	return "v" + version
}
