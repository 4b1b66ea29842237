package apid

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// ErrNotAuthorized is Talos's answer to a client without the role.
var ErrNotAuthorized = status.Error(codes.PermissionDenied, "not authorized")

// The methods that each role may call, by their last name. os:admin may call everything.
var (
	readerMethods = strings.Fields(`Version Events ServiceList Memory Mounts SystemStat Hostname Dmesg Logs Containers ImageList
		EtcdStatus EtcdMemberList EtcdAlarmList Get List Watch`)
	allowed = map[role.Role][]string{
		role.Reader: readerMethods,
		role.Operator: slices.Concat(readerMethods, strings.Fields(`Reboot Shutdown ImagePull Pull
			EtcdSnapshot EtcdDefragment EtcdAlarmDisarm`)),
		role.EtcdBackup: strings.Fields(`EtcdSnapshot EtcdStatus EtcdMemberList EtcdAlarmList`),
	}
)

// HasRole reports whether the caller's certificate names the role as an organization.
func HasRole(ctx context.Context, r role.Role) bool {
	caller, _ := peer.FromContext(ctx)
	info := caller.AuthInfo.(credentials.TLSInfo)
	return slices.Contains(info.State.PeerCertificates[0].Subject.Organization, string(r))
}

func authorize(ctx context.Context, method string) error {
	if HasRole(ctx, role.Admin) {
		return nil
	}
	for r, methods := range allowed {
		if HasRole(ctx, r) && slices.Contains(methods, path.Base(method)) {
			return nil
		}
	}
	return ErrNotAuthorized
}

func isStreaming(method string) bool {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
	described, ok := found.(protoreflect.MethodDescriptor)
	return ok && described.IsStreamingServer()
}
