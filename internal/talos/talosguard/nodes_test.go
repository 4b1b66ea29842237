package talosguard_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func TestWhatAnotherBootWouldBring(t *testing.T) {
	node := cluster.Node{Name: "cp-1", Address: "10.0.0.1", Machine: cluster.Machine{BootID: "this"}}
	left := func(boot string) cluster.Progress {
		return cluster.Progress{cluster.Talos: {Steps: map[string]cluster.Step{"10.0.0.1": {BootID: boot, Image: "installer:v1.14.2"}}}}
	}
	nodes := []cluster.Node{node}
	guardtest.Says(t, "block [node-unhealthy] cp-1: An unfinished Talos hop installed installer:v1.14.2 on it", talosguard.NextBoot(nodes, left("this")))
	guardtest.Says(t, "", talosguard.NextBoot(nodes, left("earlier")))

	guardtest.Says(t, "", talosguard.StagedConfig(nodes))
	nodes[0].StagedConfig = []byte("other")
	guardtest.Says(t, "block [config-hazard] cp-1: Its next boot has another machine config", talosguard.StagedConfig(nodes))
}

func TestInstaller(t *testing.T) {
	id, iscsi := strings.Repeat("a", 64), []cluster.Extension{{Name: "iscsi-tools"}}
	for _, c := range []struct {
		node                         cluster.Machine
		configured, repository, want string
	}{
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "aws", Schematic: id, Extensions: iscsi, SecureBoot: true}}},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", SecureBoot: true}}, configured: "registry.example/signed:v1.13.5"},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "aws", Schematic: id}}, repository: "f.example/installer", want: "refuse [installer-mismatch] n: It runs on aws, but f.example/installer/aaaaaa…aaaa:v1.13.11 is the installer for metal."},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Schematic: id}}, repository: "f.example/metal-installer-secureboot", want: "refuse [installer-mismatch] n: It boots without Secure Boot"},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", SecureBoot: true}}, want: "refuse [installer-mismatch] n: It boots with Secure Boot, and would not start the unsigned ghcr.io/siderolabs/installer"},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", SecureBoot: true}}, configured: "f.example/metal-installer/" + id, want: "refuse [installer-mismatch] n: It boots with Secure Boot from an image that no factory made"},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Extensions: iscsi}}, want: "block [extension-loss] n: It runs iscsi-tools, which ghcr.io/siderolabs/installer:v1.13.11 lacks."},
		{node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Extensions: iscsi}}, configured: "registry.example/mine:v1.13.5", want: "block [extension-loss] n: It runs iscsi-tools, and hop cannot tell"},
	} {
		image := installer.For(c.node, c.configured, installer.Request{Repository: c.repository}, version.MustParse("1.13.11"))
		guardtest.Says(t, c.want, talosguard.Installer(cluster.Node{Name: "n", Machine: c.node}, image))
	}
}

func TestAnImageThatIsNotTheNodes(t *testing.T) {
	const (
		pi    = "overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}\n"
		tools = "customization: {systemExtensions: {officialExtensions: [siderolabs/%s]}}"
	)
	id := strings.Repeat("a", 64)
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	for _, c := range []struct{ runs, wanted, configured, architecture, image, want string }{
		{runs: pi + "customization: {}", wanted: "customization: {}", want: "block [installer-mismatch] n: It boots with overlay rpi_generic, and"},
		{runs: pi, wanted: "overlay: {name: rock64, image: siderolabs/sbc-rockchip}", want: "block [installer-mismatch] n: It boots with overlay rpi_generic, and"},
		{runs: "customization: {}", wanted: pi, want: "block [installer-mismatch] n: It boots with overlay none, and"},
		{runs: pi, wanted: strings.Repeat("b", 64), want: "block [installer-mismatch] n: It boots with the overlay rpi_generic, and hop cannot tell"},
		{runs: pi, wanted: pi + fmt.Sprintf(tools, "fuse3")},
		{wanted: "customization: {}", architecture: "arm64", want: "block [installer-mismatch] n: It may be a board"},
		{wanted: "customization: {}", architecture: "amd64"},
		{runs: "customization: {extraKernelArgs: [a=SECRET, b]}", wanted: "customization: {extraKernelArgs: [b]}", want: "warn [extension-loss] n: Its schematic has kernel arguments that"},
		{runs: fmt.Sprintf(tools, "i915-ucode"), wanted: fmt.Sprintf(tools, "i915")},
		{configured: "localhost:5000/os/" + id + ":v1.13.5", image: "localhost:5000/os/" + id + ":v1.13.11"},
		{configured: "localhost:5000/os/talos:v1.13.5", want: "block [installer-mismatch] n: Its config names the installer localhost:5000/os/talos, which"},
		{configured: "f.example/installer/" + id + ":v1.13.5-nvidia", want: "block [installer-mismatch] n: Its config names an installer with the tag v1.13.5-nvidia"},
		{configured: "f.example/installer/" + id + ":v1.13.5@sha256:" + id, want: "warn [installer-mismatch] n: Its config pins the installer by digest"},
	} {
		node := cluster.Node{Name: "n", Machine: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Schematic: id, SchematicYAML: c.runs}}}
		node.Object.Status.NodeInfo.Architecture = c.architecture
		wanted, err := installer.ParseSchematic(c.wanted)
		require.NoError(t, err)
		image := installer.For(node.Machine, c.configured, installer.Request{Schematic: wanted}, version.MustParse("1.13.11"))
		image.Renamed = cat.RenamedExtensions
		findings := talosguard.Installer(node, image)
		guardtest.Says(t, c.want, findings)
		assert.NotContains(t, fmt.Sprint(findings), "SECRET")
		assert.Equal(t, cmp.Or(c.image, image.String()), image.String())
	}
}

func TestIdentity(t *testing.T) {
	now := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	admin := []string{"os:admin"}
	guardtest.Says(t, "", talosguard.TalosCertificate("x", admin, now.Add(time.Hour), now))
	guardtest.Says(t, "refuse [credentials] The client certificate of x expired at 2026-01-01T23:00:00Z.", talosguard.TalosCertificate("x", admin, now.Add(-time.Hour), now))
	guardtest.Says(t, "refuse [credentials] The client certificate of x has the roles [os:reader].", talosguard.TalosCertificate("x", []string{"os:reader"}, now.Add(time.Hour), now))

	first := version.MustParse("1.13.5")
	guardtest.Says(t, "", talosguard.InstallVersion(version.Version{}, first))
	guardtest.Says(t, "refuse [reinstall] installVersion: The disks were imaged with v1.13.5. Changing that to v1.14.2", talosguard.InstallVersion(first, version.MustParse("1.14.2")))
}
