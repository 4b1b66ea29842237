package talos

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"google.golang.org/grpc"
)

// EtcdDataPath is where a control plane keeps etcd's data.
const EtcdDataPath = constants.EtcdDataPath

// EtcdAsidePrefix begins the path to which a restore moves that folder.
const EtcdAsidePrefix = EtcdDataPath + "-before-restore-"

// EtcdService is how a control plane's etcd stands, whether or not it serves.
type EtcdService struct {
	HasData bool
	// Waiting says that it has no data, and is ready to join a cluster or to found one.
	Waiting bool
	// Failure is Talos's last word on a service that it has given up on.
	Failure string
}

// EtcdService fails early in a boot, when an empty folder would mean only that its volume is not mounted yet.
func (c *Client) EtcdService(ctx context.Context, node string) (service EtcdService, err error) {
	info, err := c.service(ctx, node, "etcd")
	if err != nil || info == nil {
		return service, cmp.Or(err, errors.New("it has not started etcd yet"))
	}
	if events := info.GetEvents().GetEvents(); info.GetState() == "Failed" && len(events) > 0 {
		service.Failure = events[len(events)-1].GetMsg()
	}
	names, err := c.entries(ctx, node, EtcdDataPath)
	if missing(err) {
		// It was moved aside, and the next boot makes a new one.
		return service, nil
	}
	service.HasData, service.Waiting = len(names) > 0, err == nil && len(names) == 0 && info.GetState() == "Preparing"
	return service, err
}

// KubeletRuns fails until Talos has tried to start the kubelet in this boot.
func (c *Client) KubeletRuns(ctx context.Context, node string) (bool, error) {
	info, err := c.service(ctx, node, k8s.KubeletID)
	tried := slices.ContainsFunc(info.GetEvents().GetEvents(), func(event *machineapi.ServiceEvent) bool {
		return event.GetState() == "Running" || event.GetState() == "Failed"
	})
	if runs := info.GetState() == "Running"; runs || tried {
		return runs, nil
	}
	return false, cmp.Or(err, errors.New("it has not started its kubelet yet"))
}

// service is nil for one that Talos has not loaded.
func (c *Client) service(ctx context.Context, node, name string) (info *machineapi.ServiceInfo, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		found, err := api.ServiceInfo(ctx, name)
		if len(found) > 0 {
			info = found[0].Service
		}
		return err
	})
	return info, err
}

// CopyEtcdDatabase streams a member's database file, for when it gives no snapshot. It ends in its SHA-256, as one does.
func (c *Client) CopyEtcdDatabase(ctx context.Context, node string, to io.Writer) error {
	return c.send(ctx, node, snapshotTimeout, func(ctx context.Context, api *client.Client) error {
		sum := sha256.New()
		err := receive(ctx, io.MultiWriter(to, sum), func(ctx context.Context) (grpc.ServerStreamingClient[common.Data], error) {
			return api.MachineClient.Read(ctx, &machineapi.ReadRequest{Path: EtcdDataPath + "/member/snap/db"})
		})
		if err == nil {
			_, err = to.Write(sum.Sum(nil))
		}
		return err
	})
}

// RecoverEtcd has a control plane without data found a cluster from a snapshot. It returns before that is restored.
func (c *Client) RecoverEtcd(ctx context.Context, node string, snapshot func(io.Writer) error) error {
	err := c.write(ctx, node, snapshotTimeout, func(ctx context.Context, api *client.Client) error {
		from, to := io.Pipe()
		defer from.Close()
		go func() { to.CloseWithError(snapshot(to)) }()
		_, err := api.EtcdRecover(ctx, from)
		return err
	})
	if err != nil {
		return err
	}
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		return api.Bootstrap(ctx, &machineapi.BootstrapRequest{RecoverEtcd: true})
	})
}

// RestartKubelet leaves the node's pods running.
func (c *Client) RestartKubelet(ctx context.Context, node string) error {
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.ServiceRestart(ctx, k8s.KubeletID)
		return err
	})
}
