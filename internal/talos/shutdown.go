package talos

import (
	"context"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
)

// eventsPause is how long to listen for past events. Their stream has no end.
const eventsPause = 2 * time.Second

// Task names what a node has begun in its boot or shutdown, and not finished. It is empty when the node does not say.
func (c *Client) Task(ctx context.Context, node string) (task string) {
	_ = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, eventsPause)
		defer cancel()
		stream, err := api.Events(ctx, client.WithTailEvents(-1))
		if err != nil {
			return err
		}
		for event, err := stream.Recv(); err == nil; event, err = stream.Recv() {
			// Talos names the type in a way of its own, which only its client decodes.
			decoded, _ := client.UnmarshalEvent(event)
			if decoded == nil {
				continue
			}
			if step, isTask := decoded.Payload.(*machineapi.TaskEvent); isTask && step.GetAction() == machineapi.TaskEvent_START {
				task = step.GetTask()
			} else if isTask && step.GetTask() == task {
				task = ""
			}
		}
		return nil
	})
	return task
}
