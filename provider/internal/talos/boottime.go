package talos

import (
	"context"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/protobuf/types/known/emptypb"
)

// BootTime is when a node last booted, by its own clock, which is also its kubelet's.
func (c *Client) BootTime(ctx context.Context, node string) (booted time.Time, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		reply, err := api.MachineClient.SystemStat(ctx, &emptypb.Empty{})
		if err != nil {
			return err
		}
		message, err := only(reply.GetMessages())
		booted = time.Unix(int64(message.GetBootTime()), 0)
		return err
	})
	return booted, err
}
