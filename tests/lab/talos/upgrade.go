package talos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/factory"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

var errNoInstaller = errors.New(`exec: "/bin/installer": no such file or directory`)

// Upgrade is the legacy call. Its reply says only that a sequence was asked for.
func (b *boot) Upgrade(ctx context.Context, request *machine.UpgradeRequest) (*machine.UpgradeResponse, error) {
	if err := b.needsMachine(); err != nil {
		return nil, err
	}
	ref := request.GetImage()
	err := b.pullOnRequest(ctx, systemStore, ref)
	if _, isInstaller, _ := b.cluster.factory.Resolve(ref); err == nil && !isInstaller {
		err = errNoInstaller
	}
	if err != nil {
		return nil, fmt.Errorf("error validating installer image %q: %w", ref, err)
	}
	unchecked := request.GetForce() || request.GetPreserve() && b.image.Release.PreserveSkipsEtcdChecks()
	if b.node.ControlPlane() && !unchecked {
		if err := b.cluster.validateEtcdForUpgrade(); err != nil {
			return nil, fmt.Errorf("error validating etcd for upgrade: %w", err)
		}
	}

	var actor string
	if request.GetStage() {
		b.locked(func() {
			b.node.disk.meta[meta.StagedUpgradeImageRef] = ref
			b.node.disk.meta[meta.StagedUpgradeInstallOptions] = `{"Upgrade":true}`
			b.publishMeta()
		})
		actor = b.run(stageUpgrade, func(s *sequence) { s.reboot("staged upgrade") })
	} else {
		actor = b.run("upgrade", func(s *sequence) { s.upgrade(ref) })
	}
	return &machine.UpgradeResponse{Messages: []*machine.Upgrade{{Ack: "Upgrade request received", ActorId: actor}}}, nil
}

func (s *sequence) upgrade(ref string) {
	s.enter(runtime.MachineStageUpgrading)
	var err error
	s.phase("drain", "cordonAndDrainNode", func() { err = s.drain(s.running) })
	if err == nil {
		s.phase("stopServices", "stopServicesForUpgrade", s.leaveCluster)
		s.phase("upgrade", "upgrade", func() { err = s.runInstaller(s.running, ref, withKernelArgs) })
	}
	if err != nil {
		s.fail(common.Code_FATAL, err.Error())
		s.reboot("failed upgrade")
		return
	}
	s.phase("meta", "reloadMeta", func() { s.locked(s.publishMeta) })
	s.reboot("upgrade")
}

// needsMachine turns down what a container cannot do.
func (b *boot) needsMachine() error {
	if b.platform() == scenario.Container {
		return status.Error(codes.FailedPrecondition, "method is not supported in container mode")
	}
	return nil
}

// Whether an installer is given machine.install.extraKernelArgs. The lifecycle service keeps them from it.
const withKernelArgs, withoutKernelArgs = true, false

// addKernelArgs adds those of a config to an image, if GRUB is to boot it with a command line of its own.
func addKernelArgs(image factory.Installer, config *nodeconfig.Config) factory.Installer {
	if install := config.Machine().Install(); !image.SecureBoot && !install.GrubUseUKICmdline() {
		image.KernelArgs = slices.Concat(image.KernelArgs, install.ExtraKernelArgs())
	}
	return image
}

// runInstaller writes an image to the spare boot entry. The journal gets its entry once the outcome is on disk.
func (b *boot) runInstaller(ctx context.Context, ref string, kernelArgs bool) error {
	if !sleep(ctx, b.cluster.Scenario.Timings.Install) {
		return ctx.Err()
	}
	image, isInstaller, err := b.cluster.factory.Resolve(ref)
	if !isInstaller {
		err = errNoInstaller
	}
	if err == nil {
		b.locked(func() {
			if kernelArgs {
				image = addKernelArgs(image, b.config)
			}
			err = b.install(image)
		})
	}
	entry := journal.Entry{Event: journal.Install, Image: ref, Version: image.Release.Tag}
	if err != nil {
		entry.Detail = "failed: " + err.Error()
	}
	b.node.record(entry)
	return err
}

// install checks the host's version and that the config loads, but never Kubernetes. It needs the node's lock.
func (b *boot) install(image factory.Installer) error {
	n := b.node
	if _, err := nodeconfig.Load(b.config.Raw, image.Release); err != nil {
		return fmt.Errorf("error loading machine configuration: %w", err)
	}
	if err := image.Release.InstallableOn(b.image.Release); err != nil {
		return fmt.Errorf("pre-flight checks failed: %w", err)
	}
	if n.has(scenario.InstallerFails) {
		return errors.New("failed to install bootloader: write /boot/EFI: input/output error")
	}
	if n.disk.untried {
		b.cluster.Referee.Object(referee.SecondInstall, "%s got a second install before a reboot, which overwrote the boot entry of the running %s", n.Name(), b.image.Release.Tag)
	}
	n.disk.install(image)
	if n.has(scenario.InstallerFailsLate) {
		return errors.New("failed to install grub: exit status 1")
	}
	return nil
}

// lifecycleService only installs: it has no pull, etcd check, drain or reboot.
type lifecycleService struct {
	machine.UnimplementedLifecycleServiceServer
	boot *boot
}

func (lifecycleService) Install(*machine.LifecycleServiceInstallRequest, grpc.ServerStreamingServer[machine.LifecycleServiceInstallResponse]) error {
	return status.Error(codes.AlreadyExists, "machine is already installed")
}

func (l lifecycleService) Upgrade(request *machine.LifecycleServiceUpgradeRequest, stream grpc.ServerStreamingServer[machine.LifecycleServiceUpgradeResponse]) error {
	b := l.boot
	if err := b.needsMachine(); err != nil {
		return err
	}
	if !b.installing.TryLock() {
		return status.Error(codes.FailedPrecondition, "another installation/upgrade is already in progress")
	}
	defer b.installing.Unlock()
	name := request.GetSource().GetImageName()
	if name == "" {
		return status.Error(codes.InvalidArgument, "installer image name is required")
	}
	b.locked(func() { b.upgradeLog += "starting upgrade: installer_image=" + name + ", disk=/dev/vda\n" })
	from, err := storeOf(request.GetContainerd())
	if err != nil {
		return err
	}
	ref, found := b.findImage(from, name)
	if !found {
		return status.Errorf(codes.Internal, "upgrade failed: installer image %q not found in containerd store", name)
	}

	// A dropped stream does not stop the installer, so only the last send matters.
	say := func(message string) {
		_ = stream.Send(&machine.LifecycleServiceUpgradeResponse{Progress: &machine.LifecycleServiceInstallProgress{
			Response: &machine.LifecycleServiceInstallProgress_Message{Message: message + "\n"},
		}})
	}
	say("running Talos installer " + ref)
	exit := &machine.LifecycleServiceInstallProgress_ExitCode{}
	if err := b.runInstaller(b.ctx, ref, withoutKernelArgs); err != nil {
		say("Error: " + err.Error())
		exit.ExitCode = 1
	} else {
		say("installation complete")
	}
	return stream.Send(&machine.LifecycleServiceUpgradeResponse{Progress: &machine.LifecycleServiceInstallProgress{Response: exit}})
}
