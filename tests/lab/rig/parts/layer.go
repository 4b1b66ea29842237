package parts

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// layer is a tar file among the blobs. Its digest is on record, since hashing a gigabyte would slow every start.
type layer struct {
	v1.Descriptor
	blobs string
}

func (l layer) path() string {
	return filepath.Join(l.blobs, l.Descriptor.Digest.Algorithm, l.Descriptor.Digest.Hex)
}

func (l layer) Digest() (v1.Hash, error)            { return l.Descriptor.Digest, nil }
func (l layer) DiffID() (v1.Hash, error)            { return l.Descriptor.Digest, nil }
func (l layer) Size() (int64, error)                { return l.Descriptor.Size, nil }
func (l layer) MediaType() (types.MediaType, error) { return types.OCIUncompressedLayer, nil }
func (l layer) Compressed() (io.ReadCloser, error)  { return os.Open(l.path()) }

// keep moves a tar file among the blobs, and writes its descriptor.
func (s *Store) keep(archive, descriptor string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	digest, size, err := v1.SHA256(file)
	if err != nil {
		return err
	}
	kept := layer{v1.Descriptor{Digest: digest, Size: size}, s.Blobs()}
	text, err := json.Marshal(kept.Descriptor)
	return errors.Join(err, os.MkdirAll(filepath.Dir(kept.path()), 0o755), os.Rename(archive, kept.path()), os.WriteFile(descriptor, text, 0o644))
}
