package real_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

// TestThreeControlPlanesWithAMachine reboots one member among three, first as a follower and then as the leader.
func TestThreeControlPlanesWithAMachine(t *testing.T) {
	s := start(t, fmt.Sprintf("talos: %s\nkubernetes: v1.34.3\ncontrolPlanes: 3\nnodes: {cp-3: {vm: true, talos: %s}}", image.Talos, image.OlderTalos),
		"{talosVersion: "+image.OlderTalos+", rollout: {only: [cp-3], confirmRollback: false}}")
	hop := func(t *testing.T, to, leader string) string {
		s.Set(t, "talosVersion", to)
		// An emulated control plane is not ready now and then, for a while after it has started.
		healthy := 0
		require.Eventually(t, func() bool {
			if healthy++; s.Preview(t).Status != 0 {
				healthy = 0
			}
			return healthy == 4
		}, 10*time.Minute, 5*time.Second)
		s.makeLeader(t, leader)
		stop := s.keepWriting(t)
		said := s.Up(t).Succeeds("cp-3 is back on Talos " + to).Output
		made, failed := stop()
		t.Logf("%d writes, of which %d failed", made, len(failed))
		assert.Greater(t, made, 100)
		assert.Empty(t, failed)
		return said
	}
	inTurn(t,
		step{"as a follower", func(t *testing.T) { hop(t, image.Talos, "cp-2") }},
		step{"as the leader", func(t *testing.T) {
			assert.Contains(t, hop(t, image.OlderTalos, "cp-3"), "cp-3 handed over etcd's leadership")
		}},
		step{"a restore would name the volume that a wipe destroys", func(t *testing.T) {
			s.fillVolumes(t)
			folder, _ := s.backUpAndLose(t)
			s.Run(t, "hop", "restore", folder, "--force", "--dry-run", "--wipe", "cp-3").Succeeds("the last copy of:", path.Dir(keptFile))
		}})
}

// makeLeader asks etcd itself. Talos only hands over to the first other member, so one of three never gets the turn.
func (s site) makeLeader(t *testing.T, name string) {
	secret := func(file string) []byte {
		stream, err := labtest.TalosClient(t, s.Lab).Read(client.WithNode(t.Context(), s.controlPlanes[0].Address), "/system/secrets/etcd/"+file)
		require.NoError(t, err)
		content, err := io.ReadAll(stream)
		require.NoError(t, errors.Join(err, stream.Close()))
		return content
	}
	admin, err := tls.X509KeyPair(secret("admin.crt"), secret("admin.key"))
	require.NoError(t, err)
	authority := x509.NewCertPool()
	require.True(t, authority.AppendCertsFromPEM(secret("ca.crt")))

	var moved bool
	for _, node := range s.controlPlanes {
		etcd, err := clientv3.New(clientv3.Config{
			Endpoints: []string{"https://" + node.Address + ":2379"}, TLS: &tls.Config{Certificates: []tls.Certificate{admin}, RootCAs: authority}, Logger: zap.NewNop(),
		})
		require.NoError(t, err)
		defer etcd.Close()
		list, err := etcd.MemberList(t.Context())
		require.NoError(t, err)
		// Only the leader takes the call.
		_, err = etcd.MoveLeader(t.Context(), list.Members[slices.IndexFunc(list.Members, func(m *etcdserverpb.Member) bool { return m.Name == name })].ID)
		moved = moved || err == nil
	}
	require.True(t, moved)
}

// keepWriting writes through the API server of cp-1, which stays up. No write is tried twice.
func (s site) keepWriting(t *testing.T) (stop func() (made int, failed []error)) {
	config, err := s.RESTConfig()
	require.NoError(t, err)
	config.Host, config.Timeout = "https://"+s.controlPlanes[0].Address+":6443", 10*time.Second
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	ctx, cancel := context.WithCancel(t.Context())
	var (
		writer sync.WaitGroup
		made   int
		failed []error
	)
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			made++
			if _, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "write-"}}, metav1.CreateOptions{}); err != nil {
				failed = append(failed, err)
			}
		}
	})
	return func() (int, []error) {
		cancel()
		writer.Wait()
		return made, failed
	}
}
