package command

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/confighop"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// machineFlags say which nodes a file is for, where hop check cannot tell.
type machineFlags struct{ configs, patches []string }

func (f *machineFlags) addMachineFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.configs, "config", nil, "a rendered machine config to judge, as `node=file`; the node may be controlplane or worker")
	cmd.Flags().StringArrayVar(&f.patches, "patch", nil, "a machine config patch to judge: a `file` for every node, or node=file")
}

func (f *machineFlags) readMachineFiles(files *gitops.Files) error {
	for i, flag := range slices.Concat(f.configs, f.patches) {
		nodes, name, keyed := strings.Cut(flag, "=")
		if !keyed && i < len(f.configs) {
			return fmt.Errorf("--config %s: name its node, as in --config cp-1=%[1]s", flag)
		} else if !keyed {
			nodes, name = everyNode, flag
		}
		if err := files.ReadFor(nodes, fromHere(name)); err != nil {
			return err
		}
	}
	return nil
}

// configCheck turns the Talos files of a pull request into one config hop.
type configCheck struct {
	*checker
	fleet   fleet
	request *gitops.Request
	// placed are the files that are to be judged, and unread the reasons why others cannot be.
	placed []placedFile
	unread []string
	// standIn is true once the operator has added a file that may be the rendering of those.
	standIn bool
}

// placedFile is a config or a patch with its nodes.
type placedFile struct {
	gitops.MachineFile
	placement
	whole bool
	// undo takes back what the patch no longer sets, on the nodes in hadIt.
	undo  []byte
	hadIt []string
}

// machineConfigs gives the hops that a request's machine configs and patches make, and adds their versions to its pins.
func (c *checker) machineConfigs(ctx context.Context, files *gitops.Files, request *gitops.Request) (hops []asked, err error) {
	if len(request.MachineFiles) == 0 {
		return nil, nil
	} else if c.Unread != "" {
		return []asked{{hop: confighop.Hop{}}}, nil
	}
	seen, err := c.cache.Observe(ctx, c.Session)
	if err != nil {
		return nil, err
	}
	k := &configCheck{checker: c, fleet: newFleet(seen.Cluster, files.Names(ctx)), request: request}
	given, _ := spec.Find[spec.MachineConfig](c.config)
	ofProject := given.Wanted(c.config.Dir, c.secrets...)
	for _, file := range request.MachineFiles {
		if len(file.For) == 0 && takes(ofProject, files.Path(file)) {
			hops = []asked{{hop: ofProject}}
			// A project's rendered configs are expected to go stale.
			k.pinImages(file, file.Text)
		} else if err := k.add(file); err != nil {
			return nil, err
		}
	}
	if len(k.unread) > 0 && k.standIn {
		c.result.note("The files that were added stand in for those that hop cannot read: %s.", strings.Join(k.unread, "; "))
	} else if len(k.unread) > 0 {
		c.result.Hops = append(c.result.Hops, newCheckedHop(cluster.MachineConfig, runner.Outcome{}, fmt.Errorf(
			"%s. Add the rendered configs in clear to this command, with --config NODE=FILE or --file", strings.Join(k.unread, "; "))))
	}
	if len(k.placed) == 0 {
		return hops, nil
	}
	hop, err := k.hop()
	return append(hops, asked{hop: hop}), err
}

func takes(hop confighop.Hop, file string) bool {
	info, err := os.Stat(file)
	return err == nil && slices.ContainsFunc(hop.Files(), func(name string) bool {
		if name = userfile.Path(name); !filepath.IsAbs(name) {
			name = filepath.Join(hop.Dir, name)
		}
		its, err := os.Stat(name)
		return err == nil && os.SameFile(info, its)
	})
}

func (k *configCheck) add(file gitops.MachineFile) error {
	if folder := k.fleet.elsewhere(file); folder != "" {
		k.result.note("Not judged: %s, as %s seems to be for another cluster.", file.Name, folder)
		return nil
	}
	if k.goesWithoutEffect(file) || slices.ContainsFunc(k.request.Pins, func(pin gitops.Pin) bool { return pin.At == file.Name && k.forAnother(pin) }) {
		return nil
	}
	placed, why := k.fleet.read(file)
	if why != "" {
		k.cannotRead(file, why)
		return nil
	}
	var err error
	if placed.placement, err = k.fleet.place(placed); err != nil {
		return err
	} else if len(placed.nodes) == 0 {
		k.result.note("Not judged: %s, which is for %s.", file.Name, placed.why)
		return nil
	}
	if len(file.For) == 0 {
		k.result.note("%s is judged for %s.", file.Name, placed.why)
	}
	k.pinImages(file, file.Before)
	k.placed, k.standIn = append(k.placed, placed), k.standIn || file.Given || placed.whole && file.Before == nil
	return nil
}

// goesWithoutEffect reports whether a file is gone, and was a whole config or has only moved.
func (k *configCheck) goesWithoutEffect(file gitops.MachineFile) bool {
	if file.Text != nil {
		return false
	}
	was, err := machineconfig.Parse(file.Before)
	return err == nil && was.Complete() && len(was.KubernetesCA()) > 0 ||
		slices.ContainsFunc(k.request.MachineFiles, func(moved gitops.MachineFile) bool {
			return moved.Before == nil && bytes.Equal(moved.Text, file.Before)
		})
}

// cannotRead fails the check for a file that was named, or that changes in more than its versions.
func (k *configCheck) cannotRead(file gitops.MachineFile, why string) {
	changed := file.Compared && !bytes.Equal(file.Before, file.Text)
	if !file.Source && (changed || file.Given) {
		k.pinImages(file, file.Before)
	}
	switch {
	case changed && file.Before != nil && bytes.Equal(withoutVersions(file.Before), withoutVersions(file.Text)):
	case changed || file.Given:
		k.unread = append(k.unread, file.Name+" "+why)
	case !file.Compared:
		k.result.note("Not judged: %s, which %s. With --changed-since, a change to it fails the check.", file.Name, why)
	}
}

var (
	// versionedImage is looked for in the text, so that a template's images count too.
	versionedImage = regexp.MustCompile(`(?m)\b(?:image|value)"?: *["']?[^\s"',]*?(installer|kubelet|kube-(?:apiserver|controller-manager|scheduler|proxy))\b[^:\n,]*:(v\d[\w.-]*)(@sha256:\w+)?`)
	versionField   = regexp.MustCompile(`(?m)^((talos|kubernetes)Version|  version): .*`)
	commentLine    = regexp.MustCompile(`(?m)^\s*#.*\n|^\s*\n`)
)

func withoutVersions(text []byte) []byte {
	return versionField.ReplaceAll(versionedImage.ReplaceAllFunc(commentLine.ReplaceAll(text, nil), func(image []byte) []byte {
		return image[:versionedImage.FindSubmatchIndex(image)[4]]
	}), nil)
}

// pinImages asks for the versions in a file's images. An old one counts unless it is also in stale.
func (k *configCheck) pinImages(file gitops.MachineFile, stale []byte) {
	for _, image := range versionedImage.FindAllSubmatch(commentLine.ReplaceAll(file.Text, nil), -1) {
		component, runs := cluster.Kubernetes, k.fleet.KubernetesVersion()
		if string(image[1]) == "installer" {
			component, runs = cluster.Talos, k.fleet.TalosVersion()
		}
		if target := imageref.Version("image:" + string(image[2])); runs.Less(target) || !target.IsZero() && target != runs && !bytes.Contains(stale, image[0]) {
			k.request.Pins = append(k.request.Pins, gitops.Pin{Component: component, Version: target.String(), At: file.Name})
		}
	}
}

// hop gives each node its config, then what takes back the fields that patches no longer set, and then its patches.
func (k *configCheck) hop() (confighop.Hop, error) {
	hop := confighop.Hop{Configs: map[string]string{}, NodePatches: map[string][]string{}}
	slices.SortStableFunc(k.placed, func(a, b placedFile) int { return cmp.Compare(a.closeness, b.closeness) })
	configs := map[string]placedFile{}
	for _, file := range k.placed {
		text := string(file.Text)
		if file.Piped {
			hop.Secret = append(hop.Secret, text)
		}
		for _, node := range file.nodes {
			if other, taken := configs[node]; file.whole && taken && other.closeness == file.closeness {
				return hop, fmt.Errorf("%s and %s are both for %s; name the right one with --config %[3]s=FILE", other.Name, file.Name, node)
			} else if file.whole {
				configs[node], hop.Configs[node] = file, text
			} else if len(file.Text) > 0 {
				hop.NodePatches[node] = append(hop.NodePatches[node], text)
			}
		}
	}
	for _, file := range k.placed {
		for _, node := range file.nodes {
			if hop.Configs[node] == "" && len(file.undo) > 0 && slices.Contains(file.hadIt, node) {
				hop.NodePatches[node] = slices.Insert(hop.NodePatches[node], 0, string(file.undo))
			}
		}
	}
	k.secrets = append(k.secrets, hop.SecretValues()...)
	return hop, nil
}
