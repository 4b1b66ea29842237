package machineconfig

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A migration moves one section at a time, in all files together, and keeps the step only if Compare finds nothing but
// moves. A patch has no meaning by itself, so it is compared by what it makes of whole configs.

// File is a config or a patch, and the name that messages give it.
type File struct {
	Name string
	Text []byte
}

// MigrateOptions allow moves that change more than the format.
type MigrateOptions struct {
	// Links moves machine.network.interfaces, after which Talos runs DHCP on no link that the config leaves out.
	Links bool
}

// Migrated is a file in Talos 1.14's documents. Only its Text may hold secrets.
type Migrated struct {
	File
	// Patch is false for a node's whole config.
	Patch bool
	// Moved names the legacy sections that are gone from it.
	Moved []string
	Kept  []Kept
	// ControlPlaneOnly names the documents of a patch that Talos rejects on a worker, or does not find there.
	ControlPlaneOnly []string
}

// Kept is a legacy section that stays as it is.
type Kept struct {
	Section string `json:"section"`
	Why     string `json:"why"`
}

// Migrate rewrites configs and patches that are used together. Talos rejects a document beside the legacy section that
// it replaces, so a section that a patch has moves in every file or in none.
func Migrate(files []File, options MigrateOptions) ([]Migrated, error) {
	m := migration{options: options}
	var errs []error
	for _, file := range files {
		f, err := readMigrant(file)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", file.Name, err))
		}
		m.files = append(m.files, f)
	}
	standIn, err := readMigrant(File{"a generated config", []byte(standInConfig)})
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	m.files = append(m.files, standIn)
	for _, s := range sections() {
		m.move(s)
	}
	results := make([]Migrated, len(files))
	for i, f := range m.files[:len(files)] {
		if results[i], err = f.result(); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return results, nil
}

// standInConfig has what talosctl 1.13 generates for a control plane, as far as a patch can depend on it.
const standInConfig = `
machine:
  type: controlplane
  token: none
  kubelet: {image: kubelet, disableManifestsDirectory: true}
  install: {disk: /dev/sda, image: installer, grubUseUKICmdline: true}
  features:
    stableHostname: true
    kubePrism: {enabled: true, port: 7445}
    hostDNS: {enabled: true, forwardKubeDNSToHost: true}
cluster:
  clusterName: cluster
  controlPlane: {endpoint: "https://cluster.invalid:6443"}
  network: {dnsDomain: cluster.local, podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12]}
  apiServer: {image: kube-apiserver, admissionControl: [{name: PodSecurity, configuration: {kind: PodSecurityConfiguration}}]}
  controllerManager: {image: kube-controller-manager}
  scheduler: {image: kube-scheduler}
  proxy: {image: kube-proxy}
  discovery: {enabled: true, registries: {kubernetes: {disabled: true}}}
`

type migration struct {
	options MigrateOptions
	// files ends with the stand-in.
	files []*migrant
}

// migrant is a file on its way.
type migrant struct {
	Migrated
	// now has no text.
	original, now *Config
}

func readMigrant(file File) (*migrant, error) {
	if documents, _ := parseDocuments(file.Text); len(documents) > 0 && isList(documents[0].tree) {
		return nil, errors.New("it is a JSON6902 patch, which Talos cannot apply to a config of several documents; write it as a strategic merge patch first")
	}
	c, err := Parse(file.Text)
	if err != nil {
		return nil, err
	}
	for _, doc := range c.documents {
		if err := checkMergePatch(doc); err != nil {
			return nil, err
		}
	}
	if c.Complete() && !c.ControlPlane() && role(c.node(legacy("machine", "type")), false) != "worker" {
		return nil, fmt.Errorf("line %d: machine.type must be controlplane or worker, since the documents depend on it", c.node(legacy("machine", "type")).Line)
	}
	return &migrant{Migrated: Migrated{File: file, Patch: !c.Complete() || !c.hasCredentials()}, original: c, now: &Config{documents: c.documents}}, nil
}

// hasCredentials tells a config from a patch that only sets the node's type.
func (c *Config) hasCredentials() bool {
	return c.node(legacy("machine", "ca")) != nil || c.node(legacy("machine", "token")) != nil
}

func (m *migration) move(s section) {
	var drafts []*draft
	patched := false
	for _, f := range m.files {
		if d := m.draft(s, f); d != nil {
			drafts, patched = append(drafts, d), patched || f.Patch
		}
	}
	for _, d := range drafts {
		if len(d.reasons) == 0 {
			m.prove(d, drafts)
		}
	}
	held := slices.IndexFunc(drafts, func(d *draft) bool { return len(d.reasons) > 0 && !d.unread })
	for _, d := range drafts {
		switch {
		case !patched && len(d.written) == 0 && canonical("", s.within(d.file.now.tree("")), typed) == nil:
			// An empty section is in nobody's way.
		case len(d.reasons) == 0 && (held < 0 || !patched):
			d.file.now, d.file.Moved = d.result(), append(d.file.Moved, d.present...)
			if d.file.Patch {
				d.file.ControlPlaneOnly = append(d.file.ControlPlaneOnly, d.controlPlaneOnly...)
			}
		case len(d.present) == 0:
		case len(d.reasons) == 0:
			d.file.Kept = append(d.file.Kept, Kept{strings.Join(d.present, ", "), "it stays in " + drafts[held].file.Name + ", and a config cannot have it in both forms"})
		default:
			d.file.Kept = append(d.file.Kept, Kept{strings.Join(d.present, ", "), strings.Join(d.reasons, "; ")})
		}
	}
}

// prove holds a section back unless its move leaves the meaning as it is.
func (m *migration) prove(d *draft, drafts []*draft) {
	if !d.file.Patch {
		d.holdIfDifferent(d.file.now, d.result(), "")
		return
	}
	for _, base := range m.files {
		after := base.now
		switch i := slices.IndexFunc(drafts, func(other *draft) bool { return other.file == base }); {
		case i >= 0 && len(drafts[i].reasons) > 0:
			continue
		case i >= 0:
			after = drafts[i].result()
		case slices.ContainsFunc(after.documents, func(doc document) bool { return slices.Contains(d.section.kinds, doc.id.kind) }):
			// It has moved on already, so the legacy patch means nothing over it.
			continue
		}
		if !base.Patch && len(d.reasons) == 0 && (base.now.ControlPlane() || len(d.controlPlaneOnly) == 0) {
			d.holdIfDifferent(base.now.under(d.file.now, d), after.under(d.result(), d), "over "+base.Name+", ")
		}
	}
}

// under is a config with the part of a patch that concerns a draft.
func (c *Config) under(patch *Config, d *draft) *Config {
	documents := slices.Clone(c.documents)
	for _, doc := range patch.documents {
		if doc.id == v1alpha1 {
			doc.tree = d.section.within(doc.tree)
		} else if !slices.Contains(d.section.kinds, doc.id.kind) && !slices.Contains(d.written, doc.id) {
			continue
		}
		documents = mergeDocument(documents, doc, map[*yaml.Node]string{})
	}
	return &Config{documents: documents}
}

func (d *draft) holdIfDifferent(before, after *Config, where string) {
	if fields := differences(before, after); len(fields) > 0 {
		d.hold("%sthe documents would differ in %s", where, strings.Join(fields, ", "))
	}
}

// differences names all but moves that hop's previews and guards would find between two configs.
func differences(before, after *Config) []string {
	var fields []string
	for _, change := range Compare(before, after) {
		if change.Effect != Moved {
			fields = append(fields, change.Path)
		}
	}
	for _, foundation := range Replaced(before, after) {
		fields = append(fields, foundation.Field)
	}
	if len(fields) == 0 && !reflect.DeepEqual(before.Identity(), after.Identity()) {
		fields = append(fields, "the names and addresses that pods and clients rely on")
	}
	return slices.Compact(fields)
}

func (f *migrant) result() (Migrated, error) {
	if f.original.means(f.now.documents) {
		return f.Migrated, nil
	}
	written, err := f.original.migratedText(f.now.documents)
	if err != nil {
		return Migrated{}, err
	}
	if fields := differences(f.original, written); !f.Patch && len(fields) > 0 {
		return Migrated{}, fmt.Errorf("its sections move one by one, but together they would change %s", strings.Join(fields, ", "))
	}
	f.Text = written.raw
	return f.Migrated, nil
}
