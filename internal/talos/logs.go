package talos

import (
	"context"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// ServiceLog reads the last lines of a service's log.
func (c *Client) ServiceLog(ctx context.Context, node, service string, lines int32) (log []byte, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		stream, err := api.Logs(ctx, constants.SystemContainerdNamespace, common.ContainerDriver_CONTAINERD, service, false, lines)
		if err != nil {
			return err
		}
		reader, err := client.ReadStream(stream)
		if err != nil {
			return err
		}
		defer reader.Close()
		log, err = io.ReadAll(reader)
		return err
	})
	return log, err
}

// PodLog is the log of one start of a control plane's pod.
type PodLog struct {
	Path    string
	Process cluster.Process
	// Restarts is how often the pod had been restarted by then.
	Restarts int32
}

// ControlPlaneLogs lists the logs that a node has of its control plane's pods. Unlike their statuses, these can be read
// while no API server is up.
func (c *Client) ControlPlaneLogs(ctx context.Context, node string) (logs []PodLog, err error) {
	paths, err := c.list(ctx, node, &machineapi.ListRequest{Root: "/var/log/pods", Recurse: true, Types: []machineapi.ListRequest_Type{machineapi.ListRequest_REGULAR}})
	for _, file := range paths {
		process := cluster.Process(path.Base(path.Dir(file)))
		restarts, numberErr := strconv.ParseInt(strings.TrimSuffix(path.Base(file), ".log"), 10, 32)
		if numberErr == nil && slices.Contains(cluster.ControlPlaneProcesses(), process) && strings.Contains(file, "/kube-system_"+string(process)) {
			logs = append(logs, PodLog{file, process, int32(restarts)})
		}
	}
	return logs, err
}
