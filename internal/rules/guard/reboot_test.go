package guard_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/installer"
)

// assertSays checks that there is exactly one finding, which starts with want; or none, when want is empty.
func assertSays(t *testing.T, want string, findings []guard.Finding) {
	t.Helper()
	if want == "" {
		assert.Empty(t, findings)
	} else if assert.Len(t, findings, 1, want) {
		said := string(findings[0].Level) + " " + findings[0].String()
		assert.Equal(t, want, said[:min(len(said), len(want))])
	}
}

func etcdOf(problems ...string) cluster.Etcd {
	var etcd cluster.Etcd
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
		assertSays(t, want, guard.Quorum(etcd, "cp-1"))
	}
	assertSays(t, "", guard.Quorum(etcdOf("", "down", "", "", ""), "cp-1"))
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
		assertSays(t, want, guard.EtcdSound(etcd, three))
	}
}

func TestIdentity(t *testing.T) {
	now := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	admin := []string{"os:admin"}
	assertSays(t, "", guard.TalosCertificate("x", admin, now.Add(time.Hour), now))
	assertSays(t, "refuse [credentials] The client certificate of x expired at 2026-01-01T23:00:00Z.", guard.TalosCertificate("x", admin, now.Add(-time.Hour), now))
	assertSays(t, "refuse [credentials] The client certificate of x has the roles [os:reader].", guard.TalosCertificate("x", []string{"os:reader"}, now.Add(time.Hour), now))

	assertSays(t, "", guard.SameCluster("a", "", ""))
	assertSays(t, "", guard.SameCluster("a", "a", "a"))
	assertSays(t, "refuse [wrong-cluster] The credentials reach cluster a, but this stack adopted cluster b.", guard.SameCluster("a", "b", ""))
	assertSays(t, "refuse [wrong-cluster] The credentials reach cluster a, but hop:clusterId allows only b.", guard.SameCluster("a", "", "b"))

	first := version.MustParse("1.13.5")
	assertSays(t, "", guard.InstallVersion(version.Version{}, first))
	assertSays(t, "refuse [reinstall] installVersion: The disks were imaged with v1.13.5. Changing that to v1.14.2", guard.InstallVersion(first, version.MustParse("1.14.2")))
}

func TestWhatAnotherBootWouldBring(t *testing.T) {
	node := cluster.Node{Name: "cp-1", Address: "10.0.0.1", Machine: cluster.Machine{BootID: "this"}}
	left := func(boot string) cluster.Progress {
		return cluster.Progress{cluster.Talos: {Steps: map[string]cluster.Step{"10.0.0.1": {BootID: boot, Image: "installer:v1.14.2"}}}}
	}
	nodes := []cluster.Node{node}
	assertSays(t, "block [node-unhealthy] cp-1: An unfinished Talos hop installed installer:v1.14.2 on it", guard.NextBoot(nodes, left("this"), cluster.MachineConfig))
	assertSays(t, "", guard.NextBoot(nodes, left("earlier"), cluster.MachineConfig))
	assertSays(t, "", guard.NextBoot(nodes, left("this"), cluster.Talos))

	assertSays(t, "", guard.StagedConfig(nodes))
	nodes[0].StagedConfig = []byte("other")
	assertSays(t, "block [config-hazard] cp-1: Its next boot has another machine config", guard.StagedConfig(nodes))
}

func TestDiskRoom(t *testing.T) {
	for want, disk := range map[string]cluster.Disk{
		"": {Size: 100 << 30, Available: 12 << 30},
		"block [headroom] cp-1: /var has 10 GiB free. The new images need 11 GiB": {Size: 100 << 30, Available: 10 << 30},
		"warn [headroom] cp-1: Talos did not say":                                 {},
	} {
		assertSays(t, want, guard.DiskRoom([]cluster.Node{{Name: "cp-1", Machine: cluster.Machine{Disk: disk}}}))
	}
}

func TestInstaller(t *testing.T) {
	id, iscsi := strings.Repeat("a", 64), []cluster.Extension{{Name: "iscsi-tools"}}
	for _, c := range []struct {
		node                         cluster.Machine
		configured, repository, want string
	}{
		{node: cluster.Machine{Platform: "aws", Schematic: id, Extensions: iscsi, SecureBoot: true}},
		{node: cluster.Machine{Platform: "metal", SecureBoot: true}, configured: "registry.example/signed:v1.13.5"},
		{node: cluster.Machine{Platform: "aws", Schematic: id}, repository: "f.example/installer", want: "refuse [installer-mismatch] n: It runs on aws, but f.example/installer/aaaaaa…aaaa:v1.13.11 is the installer for metal."},
		{node: cluster.Machine{Platform: "metal", Schematic: id}, repository: "f.example/metal-installer-secureboot", want: "refuse [installer-mismatch] n: It boots without Secure Boot"},
		{node: cluster.Machine{Platform: "metal", SecureBoot: true}, want: "refuse [installer-mismatch] n: It boots with Secure Boot, and would not start the unsigned ghcr.io/siderolabs/installer"},
		{node: cluster.Machine{Platform: "metal", SecureBoot: true}, configured: "f.example/metal-installer/" + id, want: "refuse [installer-mismatch] n: It boots with Secure Boot from an image that no factory made"},
		{node: cluster.Machine{Platform: "metal", Extensions: iscsi}, want: "block [extension-loss] n: It runs iscsi-tools, which ghcr.io/siderolabs/installer:v1.13.11 lacks."},
		{node: cluster.Machine{Platform: "metal", Extensions: iscsi}, configured: "registry.example/mine:v1.13.5", want: "block [extension-loss] n: It runs iscsi-tools, and hop cannot tell"},
	} {
		image := installer.For(c.node, c.configured, installer.Request{Repository: c.repository}, version.MustParse("1.13.11"))
		assertSays(t, c.want, guard.Installer(cluster.Node{Name: "n", Machine: c.node}, image))
	}
}
