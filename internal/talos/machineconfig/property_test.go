package machineconfig

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// generator writes configs in many layouts. Its text has a placeholder where the tag of each pinned image goes, so a
// test knows the exact bytes to expect without any help from the code under test.
type generator struct {
	*rand.Rand
	indent string
	// pinned is the chance that a component has an image.
	pinned  float64
	anchors int
}

const tagPlaceholder = "<tag>"

type pair struct {
	key string
	// value is a text, or more pairs.
	value any
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func repository(process cluster.Process) string {
	return "registry.example:5000/k8s/" + string(process)
}

func (g *generator) component(process cluster.Process) []pair {
	var fields []pair
	if g.Float64() < g.pinned {
		quote := pick(g, "", `"`, "'")
		fields = append(fields, pair{"image", quote + repository(process) + ":" + tagPlaceholder + quote})
	}
	if g.IntN(2) == 0 {
		// A decoy: the old image, in a field that no edit may touch.
		fields = append(fields, pair{"extraArgs", []pair{{"image", repository(process) + ":v1.33.1"}, {"größe", `"🏔 # 1"`}, {"v", "0o17"}}})
	}
	return fields
}

func (g *generator) config() string {
	machine := []pair{{"type", "controlplane"}, {"token", "abc.def"}, {"certSANs", "[]"}}
	clusterSection := []pair{{"secretboxEncryptionSecret", "c2VjcmV0=="}, {"inlineManifests", `[{name: a, contents: "image: x\n---\n"}]`}}
	documents := [][]pair{{{"apiVersion", "v9"}, {"kind", "FutureConfig"}, {"image", repository(cluster.Kubelet) + ":v1.33.1"}}}
	for _, process := range cluster.Processes() {
		where, fields := images[process], g.component(process)
		switch {
		case g.IntN(3) == 0:
			documents = append(documents, append(fields, pair{"apiVersion", "v1alpha1"}, pair{"kind", where.moved.kind}))
		case len(fields) == 0 && g.IntN(2) == 0:
		case process == cluster.Kubelet:
			machine = append(machine, pair{"kubelet", fields})
		default:
			clusterSection = append(clusterSection, pair{where.legacy.path[1], fields})
		}
	}
	documents = append(documents, []pair{{"version", "v1alpha1"}, {"machine", machine}, {"cluster", clusterSection}})
	g.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })

	texts := make([]string, len(documents))
	for i, doc := range documents {
		if texts[i] = g.block(doc, ""); g.IntN(8) == 0 {
			texts[i] = g.flow(doc) + "\n"
		}
	}
	text := pick(g, "", "---\n", "# héad\n", "\uFEFF") + strings.Join(texts, pick(g, "---\n", "--- # next\n", "---\n---\n", "...\n---\n"))
	return strings.ReplaceAll(strings.TrimSuffix(text, pick(g, "", "\n")), "\n", pick(g, "\n", "\n", "\r\n"))
}

func (g *generator) anchor() string {
	if g.IntN(6) > 0 {
		return ""
	}
	g.anchors++
	return fmt.Sprintf(" &a%d", g.anchors)
}

func (g *generator) block(pairs []pair, indent string) string {
	g.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	var text string
	for _, p := range pairs {
		text += pick(g, "", "", "\n", indent+"# image: old\n") + indent + pick(g, p.key, p.key, `"`+p.key+`"`) + ":"
		end := pick(g, "", "", " # ünd: {", "  ") + "\n"
		switch nested, isSection := p.value.([]pair); {
		case !isSection:
			text += g.anchor() + pick(g, " ", "   ") + p.value.(string) + end
		case len(nested) == 0:
			text += pick(g, " {}", "", " null", " { }") + end
		case g.IntN(4) == 0:
			text += g.anchor() + " " + g.flow(nested) + end
		default:
			text += g.anchor() + end + g.block(nested, indent+g.indent)
		}
	}
	return text
}

func (g *generator) flow(pairs []pair) string {
	var parts []string
	for _, p := range pairs {
		if nested, isSection := p.value.([]pair); isSection {
			p.value = g.flow(nested)
		}
		parts = append(parts, p.key+": "+p.value.(string))
	}
	return "{" + strings.Join(parts, pick(g, ", ", " , ")) + "}"
}

func generate(seed uint64, pinned float64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), pinned: pinned}
	g.indent = pick(g, " ", "  ", "    ")
	return g.config()
}

func setAll(t *testing.T, text, tag string) string {
	t.Helper()
	config := parse(t, text)
	for _, process := range cluster.Processes() {
		require.NoError(t, config.SetImage(process, repository(process)+":"+tag), text)
	}
	return string(config.Bytes())
}

func TestSettingImagesChangesNothingButTheirTags(t *testing.T) {
	for seed := range uint64(500) {
		template := generate(seed, 1)
		got := setAll(t, strings.ReplaceAll(template, tagPlaceholder, "v1.33.1"), "v1.34.12")
		require.Equal(t, strings.ReplaceAll(template, tagPlaceholder, "v1.34.12"), got, "seed %d", seed)
	}
}

func TestPinningImagesAddsNothingElse(t *testing.T) {
	for seed := range uint64(500) {
		before := strings.ReplaceAll(generate(seed, 0.4), tagPlaceholder, "v1.34.12")
		after := setAll(t, before, "v1.34.12")

		want := decodeAll(t, before)
		for _, process := range cluster.Processes() {
			pinIn(want, process, repository(process)+":v1.34.12")
		}
		require.Equal(t, want, decodeAll(t, after), "seed %d:\n%s", seed, after)
	}
}

// decodeAll reads a config with the YAML library alone. It skips empty documents, as Talos does.
func decodeAll(t *testing.T, text string) []map[string]any {
	t.Helper()
	var documents []map[string]any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc map[string]any
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return documents
		}
		require.NoError(t, err)
		if doc != nil {
			documents = append(documents, doc)
		}
	}
}

func pinIn(documents []map[string]any, process cluster.Process, image string) {
	var legacyDocument map[string]any
	for _, doc := range documents {
		if doc["kind"] == images[process].moved.kind {
			doc["image"] = image
			return
		}
		if doc["version"] != nil {
			legacyDocument = doc
		}
	}
	path := images[process].legacy.path
	section := legacyDocument[path[0]].(map[string]any)
	if section[path[1]] == nil {
		section[path[1]] = map[string]any{}
	}
	section[path[1]].(map[string]any)["image"] = image
}

func TestPatchingAnyLayoutSettlesAndTouchesOnlyItsFields(t *testing.T) {
	patch := patches(t, "machine:\n  certSANs: [a.example]\n  token: {$patch: delete}\n  files: [{path: /var/a, content: \" x\\n\\ny\\n\\n\"}]\n--- {kind: HostnameConfig, auto: stable}")
	for seed := range uint64(300) {
		live := parse(t, strings.ReplaceAll(generate(seed, 0.7), tagPlaceholder, "v1.34.12"))
		patched, err := live.Settled(patch)
		require.NoError(t, err, "seed %d", seed)
		require.ElementsMatch(t, []string{"machine.certSANs[]", "machine.token", "machine.files[/var/a]", "HostnameConfig.auto"},
			Paths(Compare(live, patched)), "seed %d", seed)
		again, err := patched.Patched(patch)
		require.NoError(t, err)
		require.Equal(t, string(patched.Bytes()), string(again.Bytes()), "seed %d", seed)
	}
}

func FuzzSetImage(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(strings.ReplaceAll(generate(seed, 0.5), tagPlaceholder, "v1.33.1"))
	}
	f.Add("a: &k {image: &i x/y}\nmachine:\n  <<: {kubelet: *k}\nb: *i\n")
	f.Fuzz(func(t *testing.T, text string) {
		const image = "a.example/kubelet:v1.34.12"
		before, err := Parse([]byte(text))
		if err != nil {
			return
		}
		after := parse(t, text)
		if after.SetImage(cluster.Kubelet, image) != nil {
			require.Equal(t, text, string(after.Bytes()))
			return
		}
		after = parse(t, string(after.Bytes()))
		require.Equal(t, image, after.Image(cluster.Kubelet))
		for _, change := range Compare(before, after) {
			require.True(t, change.Overlaps(Change{Path: "machine.kubelet.image"}) || strings.HasPrefix(change.Path, "KubeletConfig"), change)
		}
	})
}

func FuzzPatch(f *testing.F) {
	const config = "machine:\n  certSANs: [a]\n  network:\n    interfaces:\n      - interface: eth0\n---\nkind: A\nname: b\n"
	f.Add(config, "machine: {certSANs: [b], network: {interfaces: [{interface: eth0, $patch: delete}]}}\n--- {kind: A, name: b, $patch: delete}")
	f.Add(config, "[{op: add, path: /machine/certSANs/-, value: c}, {op: move, from: /machine/network, path: /a}]")
	f.Fuzz(func(t *testing.T, config, text string) {
		live, err := Parse([]byte(config))
		patch, patchErr := ParsePatch("patch", []byte(text))
		if err != nil || patchErr != nil {
			return
		}
		settled, err := live.Settled([]Patch{patch})
		if err != nil {
			return
		}
		require.Equal(t, config, string(live.Bytes()))
		if len(Compare(live, settled)) > 0 {
			require.NotEqual(t, live.Canonical(), settled.Canonical())
		}
		again, err := parse(t, string(settled.Bytes())).Patched([]Patch{patch})
		require.NoError(t, err)
		require.Empty(t, Compare(settled, again))
		Replaced(live, settled)
	})
}
