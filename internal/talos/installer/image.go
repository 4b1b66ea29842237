// Package installer works out which Talos installer a node needs.
//
// The answer comes from what the node runs. Its configured install image is often stale, so that only tells which
// registry the node can reach.
package installer

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

const (
	publicFactory = "factory.talos.dev"
	plainImage    = "ghcr.io/siderolabs/installer"
	metal         = "metal"
)

// plainImageEnds is the first Talos for which only the factory publishes installers.
var plainImageEnds = version.Line{Major: 1, Minor: 14}

// factoryImage matches <root>/[<platform>-]installer[-secureboot][/<schematic>].
var factoryImage = regexp.MustCompile(`^(.+)/(?:([A-Za-z0-9-]+)-)?installer(-secureboot)?(?:/([0-9a-f]{64}))?$`)

// mirrored matches a copy of a factory's image that has kept only the schematic of its name.
var mirrored = regexp.MustCompile(`^(.+)/([0-9a-f]{64})$`)

// Request is what the operator asked for. Empty fields keep what the node has.
type Request struct {
	Schematic Schematic
	// Repository is a factory's root, one installer of a factory, or, for a node that runs no schematic, any installer image.
	Repository string
}

// Image is an installer, and what can be told about it.
type Image struct {
	imageref.Ref
	// Factory is the root of the factory that builds it, and Schematic what from. Both are empty for any other image.
	Factory   string
	Schematic Schematic
	// Platform and SecureBoot are the variant that its name claims. Platform is empty when the name claims none.
	Platform   string
	SecureBoot bool
	// Configured is the node's install image, where this one is derived from that.
	Configured imageref.Ref
	// Renamed gives the present names of extensions.
	Renamed map[string]string
}

// For is the installer that takes a node to a version. configured is its install image, which may be empty.
func For(node cluster.Machine, configured string, request Request, target version.Version) Image {
	schematic := request.Schematic
	if schematic.ID == "" {
		schematic = Schematic{ID: node.Talos.Schematic}
	}
	ref, _ := imageref.Parse(configured)
	var image Image
	if request.Repository != "" {
		image = named(node, strings.TrimSuffix(request.Repository, "/"), schematic)
	} else {
		image = derived(node, ref.Repository, schematic, target)
		image.Configured = ref
	}
	image.Tag = target.Tag()
	return image
}

func named(node cluster.Machine, repository string, schematic Schematic) Image {
	parts := factoryImage.FindStringSubmatch(repository)
	switch {
	case parts != nil && (schematic.ID != "" || parts[4] != ""):
		return fromFactory(parts[1], parts[2], parts[3] != "", Schematic{ID: parts[4]}.or(schematic))
	case mirrored.MatchString(repository):
		return fromMirror(node, repository, schematic)
	case schematic.ID != "":
		return fromFactory(repository, node.Talos.Platform, node.Talos.SecureBoot, schematic)
	}
	return plain(repository)
}

// or is other where that is given, and else s.
func (s Schematic) or(other Schematic) Schematic {
	if other.ID != "" {
		return other
	}
	return s
}

func derived(node cluster.Machine, configured string, schematic Schematic, target version.Version) Image {
	if parts := factoryImage.FindStringSubmatch(configured); parts != nil && parts[4] != "" {
		platform := node.Talos.Platform
		if parts[2] == "" && platform == metal {
			// A mirror may hold the older name only.
			platform = ""
		}
		return fromFactory(parts[1], platform, node.Talos.SecureBoot, Schematic{ID: emptySchematic, Known: true}.or(schematic))
	}
	if mirrored.MatchString(configured) {
		return fromMirror(node, configured, schematic)
	}
	configured = cmp.Or(configured, plainImage)
	if schematic.ID == "" && (configured != plainImage || target.Line().Less(plainImageEnds)) {
		return plain(configured)
	}
	root := publicFactory
	if maker, err := url.Parse(node.Talos.Factory); err == nil && maker.Host != "" {
		root = maker.Host
	}
	return fromFactory(root, node.Talos.Platform, node.Talos.SecureBoot, Schematic{ID: emptySchematic, Known: true}.or(schematic))
}

func fromFactory(root, platform string, secureBoot bool, schematic Schematic) Image {
	name := strings.TrimPrefix(platform+"-installer", "-")
	if secureBoot {
		name += "-secureboot"
	}
	return Image{
		Ref:     imageref.Ref{Repository: root + "/" + name + "/" + schematic.ID},
		Factory: root, Schematic: schematic, Platform: cmp.Or(platform, metal), SecureBoot: secureBoot,
	}
}

// fromMirror takes the copy for the node's own variant, of which its name tells nothing.
func fromMirror(node cluster.Machine, repository string, schematic Schematic) Image {
	parts := mirrored.FindStringSubmatch(repository)
	schematic = Schematic{ID: parts[2]}.or(schematic)
	return Image{Ref: imageref.Ref{Repository: parts[1] + "/" + schematic.ID}, Schematic: schematic, SecureBoot: node.Talos.SecureBoot}
}

// Uncarried says what the node's install image has in its name that this image has not.
type Uncarried struct {
	// Repository is its own repository, where that is none of Sidero's.
	Repository string
	// Flavour is a tag that is more than a version.
	Flavour string
	Digest  bool
}

var releaseTag = regexp.MustCompile(`^(v?\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?|latest)?$`)

// Uncarried compares the two names.
func (i Image) Uncarried() Uncarried {
	from := i.Configured
	left := Uncarried{Digest: from.Digest != ""}
	if !releaseTag.MatchString(from.Tag) {
		left.Flavour = from.Tag
	}
	parts := factoryImage.FindStringSubmatch(from.Repository)
	understood := from.Repository == "" || from.Repository == plainImage || parts != nil && parts[4] != ""
	if i.Factory != "" && !understood {
		left.Repository = from.Repository
	}
	return left
}

func plain(repository string) Image {
	image := Image{Ref: imageref.Ref{Repository: repository}}
	// Sidero's own installer, also behind a mirror, has no extensions. Of any other, nothing is known.
	image.Schematic.Known = strings.HasSuffix(repository, "/siderolabs/installer")
	return image
}

// Runs reports whether a machine booted from this image, as far as version and schematic tell.
func (i Image) Runs(m cluster.Machine) bool {
	return m.OS.Version.Tag() == i.Tag && (i.Schematic.ID == "" || cmp.Or(m.Talos.Schematic, emptySchematic) == i.Schematic.ID)
}

// Short is the reference with its schematic cut to what the eye needs.
func (i Image) Short() string {
	if i.Schematic.ID == "" {
		return i.String()
	}
	return strings.Replace(i.String(), i.Schematic.ID, ShortID(i.Schematic.ID), 1)
}

// ShortID cuts a schematic's ID.
func ShortID(id string) string {
	if !schematicID.MatchString(id) {
		return cmp.Or(id, "none")
	}
	return id[:6] + "…" + id[len(id)-4:]
}
