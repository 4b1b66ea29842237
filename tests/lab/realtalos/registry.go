package realtalos

import (
	"context"
	"net/http"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
)

// fillMirror offers the images, and the nodes' configs for their first boot.
func (c *Cluster) fillMirror(ctx context.Context) error {
	for _, n := range c.nodes {
		c.Files.HandleFunc("/config/"+n.Name, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(n.config) })
	}
	images, err := c.store.Cluster(ctx)
	if err != nil {
		return err
	}
	for reference, content := range images {
		if err := rig.Publish(ctx, reference, content); err != nil {
			return err
		}
	}
	if !c.scenario.HasVM() {
		return nil
	}
	for _, version := range []string{image.OlderTalos, image.Talos} {
		if err := c.PublishInstaller(ctx, image.Release{Version: version}); err != nil {
			return err
		}
	}
	return nil
}

// BrokenFactory is the installer repository of the broken releases. A node never pulls a tag that it has, so they cannot
// take the place of the good ones.
const BrokenFactory = "factory.talos.dev/broken"

// PublishInstaller offers a release to the nodes.
func (c *Cluster) PublishInstaller(ctx context.Context, release image.Release) error {
	installer, err := c.store.Installer(ctx, release)
	if err != nil {
		return err
	}
	if release.Broken {
		return rig.Publish(ctx, "broken/"+installerPath(release.Version), installer)
	}
	return rig.Publish(ctx, installerPath(release.Version), installer)
}

func installerPath(version string) string {
	return "metal-installer/" + image.Schematic + ":" + version
}
