package installer_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/installer"
)

const empty = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"

func TestSchematicIDsAreTheFactorys(t *testing.T) {
	for text, id := range map[string]string{
		"customization: {}": empty,
		"\xef\xbb\xbf---\r\n# mine\r\ncustomization:\r\n": empty,
		" " + strings.ToUpper(empty) + "\n":               empty,
		"customization:\n  systemExtensions:\n    officialExtensions: [siderolabs/iscsi-tools, siderolabs/util-linux-tools]": "613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245",
	} {
		schematic, err := installer.ParseSchematic(text)
		require.NoError(t, err)
		assert.Equal(t, id, schematic.ID, text)
	}
	for text, want := range map[string]string{
		"376567":                                 "neither a schematic ID",
		"customization:\n  systemExtension: {}":  `line 2: unknown key "systemExtension"; did you mean "systemExtensions"?`,
		"customization:\n  extraKernelArgs: a=b": "line 2 is not what a schematic holds",
	} {
		_, err := installer.ParseSchematic(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheImageFollowsWhatRuns(t *testing.T) {
	runs, stale := strings.Repeat("a", 64), strings.Repeat("b", 64)
	metal := cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Schematic: runs}}
	plain := cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal"}}
	for name, c := range map[string]struct {
		node                           cluster.Machine
		configured, repository, target string
		want                           string
	}{
		"a stale schematic in the config": {node: metal, configured: "factory.talos.dev/metal-installer/" + stale + ":v1.9.0", want: "factory.talos.dev/metal-installer/" + runs},
		"a cloud node, a metal config":    {node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "hcloud", Schematic: runs}}, configured: "factory.talos.dev/installer/" + runs, want: "factory.talos.dev/hcloud-installer/" + runs},
		"Secure Boot, not in the config":  {node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Schematic: runs, SecureBoot: true}}, want: "factory.talos.dev/metal-installer-secureboot/" + runs},
		"Secure Boot in the config only":  {node: metal, configured: "factory.talos.dev/metal-installer-secureboot/" + runs, want: "factory.talos.dev/metal-installer/" + runs},
		"a mirror with the older name":    {node: metal, configured: "mirror.example:5000/f/installer/" + runs + ":v1.12.0", want: "mirror.example:5000/f/installer/" + runs},
		"a private factory made it":       {node: cluster.Machine{Talos: cluster.TalosMachine{Platform: "metal", Schematic: runs, Factory: "https://factory.example/"}}, configured: "ghcr.io/siderolabs/installer:v1.9.0", want: "factory.example/metal-installer/" + runs},
		"no schematic":                    {node: plain, configured: "ghcr.io/siderolabs/installer:v1.12.0", want: "ghcr.io/siderolabs/installer"},
		"no schematic, to 1.14":           {node: plain, configured: "ghcr.io/siderolabs/installer:v1.13.0", target: "1.14.2", want: "factory.talos.dev/metal-installer/" + empty},
		"an image of one's own":           {node: plain, configured: "registry.example/me/talos:v1.13.0", target: "1.14.2", want: "registry.example/me/talos"},
		"a factory by its root":           {node: metal, repository: "factory.example/", want: "factory.example/metal-installer/" + runs},
		"a factory's one installer":       {node: metal, repository: "factory.example/aws-installer", want: "factory.example/aws-installer/" + runs},
	} {
		target := version.MustParse(cmp.Or(c.target, "1.13.11"))
		image := installer.For(c.node, c.configured, installer.Request{Repository: c.repository}, target)
		assert.Equal(t, c.want+":"+target.Tag(), image.String(), name)
	}
}

func TestTheSchematicsOwnTextNamesItsExtensions(t *testing.T) {
	const tools = "{customization: {systemExtensions: {officialExtensions: [siderolabs/nonfree-kmod-nvidia-lts%s]}}}"
	node := cluster.Machine{Talos: cluster.TalosMachine{
		Platform: "metal", Schematic: strings.Repeat("a", 64), SchematicYAML: fmt.Sprintf(tools, ""),
		Extensions: []cluster.Extension{{Name: "nonfree-kmod-nvidia"}},
	}}
	wanted, err := installer.ParseSchematic(fmt.Sprintf(tools, ", siderolabs/fuse3"))
	require.NoError(t, err)
	change := installer.For(node, "", installer.Request{Schematic: wanted}, version.MustParse("1.13.11")).ChangeOn(node)
	assert.Equal(t, []string{"fuse3"}, change.Gained)
	assert.Empty(t, change.Lost)
}
