package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// ReadFile reads a file on a node. A missing one is fs.ErrNotExist.
func (c *Client) ReadFile(ctx context.Context, node, path string) (content []byte, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		content, err = readFile(ctx, api, path)
		return err
	})
	if missing(err) {
		return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	return content, err
}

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
	if missing(err) {
		return false, nil
	}
	return err == nil, err
}

func readFile(ctx context.Context, api *client.Client, path string) ([]byte, error) {
	stream, err := api.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	content, err := io.ReadAll(io.LimitReader(stream, userfile.MaxSize))
	if err != nil {
		return nil, err
	}
	// Machinery's reader turns a deadline into a clean end of file.
	return content, ctx.Err()
}

func missing(err error) bool {
	return err != nil && (status.Code(err) == codes.NotFound || strings.Contains(err.Error(), "no such file or directory"))
}

func (c *Client) list(ctx context.Context, node string, request *machineapi.ListRequest) (paths []string, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		paths = nil
		stream, err := api.LS(ctx, request)
		for err == nil {
			var file *machineapi.FileInfo
			if file, err = stream.Recv(); err == nil {
				paths = append(paths, file.GetName())
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return paths, err
}
