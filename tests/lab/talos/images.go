package talos

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/factory"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

const imageSize = 100 << 20

// imageStore is one containerd's images, by namespace.
type imageStore map[common.ContainerdNamespace][]string

func (s imageStore) add(namespace common.ContainerdNamespace, ref string) {
	if !slices.Contains(s[namespace], ref) {
		s[namespace] = append(s[namespace], ref)
	}
}

// store names a namespace of one of the node's two containerds.
type store struct {
	driver    common.ContainerDriver
	namespace common.ContainerdNamespace
}

var systemStore = store{common.ContainerDriver_CONTAINERD, common.ContainerdNamespace_NS_SYSTEM}

func criStore(namespace common.ContainerdNamespace) store {
	return store{common.ContainerDriver_CRI, namespace}
}

func storeOf(instance *common.ContainerdInstance) (store, error) {
	s := store{instance.GetDriver(), instance.GetNamespace()}
	if s.namespace == common.ContainerdNamespace_NS_UNKNOWN || s.driver == systemStore.driver && s != systemStore {
		return s, status.Errorf(codes.InvalidArgument, "invalid containerd namespace %s for driver %s", s.namespace, s.driver)
	}
	return s, nil
}

func namespaceOf(component string) common.ContainerdNamespace {
	if component == nodeconfig.Kubelet {
		return common.ContainerdNamespace_NS_SYSTEM
	}
	return common.ContainerdNamespace_NS_CRI
}

// containerd needs the node's lock.
func (b *boot) containerd(s store) imageStore {
	if s.driver == systemStore.driver {
		return b.systemImages
	}
	return b.node.disk.images
}

func digest(ref string) string {
	if _, pinned, isPinned := strings.Cut(ref, "@"); isPinned {
		return pinned
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(ref)))
}

// canonical is the name that ImageService.Pull answers with. It has lost the tag.
func canonical(ref string) string {
	if strings.Contains(ref, "@") {
		return ref
	}
	name := ref
	if colon := strings.LastIndex(ref, ":"); colon > strings.LastIndex(ref, "/") {
		name = ref[:colon]
	}
	return name + "@" + digest(ref)
}

// findImage returns the reference that an image was pulled by.
func (b *boot) findImage(in store, name string) (string, bool) {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	for _, ref := range b.containerd(in)[in.namespace] {
		if name == ref || name == canonical(ref) {
			return ref, true
		}
	}
	return "", false
}

// pull takes no time for an image that is there.
func (b *boot) pull(ctx context.Context, into store, ref string) error {
	if _, present := b.findImage(into, ref); present {
		return nil
	}
	_, _, err := b.cluster.factory.Resolve(ref)
	if err != nil || b.node.faulty(scenario.ImageMissing) || strings.Contains(ref, "/etcd:") && b.node.faulty(scenario.EtcdImageMissing) {
		return fmt.Errorf("failed to pull image %q: failed to resolve reference %q: %w", ref, ref, factory.ErrNotFound)
	}
	if !sleep(ctx, b.cluster.Scenario.Timings.Pull) {
		return ctx.Err()
	}
	b.locked(func() { b.containerd(into).add(into.namespace, ref) })
	return nil
}

// pullOnRequest is a pull that the run asked for, so it goes in the journal whatever comes of it.
func (b *boot) pullOnRequest(ctx context.Context, into store, ref string) error {
	err := b.pull(ctx, into, ref)
	entry := journal.Entry{Event: journal.Pull, Image: ref}
	if err != nil {
		entry.Detail = "failed: " + err.Error()
	}
	b.node.record(entry)
	return err
}

func (b *boot) servePull(ctx context.Context, instance *common.ContainerdInstance, ref string) error {
	into, err := storeOf(instance)
	if err != nil {
		return err
	}
	if err = b.pullOnRequest(ctx, into, ref); errors.Is(err, factory.ErrNotFound) {
		return status.Errorf(codes.NotFound, "error pulling image: %s", err)
	}
	return err
}

func (b *boot) serveList(instance *common.ContainerdInstance, send func(ref string) error) error {
	in, err := storeOf(instance)
	if err != nil {
		return err
	}
	var images imageStore
	b.locked(func() { images = maps.Clone(b.containerd(in)) })
	for _, ref := range images[in.namespace] {
		if err := send(ref); err != nil {
			return err
		}
	}
	return nil
}

func (b *boot) ImagePull(ctx context.Context, request *machine.ImagePullRequest) (*machine.ImagePullResponse, error) {
	instance := &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: request.GetNamespace()}
	return &machine.ImagePullResponse{Messages: []*machine.ImagePull{{}}}, b.servePull(ctx, instance, request.GetReference())
}

func (b *boot) ImageList(request *machine.ImageListRequest, stream grpc.ServerStreamingServer[machine.ImageListResponse]) error {
	return b.serveList(&common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: request.GetNamespace()}, func(ref string) error {
		return stream.Send(&machine.ImageListResponse{Name: ref, Digest: digest(ref), Size: imageSize, CreatedAt: timestamppb.New(b.began)})
	})
}

type imageService struct {
	machine.UnimplementedImageServiceServer
	boot *boot
}

func (i imageService) Pull(request *machine.ImageServicePullRequest, stream grpc.ServerStreamingServer[machine.ImageServicePullResponse]) error {
	ref := request.GetImageRef()
	if err := i.boot.servePull(stream.Context(), request.GetContainerd(), ref); err != nil {
		return err
	}
	progress := &machine.ImageServicePullProgress{LayerId: digest(ref), Progress: &machine.ImageServicePullLayerProgress{Offset: imageSize, Total: imageSize}}
	if err := stream.Send(&machine.ImageServicePullResponse{Response: &machine.ImageServicePullResponse_PullProgress{PullProgress: progress}}); err != nil {
		return err
	}
	return stream.Send(&machine.ImageServicePullResponse{Response: &machine.ImageServicePullResponse_Name{Name: canonical(ref)}})
}

func (i imageService) List(request *machine.ImageServiceListRequest, stream grpc.ServerStreamingServer[machine.ImageServiceListResponse]) error {
	return i.boot.serveList(request.GetContainerd(), func(ref string) error {
		return stream.Send(&machine.ImageServiceListResponse{Name: ref, Digest: digest(ref), Size: imageSize, CreatedAt: timestamppb.New(i.boot.began)})
	})
}
