// Package imageref takes image references apart and keeps their spelling, so that changing a tag changes nothing else.
package imageref

import (
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Ref is an image reference as it was written.
type Ref struct {
	Repository string
	Tag        string
	Digest     string
}

// Parse splits a reference, and rejects one that no registry client would take.
func Parse(image string) (Ref, error) {
	if _, err := name.ParseReference(image); err != nil {
		return Ref{}, fmt.Errorf("%q is not an image reference", image)
	}
	// The library's own parts are normalised (index.docker.io, latest), which would rewrite a config.
	var ref Ref
	ref.Repository, ref.Digest, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(ref.Repository, ":"); colon > strings.LastIndex(ref.Repository, "/") {
		ref.Repository, ref.Tag = ref.Repository[:colon], ref.Repository[colon+1:]
	}
	return ref, nil
}

func (r Ref) String() string {
	text := r.Repository
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// flavour is the suffix by which Talos tells its kubelet images apart. It is no pre-release.
func (r Ref) flavour() string {
	for _, suffix := range []string{"-fat", "-slim"} {
		if strings.HasSuffix(r.Tag, suffix) {
			return suffix
		}
	}
	return ""
}

// At is the same image at another version. A digest is dropped, since it would pin the old one.
func (r Ref) At(v version.Version) Ref {
	return Ref{Repository: r.Repository, Tag: v.Tag() + r.flavour()}
}

// Version is the version in an image's tag, or the zero Version when the tag is none.
func Version(image string) version.Version {
	ref, err := Parse(image)
	if err != nil {
		return version.Version{}
	}
	v, _ := version.Parse(strings.TrimSuffix(ref.Tag, ref.flavour()))
	return v
}

// Retag gives an image at another version, and keeps an image's registry and flavour.
// One that is at the version already keeps its digest too.
func Retag(image string, v version.Version) string {
	ref, err := Parse(image)
	if err != nil || Version(image) == v {
		return image
	}
	return ref.At(v).String()
}
