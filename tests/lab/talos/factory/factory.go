// Package factory simulates the registries that Talos installers come from. Any host name serves the
// same images, as a private mirror would. Like the real image factory, it knows only the schematics that
// it was told about.
package factory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// ErrNotFound is a registry's answer for an image that was never published.
var ErrNotFound = errors.New("not found")

// Installer is what an installer image writes to a disk.
type Installer struct {
	Ref     string
	Release release.Release
	// Schematic is empty for an image that does not come from the factory.
	Schematic string
	// SchematicYAML is empty for a schematic that a scenario gave by its ID, as in images from an older factory.
	SchematicYAML string
	Extensions    []string
	KernelArgs    []string
	// Platform is empty where the image leaves the node's platform as it is.
	Platform   string
	SecureBoot bool
}

// The field order is the factory's: the ID is the digest of this serialisation.
type schematic struct {
	Overlay struct {
		Image   string         `yaml:"image"`
		Name    string         `yaml:"name"`
		Options map[string]any `yaml:"options,omitempty"`
	} `yaml:"overlay,omitempty"`
	Customization struct {
		ExtraKernelArgs []string `yaml:"extraKernelArgs,omitempty"`
		Meta            []struct {
			Key   uint8  `yaml:"key"`
			Value string `yaml:"value"`
		} `yaml:"meta,omitempty"`
		SystemExtensions struct {
			OfficialExtensions []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
		Bootloader string `yaml:"bootloader,omitempty"`
		SecureBoot struct {
			IncludeWellKnownCertificates bool `yaml:"includeWellKnownCertificates,omitempty"`
		} `yaml:"secureboot,omitempty"`
	} `yaml:"customization"`
}

var (
	schematicID   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	factoryImage  = regexp.MustCompile(`/(?:([a-z0-9-]+)-)?installer(-secureboot)?/([^/:@]+)[:@]`)
	mirroredImage = regexp.MustCompile(`()()/([0-9a-f]{64})[:@]`)
	plainImage    = regexp.MustCompile(`/installer[:@]`)
)

// Factory is filled before the lab starts, and only read afterwards.
type Factory struct {
	schematics map[string]schematic
	texts      map[string]string
}

// New returns a factory that knows the empty schematic and the given ones, which are YAML.
func New(schematics []string) (*Factory, error) {
	f := &Factory{schematics: map[string]schematic{}, texts: map[string]string{}}
	for _, source := range append([]string{"customization: {}"}, schematics...) {
		if _, err := f.upload(source); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Image publishes and returns the installer that a scenario's node was imaged with.
func (f *Factory) Image(m scenario.Machine) (Installer, error) {
	if m.Schematic == "none" || m.Platform == scenario.Container {
		r, err := release.Find(m.Talos)
		return Installer{Ref: "ghcr.io/siderolabs/installer:" + m.Talos, Release: r, SecureBoot: m.SecureBoot}, err
	}
	id, err := f.schematicOf(m)
	if err != nil {
		return Installer{}, err
	}
	variant := m.Platform + "-installer"
	if m.SecureBoot {
		variant += "-secureboot"
	}
	installer, _, err := f.Resolve(fmt.Sprintf("factory.talos.dev/%s/%s:%s", variant, id, m.Talos))
	return installer, err
}

func (f *Factory) schematicOf(m scenario.Machine) (string, error) {
	var s schematic
	for _, name := range m.Extensions {
		if !strings.Contains(name, "/") {
			name = "siderolabs/" + name
		}
		s.Customization.SystemExtensions.OfficialExtensions = append(s.Customization.SystemExtensions.OfficialExtensions, name)
	}
	switch {
	case m.Schematic == "":
		return f.add(s)
	case schematicID.MatchString(m.Schematic):
		if _, known := f.schematics[m.Schematic]; !known {
			f.schematics[m.Schematic] = s
		}
		return m.Schematic, nil
	case len(m.Extensions) > 0:
		return "", errors.New("a YAML schematic lists its own extensions; leave out the extensions key")
	}
	return f.upload(m.Schematic)
}

func (f *Factory) upload(source string) (string, error) {
	var s schematic
	decoder := yaml.NewDecoder(strings.NewReader(source))
	decoder.KnownFields(true)
	if err := decoder.Decode(&s); err != nil {
		return "", fmt.Errorf("invalid schematic %q: %w", source, err)
	}
	return f.add(s)
}

func (f *Factory) add(s schematic) (string, error) {
	canonical, err := yaml.Marshal(s)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(canonical)
	id := hex.EncodeToString(sum[:])
	f.schematics[id], f.texts[id] = s, string(canonical)
	return id, nil
}

// Resolve looks an image up. Images that are not installers always exist.
func (f *Factory) Resolve(ref string) (installer Installer, isInstaller bool, err error) {
	parts := factoryImage.FindStringSubmatch(ref)
	if parts == nil {
		parts = mirroredImage.FindStringSubmatch(ref)
	}
	if parts == nil && !plainImage.MatchString(ref) {
		return Installer{}, false, nil
	}
	r, err := release.Find(release.ImageVersion(ref))
	if err != nil {
		return Installer{}, true, ErrNotFound
	}
	installer = Installer{Ref: ref, Release: r}
	if parts == nil {
		if r.Minor >= 14 && strings.HasPrefix(ref, "ghcr.io/siderolabs/") {
			return Installer{}, true, ErrNotFound
		}
		return installer, true, nil
	}
	s, known := f.schematics[parts[3]]
	if !known {
		return Installer{}, true, ErrNotFound
	}
	installer.Platform, installer.SecureBoot, installer.Schematic = parts[1], parts[2] != "", parts[3]
	installer.Extensions = s.Customization.SystemExtensions.OfficialExtensions
	installer.SchematicYAML = f.texts[parts[3]]
	installer.KernelArgs = s.Customization.ExtraKernelArgs
	return installer, true, nil
}
