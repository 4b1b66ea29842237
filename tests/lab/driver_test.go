package lab_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/talos"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

const (
	emptySchematic = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"
	patience       = 3 * time.Minute
	quickBoot      = "timings: {boot: 100ms, nodeDrain: 500ms}\n"
)

func installer(version string) string {
	return "factory.talos.dev/metal-installer/" + emptySchematic + ":" + version
}

// driver makes the calls of a careless upgrade tool to one node, through a new connection to that node.
type driver struct {
	*talos.Node
	t   *testing.T
	lab *lab.Lab
	ctx context.Context
}

func drive(t *testing.T, l *lab.Lab, node string) driver {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	l.Journal.Clear()
	return driver{l.Node(node), t, l, ctx}
}

func (d driver) api() *client.Client {
	return labtest.TalosClient(d.t, d.lab, client.WithEndpoints(d.Endpoint()))
}

// rebooting runs an action and waits for the API of the boot that follows.
func (d driver) rebooting(action func() error) {
	d.t.Helper()
	before := d.State().BootID
	require.NoError(d.t, action())
	eventually(d.t, func(c *assert.CollectT) {
		require.NotEqual(c, before, d.State().BootID)
		_, err := d.api().Version(d.ctx)
		assert.NoError(c, err)
	})
}

func (d driver) awaitReady() {
	d.t.Helper()
	require.NoError(d.t, d.WaitReady(d.ctx))
}

func (d driver) reboot() error   { return d.api().Reboot(d.ctx) }
func (d driver) rollBack() error { return d.api().Rollback(d.ctx) }

func (d driver) upgrade(version string, options ...client.UpgradeOption) func() error {
	return func() error {
		//nolint:staticcheck // the legacy call is what is under test
		_, err := d.api().UpgradeWithOptions(d.ctx, append(options, client.WithUpgradeImage(installer(version)))...)
		return err
	}
}

var criSystem = &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_SYSTEM}

func (d driver) pull(image string) (name string, err error) {
	stream, err := d.api().ImageClient.Pull(d.ctx, &machine.ImageServicePullRequest{Containerd: criSystem, ImageRef: image})
	require.NoError(d.t, err)
	reply, err := last(stream.Recv)
	return reply.GetName(), err
}

func (d driver) runInstaller(name string) (exitCode int32, err error) {
	stream, err := d.api().LifecycleClient.Upgrade(d.ctx, &machine.LifecycleServiceUpgradeRequest{
		Containerd: criSystem, Source: &machine.InstallArtifactsSource{ImageName: name},
	})
	require.NoError(d.t, err)
	reply, err := last(stream.Recv)
	return reply.GetProgress().GetExitCode(), err
}

func (d driver) install(version string) (exitCode int32) {
	d.t.Helper()
	name, err := d.pull(installer(version))
	require.NoError(d.t, err)
	exitCode, err = d.runInstaller(name)
	require.NoError(d.t, err)
	return exitCode
}

func (d driver) apply(request *machine.ApplyConfigurationRequest, patch string) (*machine.ApplyConfiguration, error) {
	var err error
	request.Data, err = nodeconfig.Patch(d.State().Config, patch)
	require.NoError(d.t, err)
	reply, err := d.api().ApplyConfiguration(d.ctx, request)
	if err != nil {
		return nil, err
	}
	return reply.GetMessages()[0], nil
}

func (d driver) applyNow(patch string) error {
	_, err := d.apply(&machine.ApplyConfigurationRequest{Mode: machine.ApplyConfigurationRequest_NO_REBOOT}, patch)
	return err
}

func (d driver) metaKeys() (ids []string) {
	keys, err := safe.StateListAll[*runtime.MetaKey](d.ctx, d.api().COSI)
	require.NoError(d.t, err)
	for key := range keys.All() {
		ids = append(ids, key.Metadata().ID())
	}
	return ids
}

func (d driver) read(path string) (string, error) {
	file, err := d.api().Read(d.ctx, path)
	require.NoError(d.t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func (d driver) kubernetesNode() *corev1.Node {
	node, err := d.lab.Kube().CoreV1().Nodes().Get(d.ctx, d.State().Hostname, metav1.GetOptions{})
	require.NoError(d.t, err)
	return node
}

func last[T any](receive func() (*T, error)) (*T, error) {
	var reply *T
	for {
		next, err := receive()
		if errors.Is(err, io.EOF) {
			return reply, nil
		}
		if err != nil {
			return nil, err
		}
		reply = next
	}
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 20*time.Millisecond)
}

func eventsBut(l *lab.Lab, ignored journal.Event) (events []journal.Event) {
	for _, e := range l.Journal.Entries() {
		if e.Event != ignored {
			events = append(events, e.Event)
		}
	}
	return events
}

func dismiss(l *lab.Lab) (rules []referee.Rule) {
	for _, objection := range l.Referee.Dismiss() {
		rules = append(rules, objection.Rule)
	}
	return rules
}

func intact(snapshot []byte) bool {
	end := len(snapshot) - sha256.Size
	sum := sha256.Sum256(snapshot[:end])
	return bytes.Equal(sum[:], snapshot[end:])
}
