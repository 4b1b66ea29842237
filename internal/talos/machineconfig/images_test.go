package machineconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

func parse(t testing.TB, text string) *Config {
	t.Helper()
	config, err := Parse([]byte(text))
	require.NoError(t, err, text)
	return config
}

func TestSetImageKeepsEveryOtherByte(t *testing.T) {
	// OLD and NEW stand for the images.
	for name, c := range map[string]struct{ before, after string }{
		"plain":           {before: "machine:\n  kubelet:\n    image: OLD # was OLD\n", after: "machine:\n  kubelet:\n    image: NEW # was OLD\n"},
		"double quotes":   {before: "machine:\n  kubelet:\n    image:   \"OLD\"\n"},
		"single quotes":   {before: "machine:\n  kubelet:\n    'image': 'OLD'"},
		"next line":       {before: "machine:\n  kubelet:\n    image:\n      OLD\n"},
		"folded":          {before: "machine:\n  kubelet:\n    image: >-\n      OLD\n  type: worker\n"},
		"tag and anchor":  {before: "machine:\n  kubelet:\n    image: !!str &i \"OLD\"\n"},
		"JSON":            {before: `{"machine":{"nodeLabels":{"ort":"Zürich 🏔"},"kubelet":{"image":"OLD"}}}`},
		"BOM and CRLF":    {before: "\uFEFFmachine:\r\n  kubelet:\r\n    image: OLD\r\n"},
		"BOM, first line": {before: "\uFEFFmachine: {kubelet: {image: OLD}}"},
		"odd line breaks": {before: "a: \"x\u2028y\u0085z\"\nmachine:\n  kubelet:\n    image: OLD\n"},
		"own document":    {before: "---\n---\nmachine: {type: worker}\n---\napiVersion: v1alpha1\nkind: KubeletConfig\nimage: OLD\n---\n"},
	} {
		t.Run(name, func(t *testing.T) {
			const image = "ghcr.io/siderolabs/kubelet:v1.34.12"
			fill := strings.NewReplacer("OLD", "ghcr.io/siderolabs/kubelet:v1.33.1", "NEW", image).Replace
			if c.after == "" {
				c.after = strings.Replace(c.before, "OLD", "NEW", 1)
			}
			config := parse(t, fill(c.before))
			require.NoError(t, config.SetImage(cluster.Kubelet, image))
			assert.Equal(t, fill(c.after), string(config.Bytes()))
			assert.Equal(t, image, config.Image(cluster.Kubelet))
		})
	}
}

func TestSetImageChangesNoOtherValue(t *testing.T) {
	for name, text := range map[string]string{
		"missing field":            "machine:\r\n    kubelet:\r\n        # The DNS.\r\n        clusterDNS: []\r\n",
		"missing section":          "machine:\n  type: worker\n",
		"empty section":            "machine:\n  kubelet: {} # none\n",
		"flow section":             "machine: {type: worker}",
		"section, no body":         "machine:\n  kubelet: # none\n  type: worker\n",
		"null":                     "machine:\n  kubelet:\n    image: ~\n",
		"empty text":               "machine:\n  kubelet:\n    image: \"\"\n",
		"document without":         "apiVersion: v1alpha1\nkind: KubeletConfig",
		"alias":                    "a: &i OLD\nmachine:\n  kubelet:\n    image: *i\n",
		"anchor in use":            "machine:\n  kubelet:\n    image: &i OLD\n  nodeAnnotations: {first: *i}\n",
		"aliased section":          "a: &k {image: OLD, x: [1, \"2\"]}\nmachine:\n  kubelet: *k\n",
		"merged field":             "a: &k {image: OLD}\nmachine:\n  kubelet:\n    <<: *k\n",
		"merged section":           "a: &m {kubelet: {x: y}}\nmachine:\n  <<: *m\n",
		"section merged elsewhere": "machine:\n  kubelet: &k\n    x: y\nb:\n  <<: *k\n",
	} {
		t.Run(name, func(t *testing.T) {
			const image = "ghcr.io/siderolabs/kubelet:v1.34.12"
			text = strings.ReplaceAll(text, "OLD", "ghcr.io/siderolabs/kubelet:v1.33.1")
			config := parse(t, text)
			require.NoError(t, config.SetImage(cluster.Kubelet, image))
			assert.Equal(t, image, parse(t, string(config.Bytes())).Image(cluster.Kubelet))
			changed := Paths(Compare(parse(t, text), config))
			assert.Contains(t, [][]string{{"machine.kubelet.image"}, {"KubeletConfig.image"}}, changed)
			assert.Equal(t, strings.Contains(text, "# The DNS."), strings.Contains(string(config.Bytes()), "# The DNS."))
		})
	}
}

func TestSetImageFailsAndChangesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"machine:\n  kubelet: [a]\n": "cannot set machine.kubelet.image without changing something else",
		"kind: HostnameConfig\n":     "cannot set machine.kubelet.image: the config has no v1alpha1 document",
	} {
		config := parse(t, text)
		require.ErrorContains(t, config.SetImage(cluster.Kubelet, "a.example/kubelet:v1.34.0"), want)
		assert.Equal(t, text, string(config.Bytes()))
	}
	require.ErrorContains(t, parse(t, "machine: {}").SetImage(cluster.Kubelet, "a: b"), "is not an image reference")
}

func TestInstallImage(t *testing.T) {
	const image = "factory.example/metal-installer/abc:v1.14.2"
	for before, after := range map[string]string{
		"machine:\n  install:\n    disk: /dev/sda\n":     "machine:\n  install:\n    disk: /dev/sda\n    image: " + image + "\n",
		"kind: UnattendedInstallConfig\ninstaller: {}\n": "kind: UnattendedInstallConfig\ninstaller:\n    image: " + image + "\n",
		"machine:\n  type: worker\n":                     "machine:\n  type: worker\n",
	} {
		config := parse(t, before)
		require.NoError(t, config.SetInstallImage(image))
		assert.Equal(t, after, string(config.Bytes()))
	}
}

func TestKeepVersions(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for name, c := range map[string]struct{ live, asked, running, want string }{
		"stale":                {live: "a.example/kubelet:v1.34.2", asked: "a.example/kubelet:v1.33.0", want: "a.example/kubelet:v1.34.2"},
		"ahead":                {live: "a.example/kubelet:v1.34.2", asked: "a.example/kubelet:v1.35.0", want: "a.example/kubelet:v1.34.2"},
		"left out":             {live: "a.example/kubelet:v1.34.2", want: "a.example/kubelet:v1.34.2"},
		"another registry":     {live: "a.example/kubelet:v1.34.2", asked: "b.example/kubelet:v1.33.0-fat", want: "b.example/kubelet:v1.34.2-fat"},
		"live digest":          {live: "a.example/kubelet:v1.34.2" + digest, asked: "a.example/kubelet:v1.33.0", want: "a.example/kubelet:v1.34.2" + digest},
		"digest, same tag":     {live: "a.example/kubelet:v1.34.2", asked: "a.example/kubelet:v1.34.2" + digest, want: "a.example/kubelet:v1.34.2"},
		"digest, new registry": {live: "a.example/kubelet:v1.34.2", asked: "b.example/kubelet:v1.34.2" + digest, want: "b.example/kubelet:v1.34.2"},
		"live has no version":  {live: "a.example/kubelet:dev", asked: "a.example/kubelet:v1.33.0", running: "1.34.2", want: "a.example/kubelet:dev"},
		"unpinned":             {asked: "a.example/kubelet:v1.33.0", running: "1.34.2", want: "a.example/kubelet:v1.34.2"},
		"unpinned, not seen":   {asked: "a.example/kubelet:v1.33.0"},
	} {
		t.Run(name, func(t *testing.T) {
			running := map[cluster.Process]cluster.Running{}
			if c.running != "" {
				running[cluster.Kubelet] = cluster.Running{Version: version.MustParse(c.running)}
			}
			live := parse(t, "machine:\n  kubelet:\n    image: "+c.live+"\n  install: {image: a.example/installer:v1.13.5}\n")
			config := parse(t, "machine:\n  install: {image: a.example/installer:v1.11.0}\n---\nkind: KubeletConfig\nimage: "+c.asked+"\n")

			overruled, err := config.KeepVersions(live, running)
			require.NoError(t, err)
			assert.Equal(t, c.want, config.Image(cluster.Kubelet))
			assert.Equal(t, "a.example/installer:v1.13.5", config.InstallImage())
			assert.Contains(t, overruled, Overruled{"installer", "machine.install.image", "a.example/installer:v1.11.0", "a.example/installer:v1.13.5"})
		})
	}
}
