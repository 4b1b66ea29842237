package talos

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const chunkSize = 64 << 10

func (b *boot) Version(context.Context, *emptypb.Empty) (*machine.VersionResponse, error) {
	return &machine.VersionResponse{Messages: []*machine.Version{{
		Version:  &machine.VersionInfo{Tag: b.image.Release.Tag, Sha: "simulated", Os: "linux", Arch: "amd64"},
		Platform: &machine.PlatformInfo{Name: b.platform(), Mode: b.mode()},
		Features: &machine.FeaturesInfo{Rbac: true},
	}}}, nil
}

func (b *boot) mode() string {
	if b.platform() == "metal" {
		return "metal"
	}
	return "cloud"
}

func (b *boot) Hostname(context.Context, *emptypb.Empty) (*machine.HostnameResponse, error) {
	return &machine.HostnameResponse{Messages: []*machine.Hostname{{Hostname: b.hostname}}}, nil
}

func (b *boot) Memory(context.Context, *emptypb.Empty) (*machine.MemoryResponse, error) {
	const total = memorySize >> 10
	return &machine.MemoryResponse{Messages: []*machine.Memory{{
		Meminfo: &machine.MemInfo{Memtotal: total, Memfree: total / 2, Memavailable: total * 3 / 4},
	}}}, nil
}

func (b *boot) SystemStat(context.Context, *emptypb.Empty) (*machine.SystemStatResponse, error) {
	return &machine.SystemStatResponse{Messages: []*machine.SystemStat{{BootTime: uint64(b.began.Unix())}}}, nil
}

func (b *boot) Mounts(context.Context, *emptypb.Empty) (*machine.MountsResponse, error) {
	available := uint64(diskSize * 3 / 4)
	if b.node.faulty(scenario.DiskFull) {
		available = 100e6
	}
	return &machine.MountsResponse{Messages: []*machine.Mounts{{Stats: []*machine.MountStat{
		{Filesystem: "/dev/loop0", Size: 80 << 20, MountedOn: "/"},
		{Filesystem: "tmpfs", Size: memorySize / 2, Available: memorySize / 2, MountedOn: "/system"},
		{Filesystem: "/dev/sda6", Size: diskSize, Available: available, MountedOn: "/var"},
	}}}}, nil
}

func (b *boot) ServiceList(context.Context, *emptypb.Empty) (*machine.ServiceListResponse, error) {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	list := &machine.ServiceList{}
	for _, name := range slices.Sorted(maps.Keys(b.services)) {
		state, message := "Running", "Health check successful"
		switch {
		case name == "etcd" && b.etcdFailure != "":
			state, message = "Failed", b.etcdFailure
		case name == "etcd" && b.etcdEmpty():
			state, message = "Preparing", "Running pre state"
		case name == "kubelet" && !b.services[name]:
			state, message = "Waiting", "Error running Containerd(kubelet), going to restart forever"
		case !b.services[name]:
			message = "Health check failed: context deadline exceeded"
		}
		since := timestamppb.New(b.began)
		events := []*machine.ServiceEvent{{Msg: message, State: state, Ts: since}}
		if state == "Waiting" {
			events = slices.Insert(events, 0, &machine.ServiceEvent{Msg: "Started task " + name, State: "Running", Ts: since})
		}
		list.Services = append(list.Services, &machine.ServiceInfo{
			Id: name, State: state,
			Events: &machine.ServiceEvents{Events: events},
			Health: &machine.ServiceHealth{Healthy: b.services[name], LastChange: since},
		})
	}
	return &machine.ServiceListResponse{Messages: []*machine.ServiceList{list}}, nil
}

func (b *boot) Dmesg(_ *machine.DmesgRequest, stream grpc.ServerStreamingServer[common.Data]) error {
	return stream.Send(&common.Data{Bytes: fmt.Appendf(nil, "kern:  notice: Linux version %s\n", b.image.Release.Kernel)})
}

func (b *boot) Logs(request *machine.LogsRequest, stream grpc.ServerStreamingServer[common.Data]) error {
	var (
		runs bool
		more string
	)
	id := request.GetId()
	b.locked(func() {
		if _, runs = b.services[id]; id == "machined" {
			more = b.upgradeLog
		}
	})
	if !runs && id != "controller-runtime" && id != "kernel" {
		return fmt.Errorf("log %q was not registered", id)
	}
	return stream.Send(&common.Data{Bytes: fmt.Appendf(nil, "%s has started\n%s", id, more)})
}

func (b *boot) files() map[string]string {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	files := map[string]string{
		"/etc/os-release":                            fmt.Sprintf("NAME=\"Talos\"\nID=talos\nVERSION_ID=%s\n", b.image.Release.Tag),
		"/proc/cmdline":                              b.cmdline() + "\n",
		"/proc/sys/kernel/hostname":                  b.hostname + "\n",
		"/proc/sys/kernel/osrelease":                 b.image.Release.Kernel + "\n",
		"/proc/sys/kernel/random/boot_id":            b.id + "\n",
		"/proc/sys/net/ipv4/conf/all/src_valid_mark": "0\n",
		"/sys/kernel/btf/vmlinux":                    "\x9f\xeb\x01\x00",
	}
	if b.node.ControlPlane() && !b.etcdEmpty() && !b.node.disk.etcdMoved {
		files[etcdDatabase] = ""
	}
	for name, path := range b.podLogs {
		files[path] = name + " has started\n"
	}
	for key, value := range b.sysctls() {
		files["/proc/sys/"+strings.ReplaceAll(key, ".", "/")] = value + "\n"
	}
	for path, content := range b.node.files {
		if delete(files, path); content != nil {
			files[path] = *content
		}
	}
	return files
}

func (b *boot) Read(request *machine.ReadRequest, stream grpc.ServerStreamingServer[common.Data]) error {
	files := b.files()
	if content, exists := files[request.GetPath()]; exists {
		if request.GetPath() == etcdDatabase && content == "" {
			database, err := os.ReadFile(b.cluster.Plane.Member(b.node.Name()).Database())
			return cmp.Or(err, sendChunks(stream, database))
		}
		return sendChunks(stream, []byte(content))
	}
	for path := range files {
		if strings.HasPrefix(path, strings.TrimSuffix(request.GetPath(), "/")+"/") {
			return errors.New("path must be a regular file")
		}
	}
	return status.Errorf(codes.NotFound, "stat %s: no such file or directory", request.GetPath())
}

// List knows files alone: a folder lists every file below it.
func (b *boot) List(request *machine.ListRequest, stream grpc.ServerStreamingServer[machine.FileInfo]) error {
	files, root := b.files(), strings.TrimSuffix(request.GetRoot(), "/")
	var found bool
	b.locked(func() { found = root == constants.EtcdDataPath && b.node.ControlPlane() && !b.node.disk.etcdMoved })
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if path != root && !strings.HasPrefix(path, root+"/") {
			continue
		}
		found = true
		info := &machine.FileInfo{Name: path, RelativeName: strings.TrimPrefix(path, root+"/"), Size: int64(len(files[path])), Mode: 0o444}
		if err := stream.Send(info); err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("lstat %s: no such file or directory", root)
	}
	return nil
}

func (b *boot) Kubeconfig(_ *emptypb.Empty, stream grpc.ServerStreamingServer[common.Data]) error {
	if err := b.onlyControlPlane("kubeconfig"); err != nil {
		return err
	}
	var endpoint string
	var lifetime time.Duration
	b.locked(func() {
		endpoint, lifetime = b.config.Cluster().Endpoint().String(), b.config.Cluster().AdminKubeconfig().CertLifetime()
	})
	kubeconfig, err := b.cluster.Plane.ExpiringKubeconfig(endpoint, lifetime)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err := files.WriteHeader(&tar.Header{Name: "kubeconfig", Mode: 0o600, Size: int64(len(kubeconfig))}); err != nil {
		return err
	}
	_, err = files.Write(kubeconfig)
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		return err
	}
	return sendChunks(stream, archive.Bytes())
}

func (b *boot) onlyControlPlane(what string) error {
	if !b.node.ControlPlane() {
		return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", what)
	}
	return nil
}

func sendChunks(stream grpc.ServerStreamingServer[common.Data], data []byte) error {
	for chunk := range slices.Chunk(data, chunkSize) {
		if err := stream.Send(&common.Data{Bytes: chunk}); err != nil {
			return err
		}
	}
	return nil
}
