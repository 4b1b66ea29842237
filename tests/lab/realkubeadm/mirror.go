package realkubeadm

import (
	"context"
	"net/http"
	"os"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// Base stands in for dl.k8s.io and pkgs.k8s.io, with their paths.
const Base = "http://" + rig.Mirror

// ownRepository is the path of the apt repository that PublishPackage fills.
const ownRepository = "/own/"

// kubernetesRepository is the path of the apt repository of a version's minor.
func kubernetesRepository(version string) string {
	return "/core:/stable:/" + version[:strings.LastIndex(version, ".")] + "/deb/"
}

// fillMirror offers the images, packages and binaries of every version.
func (c *Cluster) fillMirror(ctx context.Context) error {
	images, err := c.store.Images(ctx, c.etcd(supply.Etcd35))
	if err != nil {
		return err
	}
	for path, image := range images {
		if err := rig.Publish(ctx, path, image); err != nil {
			return err
		}
	}
	c.Files.Handle(ownRepository, &c.own)
	for _, version := range supply.Kubernetes() {
		minor := &repository{}
		c.Files.Handle(kubernetesRepository(version), minor)
		for _, program := range supply.Programs() {
			if err := c.offer(ctx, minor, version, program); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) offer(ctx context.Context, minor *repository, version, program string) error {
	checksum, err := c.store.Checksum(ctx, version, program)
	if err != nil {
		return err
	}
	for suffix, file := range map[string]string{"": c.store.Binary(version, program), ".sha256": checksum} {
		c.Files.HandleFunc("/release/"+version+"/bin/linux/amd64/"+program+suffix, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, file)
		})
	}
	built, err := c.store.Deb(ctx, version, program)
	if err != nil {
		return err
	}
	return minor.add(program, supply.PackageVersion(version), built)
}

// PublishPackage adds a package to a repository that every node has as a source. Earlier versions stay, and a node
// sees the new one after apt-get update.
func (c *Cluster) PublishPackage(ctx context.Context, p supply.Package) error {
	dir, err := os.MkdirTemp(c.dir, "package-")
	if err != nil {
		return err
	}
	t := parts.NewTree(ctx, dir)
	p.Build(t)
	t.Do(func() error { return c.own.add(p.Name, p.Version, dir) })
	return t.Err()
}
