package talos

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Name is the distribution's.
const Name = "Talos"

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// Machine reads what a node runs now.
func (c *Client) Machine(ctx context.Context, node string) (cluster.Machine, error) {
	var machine cluster.Machine
	err := c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		machine = cluster.Machine{OS: cluster.OS{Name: Name}}
		group, ctx := errgroup.WithContext(ctx)
		// Each reader fills fields of its own.
		readers := []func(context.Context, *client.Client, *cluster.Machine) error{
			readVersion, readBootTime, readStatus, readNodename, readSecurity, readExtensions, readFallback, readDisk,
		}
		if !c.ReadOnly() {
			readers = append(readers, readBoot, readCommandLine, readConfigs)
		}
		for _, fill := range readers {
			group.Go(func() error { return fill(ctx, api, &machine) })
		}
		return group.Wait()
	})
	if err != nil {
		return cluster.Machine{}, err
	}
	machine.Image = machine.Talos.Schematic
	return machine, nil
}

func readBootTime(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	reply, err := api.MachineClient.SystemStat(ctx, &emptypb.Empty{})
	if err != nil {
		return err
	}
	message, err := only(reply.GetMessages())
	m.Booted = time.Unix(int64(message.GetBootTime()), 0)
	return err
}

// Kubeconfig asks a control plane for a fresh administrator's kubeconfig.
func (c *Client) Kubeconfig(ctx context.Context) (kubeconfig []byte, err error) {
	err = c.read(ctx, anyNode, func(ctx context.Context, api *client.Client) error {
		kubeconfig, err = api.Kubeconfig(ctx)
		return err
	})
	return kubeconfig, err
}

func readVersion(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	reply, err := api.Version(ctx)
	if err != nil {
		return err
	}
	message, err := only(reply.GetMessages())
	if err != nil {
		return err
	}
	m.Talos.Platform = message.GetPlatform().GetName()
	m.OS.Version, err = version.Parse(message.GetVersion().GetTag())
	return err
}

func readBoot(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	id, err := readFile(ctx, api, bootIDPath)
	if m.BootID = strings.TrimSpace(string(id)); err == nil && m.BootID == "" {
		return status.Error(codes.Unavailable, "the boot ID came back empty")
	}
	return err
}

func readCommandLine(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	line, err := readFile(ctx, api, "/proc/cmdline")
	if m.Talos.KernelArgs = strings.Fields(string(line)); Interrupted(err) {
		return err
	}
	// A container may hide the file.
	return nil
}

func readStatus(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	found, err := safe.StateGetByID[*runtime.MachineStatus](ctx, api.COSI, runtime.MachineStatusID)
	if err != nil {
		return err
	}
	spec := found.TypedSpec()
	m.Stage = spec.Stage.String()
	if spec.Stage == runtime.MachineStageRunning && spec.Status.Ready {
		return nil
	}
	m.Unready = "Talos is " + m.Stage
	for _, unmet := range spec.Status.UnmetConditions {
		m.Unready += fmt.Sprintf("; %s: %s", unmet.Name, unmet.Reason)
	}
	return nil
}

func readNodename(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	found, err := safe.StateGetByID[*k8s.Nodename](ctx, api.COSI, k8s.NodenameID)
	if state.IsNotFoundError(err) {
		// Early in a boot there is none yet.
		return nil
	} else if err != nil {
		return err
	}
	m.Nodename = found.TypedSpec().Nodename
	return nil
}

func readSecurity(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	found, err := safe.StateGetByID[*runtime.SecurityState](ctx, api.COSI, runtime.SecurityStateID)
	if err != nil {
		return err
	}
	m.Talos.SecureBoot, m.Talos.BootedWithUKI = found.TypedSpec().SecureBoot, found.TypedSpec().BootedWithUKI
	return nil
}

// factoryURL finds the address in an author such as "Image Factory (https://factory.talos.dev/)".
var factoryURL = regexp.MustCompile(`https?://[^\s)]+`)

func readExtensions(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	list, err := safe.StateListAll[*runtime.ExtensionStatus](ctx, api.COSI)
	if err != nil {
		return err
	}
	for found := range list.All() {
		switch about := found.TypedSpec().Metadata; about.Name {
		case "schematic":
			m.Talos.Schematic, m.Talos.SchematicYAML, m.Talos.Factory = about.Version, about.ExtraInfo, factoryURL.FindString(about.Author)
		case "modules.dep":
			// The installer generates it from the others.
		default:
			m.Talos.Extensions = append(m.Talos.Extensions, cluster.Extension{Name: about.Name, Version: about.Version})
		}
	}
	return nil
}

func readFallback(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	_, err := safe.StateGetByID[*runtime.MetaKey](ctx, api.COSI, runtime.MetaKeyTagToID(meta.Upgrade))
	if m.FallbackArmed = err == nil; state.IsNotFoundError(err) {
		return nil
	}
	return err
}

func readDisk(ctx context.Context, api *client.Client, m *cluster.Machine) error {
	reply, err := api.Mounts(ctx)
	// Talos fails the whole call when it cannot stat one mount, as happens whenever a pod is just leaving.
	if err != nil && Interrupted(err) {
		return err
	}
	for _, message := range reply.GetMessages() {
		m.Disk = diskAt(message.GetStats(), constants.EphemeralMountPoint)
	}
	return nil
}

func diskAt(mounts []*machineapi.MountStat, path string) cluster.Disk {
	for _, mount := range mounts {
		if mount.GetMountedOn() == path {
			return cluster.Disk{Size: mount.GetSize(), Available: mount.GetAvailable()}
		}
	}
	return cluster.Disk{}
}

func readConfigs(ctx context.Context, api *client.Client, m *cluster.Machine) (err error) {
	m.Config, m.StagedConfig, err = configs(ctx, api.COSI)
	return err
}

// only is the one message with which a single node answers.
func only[T any](messages []T) (message T, err error) {
	if len(messages) != 1 {
		return message, errors.New("the node's answer was empty")
	}
	return messages[0], nil
}
