package talos

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

type applyMode = machine.ApplyConfigurationRequest_Mode

const (
	modeReboot   = machine.ApplyConfigurationRequest_REBOOT // the zero value
	modeAuto     = machine.ApplyConfigurationRequest_AUTO
	modeNoReboot = machine.ApplyConfigurationRequest_NO_REBOOT
	modeStaged   = machine.ApplyConfigurationRequest_STAGED
	modeTry      = machine.ApplyConfigurationRequest_TRY
)

var modeDetails = map[applyMode]string{
	modeReboot:   "Applied configuration with a reboot",
	modeNoReboot: "Applied configuration without a reboot",
	modeTry:      "Applied configuration without a reboot",
	modeStaged:   "Staged configuration to be applied after the next reboot",
}

func (b *boot) ApplyConfiguration(_ context.Context, request *machine.ApplyConfigurationRequest) (*machine.ApplyConfigurationResponse, error) {
	if b.image.Release.HasLifecycle() {
		if !b.applying.TryLock() {
			return nil, status.Error(codes.FailedPrecondition, "another apply configuration is already in progress")
		}
		defer b.applying.Unlock()
	}
	var reply *machine.ApplyConfiguration
	var err error
	b.locked(func() { reply, err = b.apply(request) })
	if err != nil {
		return nil, err
	}
	if !request.GetDryRun() {
		entry := journal.Entry{Event: journal.ApplyConfig, Mode: reply.GetMode().String(), Config: fmt.Sprintf("%.6x", sha256.Sum256(request.GetData()))}
		if reply.GetMode() == modeTry {
			entry.Event = journal.Try
		}
		b.node.record(entry)
		if reply.GetMode() == modeReboot {
			b.takeOver(func(s *sequence) { s.reboot("apply-config") })
		}
	}
	return &machine.ApplyConfigurationResponse{Messages: []*machine.ApplyConfiguration{reply}}, nil
}

// Everything below needs the node's lock.

func (b *boot) apply(request *machine.ApplyConfigurationRequest) (*machine.ApplyConfiguration, error) {
	if request.GetMode() != modeTry {
		b.cancelRevert()
	}
	next, warnings, err := nodeconfig.Check(request.GetData(), b.image.Release)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	mode, err := b.resolveMode(request.GetMode(), next)
	if err != nil {
		return nil, err
	}
	if request.GetDryRun() {
		diff, err := b.config.Diff(next)
		details := fmt.Sprintf("Dry run summary:\n%s (skipped in dry-run).\nConfig diff:\n\n%s", modeDetails[mode], cmp.Or(diff, "No changes."))
		return &machine.ApplyConfiguration{Mode: mode, ModeDetails: details}, err
	}

	if lost := b.config.LostIdentity(next); lost != "" {
		b.cluster.Referee.Object(referee.Wipe, "%s was given a config with another %s", b.node.Name(), lost)
	}
	if mode == modeTry {
		b.revertAfter(cmp.Or(request.GetTryModeTimeout(), durationpb.New(constants.ConfigTryTimeout)).AsDuration())
	} else {
		b.store(next.Raw)
	}
	if mode == modeTry || mode == modeNoReboot {
		b.activate(next)
	}
	return &machine.ApplyConfiguration{Mode: mode, Warnings: warnings, ModeDetails: modeDetails[mode]}, nil
}

func (b *boot) resolveMode(mode applyMode, next *nodeconfig.Config) (applyMode, error) {
	needsReboot, err := b.config.RebootDiff(next)
	switch {
	case err != nil:
		return mode, err
	case mode == modeReboot && b.image.Release.HasDocuments():
		return mode, status.Error(codes.Unimplemented, "reboot mode is not supported")
	case mode == modeAuto && needsReboot != "":
		return modeReboot, nil
	case mode == modeAuto:
		return modeNoReboot, nil
	case (mode == modeNoReboot || mode == modeTry) && needsReboot != "":
		return mode, status.Errorf(codes.InvalidArgument, "this config change can't be applied in immediate mode\ndiff:\n%s", needsReboot)
	case modeDetails[mode] == "":
		return mode, fmt.Errorf("incorrect mode '%s' specified for the apply config call", mode)
	}
	return mode, nil
}

func (b *boot) revertAfter(timeout time.Duration) {
	b.cancelRevert()
	before := b.config
	var timer *time.Timer
	timer = time.AfterFunc(timeout, func() {
		b.locked(func() {
			if b.revert == timer {
				b.activate(before)
			}
		})
	})
	b.revert = timer
}

func (b *boot) cancelRevert() {
	if b.revert != nil {
		b.revert.Stop()
		b.revert = nil
	}
}

func (b *boot) store(raw []byte) {
	b.node.disk.config = raw
	b.publishConfig(config.PersistentID, raw)
}

func (b *boot) activate(next *nodeconfig.Config) {
	b.config = next
	b.publishConfig(config.ActiveID, next.Raw)
	b.publishSettings()
	if b.node.last == b {
		b.node.faultConnections()
	}
	b.wake()
}

func (b *boot) publishConfig(id resource.ID, raw []byte) {
	md := resource.NewMetadata(config.NamespaceName, config.MachineConfigType, id, resource.VersionUndefined)
	md.Annotations().Set("talos.dev/yaml-spec", "1")
	b.resources.write(encoded{md: md, proto: appendField(nil, 1, string(raw)), yaml: string(must(yaml.Marshal(string(raw))))})
}
