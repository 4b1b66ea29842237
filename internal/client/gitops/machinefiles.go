package gitops

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/checkout"
)

// MachineFile is a machine config or a patch of Talos, or a file from which a tool makes those.
type MachineFile struct {
	Name string
	// Text is nil for a file that is gone.
	Text []byte
	// Compared is true where Git tells what the file was. Before is then that, and nil for a new file.
	Compared bool
	Before   []byte
	// Given is true for one that the operator has named by itself, and Piped for one that may have been decrypted.
	Given, Piped bool
	// InRepository is true where Name starts at the repository's root.
	InRepository bool
	// For holds the nodes and roles that the operator has given it to.
	For []string
	// Source is true for the file in which talhelper, topf or Omni describes a cluster.
	Source bool
}

var (
	talosSection = regexp.MustCompile(`(?m)^(\{?"?machine"?:|apiVersion: *["']?v1alpha1\b|[\s\[{-]*(.*, *)?"?path"?: *["']?/(machine|cluster)/)`)
	// Charts have values under cluster too, so there the fields tell.
	clusterSection = regexp.MustCompile(`(?m)^\{?cluster:(.*|.*\n(\s+.*\n|#.*\n)*?\s+)\b(network|etcd|apiServer|controllerManager|scheduler|proxy|coreDNS|discovery|` +
		`controlPlane|externalCloudProvider|(extra|inline)Manifests|extraManifestHeaders|adminKubeconfig|allowSchedulingOn\w+):`)
	talosDocument = regexp.MustCompile(`(?m)^(apiVersion: *["']?v1alpha1\b|machine:)`)
	typedDocument = regexp.MustCompile(`(?m)^apiVersion:`)
	topLevelKey   = regexp.MustCompile(`(?m)^([A-Za-z]\w*):`)
	jsonOperation = regexp.MustCompile(`(?m)\A(\s*(#.*|---)?\n)*\s*[-\[][\s{"]*(op|path)"?:`)
)

// forTalos goes by the text alone, since a template does not parse.
func forTalos(text []byte) bool {
	if !talosSection.Match(text) && !clusterSection.Match(text) {
		return false
	}
	keys := topLevelKey.FindAllSubmatch(text, -1)
	if len(keys) == 0 {
		return jsonOperation.Match(text) || bytes.HasPrefix(text, []byte("{"))
	}
	// A chart's values may have a key of the same name, beside their others.
	return typedDocument.Match(text) && talosDocument.Match(text) || !slices.ContainsFunc(keys, func(key [][]byte) bool {
		return !slices.Contains([]string{"version", "debug", "persist", "machine", "cluster", "sops"}, string(key[1]))
	})
}

// machineFiles lists those of the pull request.
func (b *build) machineFiles(ctx context.Context) []MachineFile {
	all := slices.Clone(b.streamed)
	var earlier checkout.Reader
	if len(b.unbuilt) > 0 {
		if earlier = b.repository.At(ctx, b.base); earlier == nil {
			earlier = b.applied(ctx, b.present.live...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.unbuilt)) {
		file := MachineFile{Name: name, Text: b.unbuilt[name], Compared: earlier != nil, Given: slices.Contains(b.named, name), InRepository: true}
		_, omni := omniTemplate(file.Text)
		if file.Source = omni || slices.Contains(clusterFiles, path.Base(name)); file.Text != nil && !file.Source && !forTalos(file.Text) {
			continue
		}
		if file.Compared {
			file.Before, _ = earlier(name) // A new file was not there.
		}
		if i := b.givenAgain(name); i >= 0 {
			all[i].Compared, all[i].Before = file.Compared, file.Before
		} else if file.Source && file.Before != nil && !bytes.Equal(file.Before, file.Text) || !file.Source && (file.Text != nil || forTalos(file.Before)) {
			all = append(all, file)
		}
	}
	return all
}

// givenAgain finds a file of the repository among those that the operator has given to nodes.
func (f *Files) givenAgain(name string) int {
	return slices.IndexFunc(f.streamed, func(file MachineFile) bool {
		its, inside := f.repository.Name(file.Name)
		return inside && its == name
	})
}

// ReadFor adds a machine config or a patch for a node or a role.
func (f *Files) ReadFor(nodes, name string) error {
	if i := slices.IndexFunc(f.streamed, func(file MachineFile) bool { return file.Name == name }); i >= 0 {
		f.streamed[i].For = append(f.streamed[i].For, nodes)
		return nil
	}
	text, err := userfile.Read(name)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		err = fmt.Errorf("%s is empty; did the command that writes it fail?", name)
	}
	info, unknown := os.Stat(name)
	f.streamed = append(f.streamed, MachineFile{Name: name, Text: text, Given: true, Piped: unknown != nil || !info.Mode().IsRegular(), For: []string{nodes}})
	return err
}

// Names lists the files of the repository, if there is one.
func (f *Files) Names(ctx context.Context) []string {
	if f.repository == nil {
		return nil
	}
	return f.repository.Names(ctx)
}

// Path is where a file is on this machine.
func (f *Files) Path(file MachineFile) string {
	if !file.InRepository {
		return file.Name
	}
	return f.repository.Path(file.Name)
}
