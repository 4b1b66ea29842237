package confighop

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// The roles, as machine.type spells them.
const (
	controlPlane = "controlplane"
	worker       = "worker"
)

func role(node cluster.Node) string {
	if node.ControlPlane {
		return controlPlane
	}
	return worker
}

// inputs is a Hop with its files read and parsed.
type inputs struct {
	configs     map[string]*machineconfig.Config
	patches     []machineconfig.Patch
	nodePatches map[string][]machineconfig.Patch
	// texts is all that was read, each after the name of its input.
	texts [][]byte
	// marked are the settings that are secret, and private the values in them.
	marked, private []string
	dir             string
}

// Files lists the files that the inputs name.
func (h Hop) Files() []string {
	settings := slices.Concat(slices.Collect(maps.Values(h.Configs)), h.Patches, slices.Concat(slices.Collect(maps.Values(h.NodePatches))...))
	var paths []string
	for _, setting := range settings {
		if path, isFile := fileOf(setting); isFile {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// SecretValues are the values in the secret patches that are distinct enough to be masked in any text. Those of a
// whole config are hidden only in its diff: they include every node's name and address.
func (h Hop) SecretValues() []string {
	in, _ := Hop{Patches: h.Patches, NodePatches: h.NodePatches, Secret: h.Secret, Dir: h.Dir}.load()
	return slices.DeleteFunc(in.private, secret.Common)
}

// fileOf is the path that a setting names. talosctl and talhelper put an @ before one. When in doubt a setting is
// content, because the error for a missing file would print it.
func fileOf(setting string) (path string, isFile bool) {
	const longestPath = 1024
	setting = strings.TrimSpace(setting)
	if setting == "" || userfile.IsContent(setting) || strings.HasPrefix(setting, "[") || len(setting) > longestPath {
		return "", false
	}
	return strings.TrimPrefix(setting, "@"), true
}

// load reports every input that is wrong, and not just the first.
func (h Hop) load() (*inputs, error) {
	in := &inputs{configs: map[string]*machineconfig.Config{}, nodePatches: map[string][]machineconfig.Patch{}, marked: h.Secret, dir: h.Dir}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(h.Configs)) {
		config, err := in.readConfig(fmt.Sprintf("configs[%s]", key), h.Configs[key])
		in.configs[key], errs = config, append(errs, err)
	}
	patches, err := in.readPatches("patches", h.Patches)
	in.patches, errs = patches, append(errs, err)
	for _, key := range slices.Sorted(maps.Keys(h.NodePatches)) {
		patches, err := in.readPatches(fmt.Sprintf("nodePatches[%s]", key), h.NodePatches[key])
		in.nodePatches[key], errs = patches, append(errs, err)
	}
	return in, errors.Join(errs...)
}

// read returns a setting's text, and what to call it in an error.
func (in *inputs) read(input, setting string) (text []byte, source string, err error) {
	source = input
	if path, isFile := fileOf(setting); isFile {
		source += ": " + path
		if text, err = userfile.ReadIn(in.dir, path); err == nil && len(bytes.TrimSpace(text)) == 0 {
			err = fmt.Errorf("%s is empty; did the command that writes it fail?", path)
		}
	} else {
		text, err = userfile.Clean([]byte(setting))
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", input, err)
	}
	in.texts = append(in.texts, []byte(input), text)
	if slices.Contains(in.marked, setting) {
		in.private = append(in.private, machineconfig.Values(text)...)
	}
	return text, source, nil
}

func (in *inputs) readConfig(input, setting string) (*machineconfig.Config, error) {
	text, source, err := in.read(input, setting)
	if err != nil {
		return nil, err
	}
	config, err := machineconfig.Parse(text)
	if err == nil {
		err = config.OtherKind()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	if !config.Complete() {
		return nil, fmt.Errorf("%s: it has no machine.type, so it is not a whole machine config; a part of one belongs in patches or nodePatches", source)
	}
	return config, nil
}

func (in *inputs) readPatches(input string, settings []string) ([]machineconfig.Patch, error) {
	patches := make([]machineconfig.Patch, len(settings))
	errs := make([]error, len(settings))
	for i, setting := range settings {
		text, source, err := in.read(fmt.Sprintf("%s[%d]", input, i), setting)
		if errs[i] = err; err == nil {
			patches[i], errs[i] = machineconfig.ParsePatch(source, text)
		}
	}
	return patches, errors.Join(errs...)
}

// checkKeys names each key that is no node of the cluster, and each node that two keys mean.
func checkKeys[V any](input string, entries map[string]V, c *cluster.Cluster) error {
	var errs []error
	keyOf := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		switch node, known := c.Node(key); {
		case key == controlPlane || key == worker:
		case !known:
			errs = append(errs, fmt.Errorf("%s: %w", input, spelling.Unknown("node", key, likelyKeys(key, c))))
		case keyOf[node.Name] != "":
			errs = append(errs, fmt.Errorf("%s: %q and %q are the same node; keep one of them", input, keyOf[node.Name], key))
		default:
			keyOf[node.Name] = key
		}
	}
	return errors.Join(errs...)
}

// likelyKeys offers no role for what looks like one node's name, since taking that advice would change many.
func likelyKeys(misspelt string, c *cluster.Cluster) []string {
	var keys []string
	if !strings.ContainsFunc(misspelt, unicode.IsDigit) {
		keys = []string{controlPlane, worker}
	}
	for _, node := range c.Nodes {
		keys = append(keys, node.Name, node.Address)
	}
	return keys
}

// own is the entry that names a node itself.
func own[V any](entries map[string]V, node cluster.Node) (entry V) {
	for key, candidate := range entries {
		if node.Is(key) && key != controlPlane && key != worker {
			return candidate
		}
	}
	return entry
}

// of is a node's rendered config, if it has one, and its patches in order.
func (in *inputs) of(node cluster.Node) (*machineconfig.Config, []machineconfig.Patch) {
	config := own(in.configs, node)
	if config == nil {
		config = in.configs[role(node)]
	}
	return config, slices.Concat(in.patches, in.nodePatches[role(node)], own(in.nodePatches, node))
}
