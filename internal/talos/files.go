package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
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

// HasFolder reports whether a node has a folder.
func (c *Client) HasFolder(ctx context.Context, node, path string) (bool, error) {
	_, err := c.entries(ctx, node, path)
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

// entries names what is in a folder.
func (c *Client) entries(ctx context.Context, node, folder string) (names []string, err error) {
	paths, err := c.list(ctx, node, &machineapi.ListRequest{Root: folder})
	for _, found := range paths {
		if below, inside := strings.CutPrefix(found, folder+"/"); inside {
			name, _, _ := strings.Cut(below, "/")
			names = append(names, name)
		}
	}
	return slices.Compact(names), err
}

func (c *Client) list(ctx context.Context, node string, request *machineapi.ListRequest) (paths []string, err error) {
	files, err := c.walk(ctx, node, request)
	for _, file := range files {
		paths = append(paths, file.GetName())
	}
	return paths, err
}

func (c *Client) walk(ctx context.Context, node string, request *machineapi.ListRequest) (files []*machineapi.FileInfo, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		files = nil
		stream, err := api.LS(ctx, request)
		for err == nil {
			var file *machineapi.FileInfo
			if file, err = stream.Recv(); err == nil {
				files = append(files, file)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return files, err
}
