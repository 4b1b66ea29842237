package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// longCall bounds a pull or an install whose caller set no nearer deadline.
const longCall = 2 * time.Hour

// Store is a containerd namespace.
type Store common.ContainerdNamespace

// The stores: CRI holds the images of pods, System those of the kubelet and the installer.
const (
	CRI    = Store(common.ContainerdNamespace_NS_CRI)
	System = Store(common.ContainerdNamespace_NS_SYSTEM)
)

func (s Store) instance() *common.ContainerdInstance {
	return &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace(s)}
}

// HasLifecycle reports whether a Talos version installs and reboots in separate calls.
func HasLifecycle(v version.Version) bool { return !v.Line().Less(version.Line{Major: 1, Minor: 13}) }

// PullImage puts an image on a node.
func (c *Client) PullImage(ctx context.Context, node cluster.Node, image string, store Store) error {
	_, err := c.pull(ctx, node, image, store)
	return err
}

// pull returns the name under which the node stored the image.
func (c *Client) pull(ctx context.Context, node cluster.Node, image string, store Store) (name string, err error) {
	name = image
	fn := func(ctx context.Context, api *client.Client) error {
		if !HasLifecycle(node.OS.Version) {
			return api.ImagePull(ctx, common.ContainerdNamespace(store), image) //nolint:staticcheck // the only call that older nodes have
		}
		stream, err := api.ImageClient.Pull(ctx, &machineapi.ImageServicePullRequest{Containerd: store.instance(), ImageRef: image})
		for err == nil {
			var message *machineapi.ImageServicePullResponse
			if message, err = stream.Recv(); message.GetName() != "" {
				name = message.GetName()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	// A pull is safe to repeat, and long enough to meet a dropped connection or a node's restart.
	for range pullTries {
		if err = c.send(ctx, node.Address, longCall, fn); !Interrupted(err) {
			return name, err
		}
		select {
		case <-ctx.Done():
			return name, err
		case <-time.After(time.Second):
		}
	}
	// Without this, a refused connection reads like the registry's.
	return name, fmt.Errorf("the node does not answer (%w)", err)
}

const pullTries = 30

// PullInstaller puts an installer on a node, and returns the name to give to Install.
func (c *Client) PullInstaller(ctx context.Context, node cluster.Node, image string) (string, error) {
	return c.pull(ctx, node, image, System)
}

// installerTail is how many of a failed installer's last lines are worth showing.
const installerTail = 3

// InstallerFailed is the error of an installer that ran, and may have written part of its work.
type InstallerFailed struct{ error }

// Install writes a pulled image to the spare boot entry and makes it the default. It neither drains nor reboots.
// After an Unanswered error the installer may still be running.
func (c *Client) Install(ctx context.Context, node, image string) error {
	return c.write(ctx, node, longCall, func(ctx context.Context, api *client.Client) error {
		stream, err := api.LifecycleClient.Upgrade(ctx, &machineapi.LifecycleServiceUpgradeRequest{
			Containerd: System.instance(),
			Source:     &machineapi.InstallArtifactsSource{ImageName: image},
		})
		var said []string
		for err == nil {
			var reply *machineapi.LifecycleServiceUpgradeResponse
			reply, err = stream.Recv()
			switch progress := reply.GetProgress().GetResponse().(type) {
			case *machineapi.LifecycleServiceInstallProgress_Message:
				said = append(said[max(0, len(said)-installerTail+1):], strings.TrimSpace(progress.Message))
			case *machineapi.LifecycleServiceInstallProgress_ExitCode:
				// A failed installer still ends its stream with gRPC's OK.
				if progress.ExitCode != 0 {
					return InstallerFailed{fmt.Errorf("the installer exited with code %d: %s", progress.ExitCode, strings.Join(said, " / "))}
				}
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return status.Error(codes.Unavailable, "the installer's stream ended without an exit code")
		}
		return err
	})
}

const noSuchInstaller = "hop.invalid/no-such-installer:probe"

// Installing reports whether an installer is at work on a node. Talos has no call for that, but it checks its
// install lock before it looks for the image, so asking for an image that cannot exist tells, and starts nothing.
func (c *Client) Installing(ctx context.Context, node string) (bool, error) {
	err := c.Install(ctx, node, noSuchInstaller)
	if _, answered := status.FromError(err); Interrupted(err) || !answered {
		return false, err
	}
	return status.Code(err) == codes.FailedPrecondition, nil
}

// installBegins matches the line that Talos logs before it runs an installer. 1.13 writes key=value, and 1.14 JSON.
var installBegins = regexp.MustCompile(`starting upgrade.*?installer_image\W+([^\s",]+)`)

// InstalledSinceBoot reports whether a node has begun an install in this boot. Even one that failed may have switched
// the boot entry. Talos has no call for this, so it is read from the logs, which hold 1 MiB each.
func (c *Client) InstalledSinceBoot(ctx context.Context, node string) (bool, error) {
	const allLines = -1
	// Every call adds to machined's log. Talos 1.13 has the line in the kernel's too, where it lasts longer.
	for _, service := range []string{"machined", "kernel"} {
		if log, err := c.ServiceLog(ctx, node, service, allLines); err != nil || showsInstall(log) {
			return err == nil, err
		}
	}
	return false, nil
}

func showsInstall(log []byte) bool {
	return slices.ContainsFunc(installBegins.FindAllSubmatch(log, -1), func(match [][]byte) bool { return string(match[1]) != noSuchInstaller })
}

// LegacyUpgrade is the one call with which Talos before 1.13 drains, installs and reboots.
type LegacyUpgrade struct {
	Image string
	// Stage installs during the next boot, which is the only way to keep the node from draining itself.
	Stage bool
	// Force skips the node's own etcd check, which refuses while any member is unhealthy.
	Force bool
	// PowerCycle reboots through the firmware.
	PowerCycle bool
}

// Upgrade starts a legacy upgrade. Its success proves only that the node began.
func (c *Client) Upgrade(ctx context.Context, node string, upgrade LegacyUpgrade) error {
	return c.write(ctx, node, longCall, func(ctx context.Context, api *client.Client) error {
		mode := machineapi.UpgradeRequest_DEFAULT
		if upgrade.PowerCycle {
			mode = machineapi.UpgradeRequest_POWERCYCLE
		}
		// Never "preserve": data is always kept, and from 1.12.9 on it skips the etcd check.
		_, err := api.UpgradeWithOptions(ctx, //nolint:staticcheck // the only call that older nodes have
			client.WithUpgradeImage(upgrade.Image), client.WithUpgradeStage(upgrade.Stage), client.WithUpgradeForce(upgrade.Force),
			client.WithUpgradeRebootMode(mode))
		return err
	})
}

// CanForceReboot reports whether a node knows that mode. An older one reboots as usual.
func CanForceReboot(node cluster.Node) bool {
	return !node.OS.Version.Line().Less(version.Line{Major: 1, Minor: 12})
}

var rebootModes = map[policy.RebootMode]machineapi.RebootRequest_Mode{
	policy.RebootPowerCycle: machineapi.RebootRequest_POWERCYCLE, policy.RebootForce: machineapi.RebootRequest_FORCE,
}

// Reboot restarts a node without draining it.
func (c *Client) Reboot(ctx context.Context, node string, mode policy.RebootMode) error {
	request := &machineapi.RebootRequest{Mode: rebootModes[mode]}
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.MachineClient.Reboot(ctx, request)
		return err
	})
}

// Rollback switches to the other boot entry and reboots. A second call would switch forward again.
func (c *Client) Rollback(ctx context.Context, node string) error {
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error { return api.Rollback(ctx) })
}
