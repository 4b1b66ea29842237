package talos

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// HasFile reports whether a node has a file. It reads only the beginning, so the file may be large.
func (c *Client) HasFile(ctx context.Context, node, path string) (bool, error) {
	err := c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := api.Read(ctx, path)
		if err != nil {
			return err
		}
		defer stream.Close()
		if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
	if err != nil && (status.Code(err) == codes.NotFound || strings.Contains(err.Error(), "no such file or directory")) {
		return false, nil
	}
	return err == nil, err
}
