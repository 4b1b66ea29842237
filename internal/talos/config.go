package talos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/state"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	configpb "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Mode says when an applied config takes effect. The API's own zero value reboots, so it is not offered.
type Mode struct {
	mode    machineapi.ApplyConfigurationRequest_Mode
	timeout time.Duration
}

// The modes that last.
var (
	NoReboot = Mode{mode: machineapi.ApplyConfigurationRequest_NO_REBOOT}
	Staged   = Mode{mode: machineapi.ApplyConfigurationRequest_STAGED}
)

// Try changes only the active config, which Talos takes back after a time. Any other mode stops that clock.
func Try(timeout time.Duration) Mode { return Mode{machineapi.ApplyConfigurationRequest_TRY, timeout} }

// DryRun is a node's verdict on a config.
type DryRun struct {
	// Rejected is the node's reason, or empty. It holds no diff, but may quote single values.
	Rejected    string
	NeedsReboot bool
}

const needsReboot = "can't be applied in immediate mode"

// Config reads a node's active config and, where it differs, the one for its next boot.
func (c *Client) Config(ctx context.Context, node string) (active, staged []byte, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		active, staged, err = configs(ctx, api.COSI)
		return err
	})
	return active, staged, err
}

// ApplyConfig replaces a node's whole config. NoReboot replaces a staged one too.
func (c *Client) ApplyConfig(ctx context.Context, node string, config []byte, mode Mode) error {
	request := &machineapi.ApplyConfigurationRequest{Data: config, Mode: mode.mode, TryModeTimeout: durationpb.New(mode.timeout)}
	timeout := writeTimeout
	if mode.timeout > 0 {
		// A tried config may cut off the answer. The caller needs most of its time to look at the node.
		timeout = min(timeout, mode.timeout/4)
	}
	err := c.write(ctx, node, timeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.ApplyConfiguration(ctx, request)
		return err
	})
	if err != nil && !Interrupted(err) {
		return errors.New(withoutDiff(err))
	}
	return err
}

// DryRunConfig asks a node about a config. It uses mode TRY, since any other cancels a pending revert even in a dry run.
func (c *Client) DryRunConfig(ctx context.Context, node string, config []byte) (DryRun, error) {
	err := c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		_, err := api.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{
			Data: config, Mode: machineapi.ApplyConfigurationRequest_TRY, DryRun: true,
		})
		return err
	})
	switch {
	case status.Code(err) != codes.InvalidArgument:
		return DryRun{}, err
	case strings.Contains(err.Error(), needsReboot):
		return DryRun{NeedsReboot: true}, nil
	}
	return DryRun{Rejected: withoutDiff(err)}, nil
}

// withoutDiff cuts the node's own diff from a refusal, because it prints keys, also as context lines.
func withoutDiff(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\ndiff:")
	return strings.TrimSpace(text)
}

func configs(ctx context.Context, resources state.State) (active, staged []byte, err error) {
	if active, err = rawConfig(ctx, resources, config.ActiveID); err != nil {
		return nil, nil, err
	}
	staged, err = rawConfig(ctx, resources, config.PersistentID)
	if state.IsNotFoundError(err) || bytes.Equal(active, staged) {
		return active, nil, nil
	}
	return active, staged, err
}

// rawConfig goes around machinery's loader, which rejects the documents of any newer Talos.
func rawConfig(ctx context.Context, resources state.State, id resource.ID) ([]byte, error) {
	found, err := resources.Get(ctx,
		resource.NewMetadata(config.NamespaceName, config.MachineConfigType, id, resource.VersionUndefined),
		state.WithGetUnmarshalOptions(state.WithSkipProtobufUnmarshal()))
	if err != nil {
		return nil, err
	}
	raw, ok := found.(*protobuf.Resource)
	if !ok {
		return nil, fmt.Errorf("the machine config came as %T", found)
	}
	message, err := raw.Marshal()
	if err != nil {
		return nil, err
	}
	var spec configpb.MachineConfigSpec
	if err := proto.Unmarshal(message.GetSpec().GetProtoSpec(), &spec); err != nil {
		return nil, fmt.Errorf("decoding the machine config: %w", err)
	}
	return spec.GetYamlMarshalled(), nil
}
