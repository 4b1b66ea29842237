package installer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// emptySchematic is the ID of the schematic that changes nothing.
const emptySchematic = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"

var schematicID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Schematic is an Image Factory recipe. The zero value means "whatever the node runs".
type Schematic struct {
	ID string
	// Known is true when the rest is known too, which an ID alone does not tell.
	Known      bool
	Extensions []string
	// Overlay names the board whose firmware it installs, if any.
	Overlay    string
	KernelArgs []string
}

// recipe has the fields of the factory's format in the factory's order, since an ID is the hash of the YAML
// that the factory writes from it.
type recipe struct {
	Owner   string `yaml:"owner,omitempty"`
	Overlay struct {
		Image   string         `yaml:"image"`
		Name    string         `yaml:"name"`
		Options map[string]any `yaml:"options,omitempty"`
	} `yaml:"overlay,omitempty"`
	Customization struct {
		EmbeddedMachineConfiguration string   `yaml:"embeddedMachineConfiguration,omitempty"`
		ExtraKernelArgs              []string `yaml:"extraKernelArgs,omitempty"`
		Meta                         []struct {
			Key   uint8  `yaml:"key"`
			Value string `yaml:"value"`
		} `yaml:"meta,omitempty"`
		SystemExtensions struct {
			OfficialExtensions []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
		Bootloader string `yaml:"bootloader,omitempty"`
		SecureBoot struct {
			EnrollKeys                   string `yaml:"enrollKeys,omitempty"`
			IncludeWellKnownCertificates bool   `yaml:"includeWellKnownCertificates,omitempty"`
		} `yaml:"secureboot,omitempty"`
		DiskImage struct {
			SectorSize uint `yaml:"sectorSize,omitempty"`
		} `yaml:"diskImage,omitempty"`
	} `yaml:"customization"`
}

// ParseSchematic reads an ID or a schematic's YAML. Empty text gives the zero Schematic.
func ParseSchematic(text string) (Schematic, error) {
	clean, err := userfile.Clean([]byte(text))
	if err != nil {
		return Schematic{}, err
	}
	switch id := strings.ToLower(strings.TrimSpace(string(clean))); {
	case id == "":
		return Schematic{}, nil
	case schematicID.MatchString(id):
		return Schematic{ID: id, Known: id == emptySchematic}, nil
	case !strings.Contains(id, ":"):
		return Schematic{}, errors.New("it is neither a schematic ID (64 hex digits) nor a schematic's YAML")
	}

	var r recipe
	decoder := yaml.NewDecoder(bytes.NewReader(userfile.SkipEmptyDocuments(clean)))
	decoder.KnownFields(true)
	if err := decoder.Decode(&r); err != nil {
		return Schematic{}, explain(err)
	}
	canonical, err := yaml.Marshal(r)
	if err != nil {
		return Schematic{}, err
	}
	sum := sha256.Sum256(canonical)
	schematic := Schematic{ID: hex.EncodeToString(sum[:]), Known: true, Overlay: r.Overlay.Name}
	for _, args := range r.Customization.ExtraKernelArgs {
		schematic.KernelArgs = append(schematic.KernelArgs, strings.Fields(args)...)
	}
	for _, extension := range r.Customization.SystemExtensions.OfficialExtensions {
		schematic.Extensions = append(schematic.Extensions, path.Base(extension))
	}
	slices.Sort(schematic.Extensions)
	return schematic, nil
}

var (
	unknownField = regexp.MustCompile(`(line \d+): field (\S+) not found`)
	faultyLine   = regexp.MustCompile(`line \d+`)
)

// explain leaves the parser's own words out: they spell out Go types, and kernel arguments may hold a token.
func explain(err error) error {
	if match := unknownField.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("%s: %w", match[1], spelling.Unknown("key", match[2], []string{
			"owner", "overlay", "image", "name", "options", "customization", "embeddedMachineConfiguration", "extraKernelArgs", "meta",
			"systemExtensions", "officialExtensions", "bootloader", "secureboot", "enrollKeys", "includeWellKnownCertificates", "diskImage", "sectorSize",
		}))
	}
	return fmt.Errorf("%s is not what a schematic holds", cmp.Or(faultyLine.FindString(err.Error()), "its YAML"))
}
