package supply

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// Etcd is a build of etcd.
type Etcd string

// The builds of etcd. The first two are recent patches. Debian's is 3.5.16, which is too old to go on to 3.6 safely.
const (
	Etcd35     Etcd = "etcd-3.5"
	Etcd36     Etcd = "etcd-3.6"
	DebianEtcd Etcd = "debian-etcd"
)

// AddEtcd puts etcd, etcdctl and etcdutl in /usr/local/bin.
func (s *Store) AddEtcd(t *parts.Tree, build Etcd) {
	for name, built := range map[string]string{"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"} {
		if build == DebianEtcd {
			built = filepath.Join("usr/bin", name)
		}
		t.Copy("usr/local/bin/"+name, s.Tool(string(build), built))
	}
}

// Images returns what each version of kubeadm pulls, by repository and tag. etcd's 3.5 tags all hold the given build.
func (s *Store) Images(ctx context.Context, etcd35 Etcd) (map[string]v1.Image, error) {
	images := map[string]v1.Image{}
	for version := range releases {
		listed, err := exec.CommandContext(ctx, s.Binary(version, "kubeadm"), "config", "images", "list", "--kubernetes-version", version).Output()
		if err != nil {
			return nil, fmt.Errorf("listing the images of kubeadm %s: %w", version, err)
		}
		for _, reference := range strings.Fields(string(listed)) {
			_, path, _ := strings.Cut(reference, "/")
			image, err := s.image(ctx, path, etcd35)
			if err == nil {
				images[path], err = labelled(image, path)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return images, nil
}

// labelled gives each tag an image of its own. A pod's status would otherwise name any tag of the same image.
func labelled(image v1.Image, path string) (v1.Image, error) {
	file, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := file.Config
	config.Labels = map[string]string{"org.opencontainers.image.ref.name": path}
	return mutate.Config(image, config)
}

func (s *Store) image(ctx context.Context, path string, etcd35 Etcd) (v1.Image, error) {
	switch repository, tag, _ := strings.Cut(path, ":"); repository {
	case "pause":
		return s.App(ctx)
	case "coredns/coredns":
		return s.Program(ctx, "coredns", "coredns")
	case "etcd":
		// kubeadm chooses etcd's flags by the tag, so the minor has to match.
		build := Etcd36
		if strings.HasPrefix(tag, "3.5.") {
			build = etcd35
		}
		return s.OnUserland(ctx, string(build), "/usr/local/bin/etcd", func(t *parts.Tree) { s.AddEtcd(t, build) })
	default:
		return s.Program(ctx, releases[tag].server, repository)
	}
}
