package guard_test

import (
	"testing"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
)

func etcdOf(problems ...string) cluster.Etcd {
	etcd := cluster.Etcd{Commands: cluster.EtcdCommands{RemoveMember: "talosctl etcd remove-member"}}
	for i, problem := range problems {
		name := "cp-" + string(rune('1'+i))
		etcd.Members = append(etcd.Members, cluster.Member{ID: uint64(0xa0 + i), Hostname: name, Node: name, Problem: problem})
	}
	return etcd
}

func TestQuorumBeforeAReboot(t *testing.T) {
	learner := etcdOf("", "", "")
	learner.Members[2].Learner = true
	for want, etcd := range map[string]cluster.Etcd{
		"": etcdOf("itself sick", "", ""),
		"warn [outage] cp-1: It is the only control plane": etcdOf(""),
		"refuse [etcd-quorum] cp-1: Rebooting it would leave etcd 1 healthy of 3 members, and quorum needs 2.\nRepair cp-3 (down) first.": etcdOf("", "", "down"),
		"refuse [etcd-quorum] cp-1: Rebooting it would leave etcd 1 healthy of 2 members, and quorum needs 2.\nAdd a third":               etcdOf("", ""),
		"refuse [etcd-quorum] cp-1: Rebooting it would leave etcd 1 healthy of 2":                                                         learner,
		"refuse [etcd-quorum] No control plane could list etcd's members (timeout).":                                                      {Unreadable: "timeout"},
	} {
		guardtest.Says(t, want, guard.Quorum(etcd, "cp-1"))
	}
	guardtest.Says(t, "", guard.Quorum(etcdOf("", "down", "", "", ""), "cp-1"))
}

func TestEtcdSound(t *testing.T) {
	three := []cluster.Node{{Name: "cp-1"}, {Name: "cp-2"}, {Name: "cp-3"}}
	stray, alarmed := etcdOf("", "", "", "gone"), etcdOf("", "", "")
	stray.Members[3].Node = ""
	alarmed.Alarms = []cluster.Alarm{{Member: "cp-2", Kind: "NOSPACE"}}
	for want, etcd := range map[string]cluster.Etcd{
		"": etcdOf("", "", ""),
		"refuse [etcd-quorum] cp-3: It is a control plane, but no voting member of etcd.":                                                                                   etcdOf("", ""),
		"refuse [etcd-quorum] cp-2: etcd has raised the alarm NOSPACE.":                                                                                                     alarmed,
		"refuse [etcd-quorum] cp-4: It is a member of etcd, but no control plane runs it.\nBring it back or, if it is gone for good, run `talosctl etcd remove-member a3`.": stray,
	} {
		guardtest.Says(t, want, guard.EtcdHealthy(etcd, three))
	}
	guardtest.Says(t, "", guard.EtcdHealthy(cluster.Etcd{External: true, Members: []cluster.Member{{Hostname: "etcd-1"}}}, three))
}

func TestSameCluster(t *testing.T) {
	guardtest.Says(t, "", guard.SameCluster("a", "", ""))
	guardtest.Says(t, "", guard.SameCluster("a", "a", "a"))
	guardtest.Says(t, "refuse [wrong-cluster] The credentials reach cluster a, but this stack adopted cluster b.", guard.SameCluster("a", "b", ""))
	guardtest.Says(t, "refuse [wrong-cluster] The credentials reach cluster a, but hop:clusterId allows only b.", guard.SameCluster("a", "", "b"))
}

func TestDiskRoom(t *testing.T) {
	for want, disk := range map[string]cluster.Disk{
		"": {Size: 100 << 30, Available: 12 << 30},
		"block [headroom] cp-1: /var has 10 GiB free. The new images need 11 GiB": {Size: 100 << 30, Available: 10 << 30},
		"warn [headroom] cp-1: The node did not say":                              {},
	} {
		guardtest.Says(t, want, guard.DiskRoom([]cluster.Node{{Name: "cp-1", Machine: cluster.Machine{Disk: disk}}}))
	}
}

func TestRebootable(t *testing.T) {
	up := cluster.Node{Name: "cp-1", Address: "192.0.2.1", Machine: cluster.Machine{BootID: "now"}}
	down := cluster.Node{Name: up.Name, Address: up.Address, Unreachable: "timeout"}
	left := func(component cluster.Component, boot string) cluster.Progress {
		return cluster.Progress{component: {To: "v1.13.9", Steps: map[string]cluster.Step{up.Address: {Action: cluster.Install, BootID: boot}}}}
	}
	for _, test := range []struct {
		node     cluster.Node
		progress cluster.Progress
		want     string
	}{
		{up, nil, ""},
		{down, nil, "refuse [node-unhealthy] cp-1: It cannot be rebooted while it does not answer"},
		{down, left(cluster.Reboots, "now"), ""},
		{up, left(cluster.Reboots, "now"), ""},
		{up, left(cluster.Talos, "earlier"), ""},
		{up, left(cluster.Talos, "now"), "refuse [next-boot] cp-1: The unfinished hop to Talos v1.13.9 has left it at its install"},
	} {
		guardtest.Says(t, test.want, guard.Rebootable(test.node, test.progress, cluster.Reboots))
	}
}
