package apid

import (
	"context"
	"net"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Services is what one boot of a node serves. It is a grpc.ServiceRegistrar.
type Services struct {
	handlers map[string]grpc.StreamHandler
}

// RegisterService adds a service.
func (s *Services) RegisterService(desc *grpc.ServiceDesc, impl any) {
	if s.handlers == nil {
		s.handlers = map[string]grpc.StreamHandler{}
	}
	for _, m := range desc.Methods {
		s.handlers["/"+desc.ServiceName+"/"+m.MethodName] = func(_ any, stream grpc.ServerStream) error {
			reply, err := m.Handler(impl, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		}
	}
	for _, m := range desc.Streams {
		s.handlers["/"+desc.ServiceName+"/"+m.StreamName] = func(_ any, stream grpc.ServerStream) error {
			return m.Handler(impl, stream)
		}
	}
}

// call is one request at its endpoint. An Empty carries any message, as unknown fields.
type call struct {
	endpoint *Daemon
	session  *session
	stream   grpc.ServerStream
	method   string
	request  emptypb.Empty
}

func (d *Daemon) route(s *session, stream grpc.ServerStream) error {
	c := &call{endpoint: d, session: s, stream: stream}
	c.method, _ = grpc.MethodFromServerStream(stream)
	if err := stream.RecvMsg(&c.request); err != nil {
		return err
	}
	md, _ := metadata.FromIncomingContext(stream.Context())
	if d.network.OnChange != nil && c.changes() {
		d.network.OnChange(strings.Join(md.Get("user-agent"), " "), c.method)
	}
	nodes, node := md.Get("nodes"), md.Get("node")
	if len(node) > 1 {
		return status.Error(codes.InvalidArgument, "node metadata must be single-valued")
	}
	if !d.host.Forwards {
		for _, targets := range [][]string{nodes, node} {
			if len(targets) > 1 || len(targets) == 1 && d.network.find(targets[0]) != d {
				return status.Error(codes.PermissionDenied, "no request forwarding")
			}
		}
		nodes, node = nil, nil
	}
	for _, target := range append(node, nodes...) {
		if _, _, err := net.SplitHostPort(target); err == nil {
			return status.Errorf(codes.Internal, "invalid target %q", target)
		}
	}
	switch {
	case len(nodes) > 0 && strings.HasPrefix(c.method, "/cosi."):
		return status.Error(codes.InvalidArgument, "one-2-many proxying is not supported for COSI methods")
	case len(nodes) > 0 && isStreaming(c.method):
		return c.fanOutStream(nodes)
	case len(nodes) > 0:
		return c.fanOutUnary(nodes)
	case len(node) > 0:
		return c.forward(node[0], stream.SendMsg)
	}
	return c.forward(d.host.Name, stream.SendMsg)
}

func (c *call) forward(target string, send func(any) error) error {
	unavailable := status.Errorf(codes.Unavailable, "connection error: desc = \"transport: Error while dialing: dial tcp %s: connect: connection refused\"",
		net.JoinHostPort(target, "50000"))
	d := c.endpoint.network.find(target)
	if d == nil {
		return unavailable
	}
	s := d.current()
	if s == nil {
		return unavailable
	}
	ctx, cancel := context.WithCancel(c.stream.Context())
	defer cancel()
	defer context.AfterFunc(c.session.ctx, cancel)()
	defer context.AfterFunc(s.ctx, cancel)()

	err := c.serve(&forwarded{ServerStream: c.stream, ctx: ctx, call: c, target: d, send: send}, s.services)
	// A unary reply that was sent stands, even when it was the reply to a reboot.
	if (err != nil || isStreaming(c.method)) && (s.ctx.Err() != nil || c.session.ctx.Err() != nil) {
		return status.Error(codes.Unavailable, "error reading from server: EOF")
	}
	return err
}

func (c *call) serve(stream *forwarded, services *Services) error {
	if err := stream.awaitUnstalled(); err != nil {
		return err
	}
	handler, served := services.handlers[c.method]
	if !served {
		service, _, _ := strings.Cut(c.method[1:], "/")
		return status.Errorf(codes.Unimplemented, "unknown service %s", service)
	}
	if err := authorize(stream.ctx, c.method); err != nil {
		return err
	}
	return handler(nil, stream)
}

// fanOutUnary merges the replies. Every reply of the Talos API is a list of messages in field 1, and every
// message has its metadata in field 1, so common.EmptyResponse can stand in for them all.
func (c *call) fanOutUnary(targets []string) error {
	replies := make([]common.EmptyResponse, len(targets))
	var group sync.WaitGroup
	for i, target := range targets {
		group.Go(func() {
			err := c.forward(target, func(reply any) error { return convert(reply, &replies[i]) })
			if err != nil {
				replies[i].Messages = []*common.Empty{{}}
			}
			for _, message := range replies[i].Messages {
				message.Metadata = origin(target, err)
			}
		})
	}
	group.Wait()
	merged := &common.EmptyResponse{}
	for i := range replies {
		merged.Messages = append(merged.Messages, replies[i].Messages...)
	}
	return c.stream.SendMsg(merged)
}

func (c *call) fanOutStream(targets []string) error {
	var sending sync.Mutex
	send := func(message *common.Empty) error {
		sending.Lock()
		defer sending.Unlock()
		return c.stream.SendMsg(message)
	}
	var group errgroup.Group
	for _, target := range targets {
		group.Go(func() error {
			err := c.forward(target, func(reply any) error {
				var message common.Empty
				if err := convert(reply, &message); err != nil {
					return err
				}
				message.Metadata = origin(target, nil)
				return send(&message)
			})
			if err == nil || c.session.ctx.Err() != nil {
				return err
			}
			return send(&common.Empty{Metadata: origin(target, err)})
		})
	}
	return group.Wait()
}

func origin(target string, err error) *common.Metadata {
	md := &common.Metadata{Hostname: target}
	if err != nil {
		s := status.Convert(err)
		md.Error, md.Status = s.Err().Error(), s.Proto()
	}
	return md
}

func convert(from, to any) error {
	wire, err := proto.Marshal(from.(proto.Message))
	if err != nil {
		return err
	}
	return proto.Unmarshal(wire, to.(proto.Message))
}

// forwarded is a call as its target sees it.
type forwarded struct {
	grpc.ServerStream
	ctx    context.Context
	call   *call
	target *Daemon
	send   func(any) error
	// begun says that the request has been passed on. What follows it is the rest of a client's stream.
	begun bool
}

func (f *forwarded) Context() context.Context { return f.ctx }

func (f *forwarded) RecvMsg(m any) error {
	if f.begun {
		return f.ServerStream.RecvMsg(m)
	}
	f.begun = true
	return convert(&f.call.request, m)
}

func (f *forwarded) SendMsg(m any) error {
	if err := f.awaitUnstalled(); err != nil {
		return err
	}
	return f.send(m)
}

func (f *forwarded) awaitUnstalled() error {
	if err := f.call.endpoint.awaitUnstalled(f.ctx); err != nil {
		return err
	}
	return f.target.awaitUnstalled(f.ctx)
}
