// Package catalog is what hop knows about upstream releases, as data.
//
// The files under data/ and the operator's overlay share one format, and are laid over each other in turn: mappings
// merge key by key, anything else is replaced, and null removes. Entries are therefore keyed by name or version, so
// that an overlay can change one and leave its neighbours alone.
package catalog

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// format is the version of the file format. Overlays live in operators' repositories, so a change that would
	// read one differently raises it. A file that names no format is in format 1.
	format = 1
	// maxOverlay is several times the size of the whole embedded catalog.
	maxOverlay = 256 << 10
)

//go:embed data/*.yaml
var data embed.FS

// Catalog is the embedded data with the overlay applied. It is not changed after Load.
type Catalog struct {
	Format     int                             `yaml:"format"`
	Components map[cluster.Component]Component `yaml:"components"`
	Etcd       EtcdMinors                      `yaml:"etcd"`
	Kubeadm    Kubeadm                         `yaml:"kubeadm"`
	// RenamedExtensions gives the present name of a system extension, by an earlier one or by what it calls itself.
	RenamedExtensions map[string]string `yaml:"renamedExtensions"`
	Removals          Removals          `yaml:"removals"`
	DeniedFlags       DeniedFlags       `yaml:"deniedFlags"`
	RewritingFlags    RewritingFlags    `yaml:"rewritingFlags"`
	Gates             Gates             `yaml:"gates"`
	// DataKinds says what goes with an object of a kind, such as CephBlockPool.ceph.rook.io, when it is deleted.
	DataKinds map[string]string `yaml:"dataKinds"`
	Charts    Charts            `yaml:"charts"`
	Upstream  Upstream          `yaml:"upstream"`

	// embedded has the newest patch of each minor before the overlay.
	embedded map[minor]Known
	// embeddedDates has the dates of the embedded figures, which an overlay must not copy.
	embeddedDates Upstream
}

// Load reads the embedded catalog and lays the overlay, which may be nil, over it.
func Load(overlay []byte) (*Catalog, error) {
	c := &Catalog{}
	files, err := fs.Glob(data, "data/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := data.ReadFile(file)
		if err == nil {
			err = c.lay(text)
		}
		if err != nil {
			return nil, fmt.Errorf("embedded catalog %s: %w", file, err)
		}
	}
	c.embedded, c.embeddedDates, c.Upstream = map[minor]Known{}, c.Upstream, Upstream{}
	for name, component := range c.Components {
		for line, release := range component.Releases {
			c.embedded[minor{name, line}] = Known{release.Newest, c.embeddedDates.readOn(name).Time()}
		}
	}
	if err := c.layOverlay(overlay); err != nil {
		return nil, fmt.Errorf("catalog overlay: %w", err)
	}
	return c, nil
}

// LoadFile is Load for the catalogFile setting, which may be empty.
func LoadFile(path string) (*Catalog, error) {
	if path == "" {
		return Load(nil)
	}
	overlay, err := userfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("catalogFile: %w", err)
	}
	c, err := Load(overlay)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Catalog) layOverlay(overlay []byte) error {
	if len(overlay) > maxOverlay {
		return fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(maxOverlay))
	}
	text, err := userfile.Clean(overlay)
	if err != nil {
		return err
	}
	// What was read from upstream lies between the embedded catalog and the operator's own entries.
	var alone Catalog
	if err := alone.lay(text); err != nil {
		return err
	}
	embedded := c.learn(alone.Upstream)
	if err := c.lay(text); err != nil {
		return err
	}
	c.learnForNewMinors(embedded)
	return c.validate()
}

// lay applies each document of a file.
func (c *Catalog) lay(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if err := checkDocument(root); err != nil {
			return err
		}
		if err := lay(root, reflect.ValueOf(c).Elem(), ""); err != nil {
			return err
		}
	}
}

// checkDocument comes before the keys are read, since a newer format may have keys that this one would call misspelt.
func checkDocument(root *yaml.Node) error {
	// The library finds repeated keys, and anchors that contain themselves or grow without bound.
	var whole any
	if err := root.Decode(&whole); err != nil {
		return err
	}
	var head struct{ Format int }
	if root.Decode(&head) == nil && head.Format != 0 && head.Format != format {
		return fmt.Errorf("it is in format %d, and this release of hop reads format %d", head.Format, format)
	}
	return nil
}
