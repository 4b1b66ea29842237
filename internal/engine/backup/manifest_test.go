package backup_test

import (
	"archive/zip"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// The fixtures are what those releases wrote. They must never be edited or made anew.
func TestAManifestOfRelease010OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/0.1.0/manifest.json")
	require.NoError(t, err)
	var manifest backup.Manifest
	require.NoError(t, json.Unmarshal(stored, &manifest))
	assert.Equal(t, "v1.13.11", manifest.To)
	assert.Contains(t, manifest.Files, backup.SnapshotFile)

	written, err := json.Marshal(manifest)
	require.NoError(t, err)
	var before, after map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(stored, &before))
	require.NoError(t, json.Unmarshal(written, &after))
	for key, value := range before {
		assert.JSONEq(t, string(value), string(after[key]), key)
	}
}

// openStored verifies a release's backup. Its keys are those of a lab that is long gone, and /srv/cluster stands for its folder.
func openStored(t *testing.T, file string) *backup.Backup {
	archive, err := zip.OpenReader(file)
	require.NoError(t, err)
	defer archive.Close()
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, archive))

	stored, err := backup.Open(folder)
	require.NoError(t, err)
	require.NoError(t, stored.Verify(t.Context()))
	return stored
}

func TestABackupOfRelease030OpensWhole(t *testing.T) {
	stored := openStored(t, "testdata/0.3.0/backup.zip")
	assert.Contains(t, stored.String(), "before talos v1.13.5 to v1.13.9")
	nodes, err := stored.ReadNodes()
	require.NoError(t, err)
	require.Equal(t, []string{"cp-1", "worker-1"}, cluster.Names(nodes))
	assert.Equal(t, []any{true, "127.0.0.11", "v1.13.5"}, []any{nodes[0].ControlPlane, nodes[0].Address, nodes[0].OS.Version.Tag()})
	assert.Equal(t, "v1.35.2", nodes[1].Runs[cluster.Kubelet].Version.Tag())
	assert.Contains(t, string(nodes[1].Config), "type: worker")
}

func TestAKubeadmBackupOfRelease030OpensWhole(t *testing.T) {
	stored := openStored(t, "testdata/0.3.0/kubeadm.zip")
	assert.Contains(t, stored.String(), "before kubernetes v1.32.3 to v1.33.4")
	assert.Equal(t, []string{"cp-1", "worker-1"}, cluster.Names(stored.ListedNodes()))

	members, err := stored.File(kubeadm.EtcdFile)
	require.NoError(t, err)
	var etcd kubeadm.SavedEtcd
	require.NoError(t, json.Unmarshal(members, &etcd))
	assert.Equal(t, []kubeadm.SavedMember{{Name: "cp-1", PeerURLs: []string{"https://10.5.0.11:2380"}, Node: "cp-1", Address: "10.5.0.11"}}, etcd.Members)

	archive, err := stored.File(kubeadm.ArchiveFile("cp-1"))
	require.NoError(t, err)
	files, err := kubeadm.Unpack(archive)
	require.NoError(t, err)
	assert.Contains(t, files["/etc/kubernetes/manifests/kube-apiserver.yaml"], "kube-apiserver:v1.32.3")
}

func TestABackupOfRelease020OpensWhole(t *testing.T) {
	stored := openStored(t, "testdata/0.2.0/backup.zip")
	assert.Contains(t, stored.String(), "before talos v1.13.5 to v1.13.11")
	nodes, err := stored.ReadNodes()
	require.NoError(t, err)
	require.Len(t, nodes, 1)
	assert.Equal(t, []any{"cp-1", "127.0.0.11", "v1.13.5"}, []any{nodes[0].Name, nodes[0].Address, nodes[0].OS.Version.Tag()})
	assert.Contains(t, string(nodes[0].Config), "type: controlplane")
	assert.Contains(t, string(nodes[0].Config), "kube-apiserver:v1.35.2")
}

func TestTheManifestKeepsTheRoleOfANodeThatDidNotAnswer(t *testing.T) {
	from := source(snapshot(t), nil)
	off := cluster.Node{Name: "cp-9", Address: "192.0.2.19", ControlPlane: true}
	off.OS.Version = version.MustParse("v1.13.5")
	from.Cluster.Nodes = append(from.Cluster.Nodes, off)
	stored, err := backup.Open(take(t, from))
	require.NoError(t, err)
	nodes, err := stored.ReadNodes()
	require.NoError(t, err)
	assert.Equal(t, off, nodes[len(nodes)-1])
}

func TestABackupOfRelease020HasTheRoleOfANodeThatDidNotAnswer(t *testing.T) {
	c := &cluster.Cluster{
		Nodes: []cluster.Node{{Name: "cp", ControlPlane: true}, {Name: "cp-2", ControlPlane: true}, {Name: "cp-2-worker"}, {Name: "c"}},
		Etcd:  cluster.Etcd{Members: []cluster.Member{{Hostname: "cp"}, {Hostname: "another-hostname"}}},
	}
	workloads := &cluster.Workloads{Pods: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-apiserver-cp-2"}}}}
	var roles []bool
	for _, node := range report.DiagnosedNodes(report.Diagnostics(c, workloads)) {
		roles = append(roles, node.ControlPlane)
	}
	assert.Equal(t, []bool{true, true, false, false}, roles)
}
