package contract_test

import (
	"crypto/sha256"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/client-go/tools/clientcmd"
)

var systemStore = &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_SYSTEM}

func TestAControlPlaneInAContainer(t *testing.T) {
	n := start(t, "talos: v1.13.9\nkubernetes: v1.33.4\n", "", "defaults: {platform: container}")
	n.awaitWell(t)
	inTurn(t,
		clause{"it says what it is", n.identity},
		clause{"it publishes its resources", n.resources},
		clause{"etcd", n.etcd},
		clause{"logs", n.logs},
		clause{"pulls", n.pulls},
		clause{"the container runtime answers", n.runtime},
		clause{"it cannot upgrade or reboot", n.containerLimits},
		clause{"dry runs and staged configs", n.configModes},
		clause{"a denied flag is taken and not rendered", n.deniedFlags},
		clause{"a new scheduler restarts the API server", n.schedulerRestart},
		clause{"the logs count the exits of an API server that never serves", n.neverServing},
		clause{"a kubelet's restart spares the pods", n.kubeletRestart},
		clause{"a kubelet of another minor restarts them", n.kubeletUpgrade},
	)
}

func (n node) runtime(t *testing.T) {
	assert.True(t, get[*v1alpha1.Service](t, n, "cri").TypedSpec().Healthy)
	_, err := n.api.Containers(n.to(t), "k8s.io", common.ContainerDriver_CRI)
	assert.NoError(t, err)
}

func (n node) identity(t *testing.T) {
	version, err := n.api.Version(n.to(t))
	require.NoError(t, err)
	assert.Equal(t, "v1.13.9", version.GetMessages()[0].GetVersion().GetTag())
	assert.Equal(t, "container", version.GetMessages()[0].GetPlatform().GetName())

	object := n.object(t)
	bootID, err := n.read(t, "/proc/sys/kernel/random/boot_id")
	require.NoError(t, err)
	assert.Equal(t, object.Status.NodeInfo.BootID, bootID)
	assert.Equal(t, "Talos (v1.13.9)", object.Status.NodeInfo.OSImage)
	_, err = n.read(t, "/no/such/file")
	assert.ErrorContains(t, err, "no such file or directory")

	stat, err := n.api.MachineClient.SystemStat(n.to(t), &emptypb.Empty{})
	require.NoError(t, err)
	assert.WithinRange(t, time.Unix(int64(stat.GetMessages()[0].GetBootTime()), 0), time.Unix(1, 0), time.Now())
	mounts, err := n.api.Mounts(n.to(t))
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(mounts.GetMessages()[0].GetStats(), func(m *machine.MountStat) bool {
		return m.GetMountedOn() == "/var" && m.GetAvailable() > 0
	}))

	kubeconfig, err := n.api.Kubeconfig(n.to(t))
	require.NoError(t, err)
	issued, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	assert.NotEmpty(t, issued.CertData)
}

func (n node) resources(t *testing.T) {
	assert.Equal(t, n.Name, get[*k8s.Nodename](t, n, k8s.NodenameID).TypedSpec().Nodename)
	assert.False(t, get[*runtime.SecurityState](t, n, runtime.SecurityStateID).TypedSpec().SecureBoot)
	assert.True(t, get[*v1alpha1.Service](t, n, k8s.KubeletID).TypedSpec().Healthy)
	assert.Equal(t, "ghcr.io/siderolabs/kubelet:v1.33.4", get[*k8s.KubeletSpec](t, n, k8s.KubeletID).TypedSpec().Image)

	_, err := safe.StateGetByID[*runtime.MetaKey](n.to(t), n.api.COSI, runtime.MetaKeyTagToID(meta.Upgrade))
	assert.True(t, state.IsNotFoundError(err), err)
	extensions, err := safe.StateListAll[*runtime.ExtensionStatus](n.to(t), n.api.COSI)
	require.NoError(t, err)
	assert.Zero(t, extensions.Len())
	assert.NotEmpty(t, get[*k8s.Manifest](t, n, "10-kube-proxy").TypedSpec().Items)

	assert.Equal(t, get[*k8s.APIServerConfig](t, n, apiServer).Metadata().Version().String(), n.rendered(t, apiServer).Annotations[configVersion])
	assert.Nil(t, n.rendered(t, apiServer).Spec.Containers[0].ReadinessProbe)
}

func (n node) etcd(t *testing.T) {
	members, err := n.api.EtcdMemberList(n.to(t), &machine.EtcdMemberListRequest{QueryLocal: true})
	require.NoError(t, err)
	require.Len(t, members.GetMessages()[0].GetMembers(), 1)
	member := members.GetMessages()[0].GetMembers()[0]
	assert.Equal(t, n.Name, member.GetHostname())

	reply, err := n.api.EtcdStatus(n.to(t))
	require.NoError(t, err)
	status := reply.GetMessages()[0].GetMemberStatus()
	assert.Equal(t, member.GetId(), status.GetMemberId())
	assert.Equal(t, member.GetId(), status.GetLeader())
	assert.Equal(t, "3.6.0", status.GetStorageVersion())
	assert.Positive(t, status.GetRaftAppliedIndex())

	alarms, err := n.api.EtcdAlarmList(n.to(t))
	require.NoError(t, err)
	assert.Empty(t, alarms.GetMessages()[0].GetMemberAlarms())
	_, err = n.api.EtcdDefragment(n.to(t))
	assert.NoError(t, err)
	_, err = n.api.EtcdForfeitLeadership(n.to(t), &machine.EtcdForfeitLeadershipRequest{})
	assert.ErrorContains(t, err, "cannot forfeit leadership, only one member")

	stream, err := n.api.EtcdSnapshot(n.to(t), &machine.EtcdSnapshotRequest{})
	require.NoError(t, err)
	defer stream.Close()
	snapshot, err := io.ReadAll(stream)
	require.NoError(t, err)
	end := len(snapshot) - sha256.Size
	assert.Equal(t, sha256.Sum256(snapshot[:end]), [sha256.Size]byte(snapshot[end:]), "a snapshot ends with its hash")
}

func (n node) logs(t *testing.T) {
	for _, service := range []string{"machined", "controller-runtime", "kubelet", "etcd"} {
		stream, err := n.api.Logs(n.to(t), "system", common.ContainerDriver_CONTAINERD, service, false, 1)
		require.NoError(t, err)
		line, err := stream.Recv()
		require.NoError(t, err, service)
		assert.NotEmpty(t, line.GetBytes(), service)
	}

	assert.NotEmpty(t, n.apiServerLogs(t, `\d+`))
}

// apiServerLogs lists the logs whose number, which counts a pod's restarts, matches.
func (n node) apiServerLogs(t *testing.T, number string) (paths []string) {
	pattern := regexp.MustCompile(`^/var/log/pods/kube-system_kube-apiserver-` + n.Name + `_[^/]+/kube-apiserver/` + number + `\.log$`)
	files, err := n.api.LS(n.to(t), &machine.ListRequest{Root: "/var/log/pods", Recurse: true, Types: []machine.ListRequest_Type{machine.ListRequest_REGULAR}})
	for err == nil {
		var file *machine.FileInfo
		if file, err = files.Recv(); pattern.MatchString(file.GetName()) {
			paths = append(paths, file.GetName())
		}
	}
	assert.ErrorIs(t, err, io.EOF)
	return paths
}

func (n node) pull(t *testing.T, image string) (name string, err error) {
	stream, err := n.api.ImageClient.Pull(n.to(t), &machine.ImageServicePullRequest{Containerd: systemStore, ImageRef: image})
	for err == nil {
		var message *machine.ImageServicePullResponse
		if message, err = stream.Recv(); message.GetName() != "" {
			name = message.GetName()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return name, err
}

func (n node) pulls(t *testing.T) {
	name, err := n.pull(t, "ghcr.io/siderolabs/kubelet:v1.34.3")
	require.NoError(t, err)
	assert.Contains(t, name, "ghcr.io/siderolabs/kubelet")
	_, err = n.pull(t, "factory.talos.dev/metal-installer/"+strings.Repeat("0", 64)+":v1.13.9")
	assert.ErrorContains(t, err, "not found")
}

// install returns the installer's exit code.
func (n node) install(t *testing.T, image string) (int32, error) {
	stream, err := n.api.LifecycleClient.Upgrade(n.to(t), &machine.LifecycleServiceUpgradeRequest{
		Containerd: systemStore, Source: &machine.InstallArtifactsSource{ImageName: image},
	})
	for err == nil {
		var reply *machine.LifecycleServiceUpgradeResponse
		reply, err = stream.Recv()
		if exit, ended := reply.GetProgress().GetResponse().(*machine.LifecycleServiceInstallProgress_ExitCode); ended {
			return exit.ExitCode, nil
		}
	}
	return 0, err
}

func (n node) legacyUpgrade(t *testing.T, image string) error {
	_, err := n.api.UpgradeWithOptions(n.to(t), client.WithUpgradeImage(image)) //nolint:staticcheck // hop still uses it
	return err
}

func (n node) containerLimits(t *testing.T) {
	const image = "ghcr.io/siderolabs/installer:v1.13.9"
	_, install := n.install(t, image)
	for _, err := range []error{install, n.legacyUpgrade(t, image), n.api.Reboot(n.to(t)), n.api.Rollback(n.to(t))} {
		assert.Equal(t, codes.FailedPrecondition, client.StatusCode(err))
		assert.ErrorContains(t, err, "method is not supported in container mode")
	}
}

func (n node) configModes(t *testing.T) {
	const try, staged, now = machine.ApplyConfigurationRequest_TRY, machine.ApplyConfigurationRequest_STAGED, machine.ApplyConfigurationRequest_NO_REBOOT
	before, withEnv := n.config(t, config.ActiveID), n.patched(t, "machine: {env: {A: b}}")

	assert.NoError(t, n.send(t, n.patched(t, "machine: {nodeLabels: {a: b}}"), try, true))
	err := n.send(t, withEnv, try, true)
	assert.Equal(t, codes.InvalidArgument, client.StatusCode(err))
	assert.ErrorContains(t, err, "can't be applied in immediate mode\ndiff:")
	err = n.send(t, append(slices.Clone(before), "\n---\napiVersion: v1alpha1\nkind: Unheard\n"...), try, true)
	assert.Equal(t, codes.InvalidArgument, client.StatusCode(err))
	assert.ErrorContains(t, err, "not registered")

	require.NoError(t, n.send(t, withEnv, staged, false))
	eventually(t, "the staged config is the persistent one", func() bool { return slices.Equal(withEnv, n.config(t, config.PersistentID)) })
	assert.Equal(t, before, n.config(t, config.ActiveID))
	require.NoError(t, n.send(t, before, now, false))
	eventually(t, "an apply replaces the staged config", func() bool { return slices.Equal(before, n.config(t, config.PersistentID)) })
}
