package kubeadm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// EtcdFile is where a backup has its SavedEtcd. Only a backup of a kubeadm cluster has one.
const EtcdFile = "etcd-members.json"

// archiveTimeout allows for a slow link.
const archiveTimeout = 5 * time.Minute

// ArchiveFile is where a backup has a node's files.
func ArchiveFile(node string) string { return "nodes/" + node + ".tar.gz" }

// SavedEtcd is stored data: fields may be added, but never changed.
type SavedEtcd struct {
	External bool          `json:"external"`
	Members  []SavedMember `json:"members"`
}

// SavedMember is what a restore must know of a member.
type SavedMember struct {
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	// Node is empty for a member on a host of its own, which Address names.
	Node    string `json:"node,omitempty"`
	Address string `json:"address"`
}

// SavedEtcdOf leaves out learners.
func SavedEtcdOf(etcd cluster.Etcd) SavedEtcd {
	saved := SavedEtcd{External: etcd.External}
	for _, member := range etcd.Members {
		if !member.Learner {
			saved.Members = append(saved.Members, SavedMember{Name: member.Hostname, PeerURLs: member.PeerURLs, Node: member.Node, Address: member.Address})
		}
	}
	return saved
}

// Archive gives the files that make a host a node, as a compressed tar.
func (c *Client) Archive(ctx context.Context, node cluster.Node) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	var output bytes.Buffer
	if err := c.Download(ctx, node, Script("archive"), &output); err != nil {
		return nil, err
	}
	_, err := Unpack(output.Bytes())
	return output.Bytes(), err
}

// Unpack gives the regular files of an archive, by their paths on the host.
func Unpack(archive []byte) (map[string]string, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("its archive is damaged: %w", err)
	}
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(entries)
		}
		if err != nil {
			return nil, fmt.Errorf("its archive is damaged: %w", err)
		} else if header.Typeflag == tar.TypeReg {
			files["/"+header.Name] = string(content)
		}
	}
}
