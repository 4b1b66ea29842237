package real_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

// backUpAndLose takes a backup, and then deletes a Secret that is in it. The result asserts that the Secret is back.
func (s site) backUpAndLose(t *testing.T) (folder string, isBack func()) {
	s.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=word=open")
	folder = strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	s.kubectl(t, "delete", "secret", "kept")
	return folder, func() {
		assert.Equal(t, "open", s.kubectl(t, "get", "secret", "kept", "--output=go-template={{.data.word | base64decode}}"))
		s.Preview(t, "--expect-no-changes").Succeeds()
	}
}

const keptFile = "/var/local-path-provisioner/pvc-kept/file"

// fillVolumes has a pod on each control plane write the node's name to a local volume.
func (s site) fillVolumes(t *testing.T) {
	require.NoError(t, s.Real.PublishApp(t.Context(), "writer:v1"))
	for _, node := range s.controlPlanes {
		s.kubectl(t, "run", "writer-"+node.Name, "--namespace=kube-system", "--image=writer", "--restart=Never", fmt.Sprintf(`--overrides={"spec": {
			"nodeName": %q, "volumes": [{"name": "v", "hostPath": {"path": %q}}],
			"containers": [{"name": "w", "image": "registry.example/writer:v1", "command": ["sh", "-c", "echo %[1]s >/v/file"], "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]}}`,
			node.Name, path.Dir(keptFile)))
	}
	s.kubectl(t, "wait", "pods", "--namespace=kube-system", "--selector=run", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m")
	s.kubectl(t, "delete", "pods", "--namespace=kube-system", "--selector=run")
}

func (s site) restartContainers(t *testing.T, restore *harness.Process) {
	restore.WaitFor(t, "Stop the containers of cp-1, cp-2, cp-3, and only then start them again")
	for _, node := range s.controlPlanes {
		assert.Regexp(t, `(?m)\sT\s.*/usr/local/bin/etcd `, s.talosctl(t, node, "processes"), "its old etcd is frozen")
	}
	for _, node := range s.controlPlanes {
		require.NoError(t, s.StopNode(node.Name))
	}
	for _, node := range s.controlPlanes {
		require.NoError(t, s.StartNode(node.Name))
	}
}

func (s site) awaitEtcdService(t *testing.T, node lab.Member, state string) {
	require.Eventually(t, func() bool {
		return strings.Contains(s.Run(t, "talosctl", "--nodes", node.Address, "service", "etcd").Stdout, state)
	}, 10*time.Minute, 5*time.Second)
}

func TestWaysBackFromALostQuorum(t *testing.T) {
	s := start(t, containers+"controlPlanes: 3\nworkers: 1", "{}")
	s.fillVolumes(t)
	folder, isBack := s.backUpAndLose(t)
	revision := s.kubectl(t, "create", "configmap", "written-later", "--output=jsonpath={.metadata.resourceVersion}")
	for _, node := range []lab.Member{s.nodes[1], s.nodes[3]} {
		s.talosctl(t, node, "patch", "machineconfig", "--mode=no-reboot", "--patch", "machine: {nodeLabels: {since: then}}")
	}
	s.Run(t, "hop", "restore", folder, "--yes").Fails("etcd has a quorum")
	s.Run(t, "hop", "restore", folder, "--force", "--dry-run", "--wipe", "cp-2").Succeeds("you empty /var/lib/etcd")
	volumesAreKept := func(t *testing.T) {
		for _, node := range s.controlPlanes {
			assert.Equal(t, node.Name+"\n", s.talosctl(t, node, "read", keptFile))
			assert.NotContains(t, s.talosctl(t, node, "get", "machineconfig", "--output=yaml"), "hop-move-etcd")
		}
	}

	var saved struct{ Saved string }
	inTurn(t,
		step{"the quorum is lost", func(t *testing.T) {
			for _, node := range s.controlPlanes[1:] {
				require.NoError(t, s.StopNode(node.Name))
			}
			s.Run(t, "hop", "drift").Fails("etcd has lost its quorum", "hop restore "+folder)
			require.NoError(t, errors.Join(s.EraseEtcd("cp-2"), s.EraseEtcd("cp-3"), s.StartNode("cp-2"), s.StartNode("cp-3")))
			for _, node := range s.controlPlanes[1:] {
				s.awaitEtcdService(t, node, "Preparing")
			}
		}},
		step{"a restore keeps the volumes", func(t *testing.T) {
			run := s.Background(t, "hop", "restore", folder, "--yes", "--json")
			run.WaitFor(t, "Stop the containers of cp-1, cp-2, and only then start them again")
			require.NoError(t, errors.Join(s.StopNode("cp-1"), s.StopNode("cp-2"), s.StartNode("cp-1"), s.StartNode("cp-2")))
			result := run.Wait(t).Succeeds("Saved the present data, from cp-1", "cp-1: etcd's old data is in", "etcd is healthy on cp-1, cp-2, cp-3")
			require.NoError(t, json.Unmarshal([]byte(result.Stdout), &saved))
			isBack()
			volumesAreKept(t)
			s.Run(t, "kubectl", "get", "configmap", "written-later").Fails("NotFound")
			assert.Contains(t, s.kubectl(t, "get", "--raw=/api/v1/configmaps?watch=1&timeoutSeconds=20&resourceVersion="+revision), `"code":410`)
			s.Run(t, "hop", "status").Succeeds("idle: restored from the backup")
		}},
		step{"the restore is taken back", func(t *testing.T) {
			run := s.Background(t, "hop", "restore", saved.Saved, "--yes", "--force")
			s.restartContainers(t, run)
			run.Wait(t).Succeeds("The cluster is restored")
			s.kubectl(t, "get", "configmap", "written-later")
			s.Run(t, "kubectl", "get", "secret", "kept").Fails("NotFound")
			volumesAreKept(t)
		}})
}

// The machine has extraKernelArgs, so the restore must take its Talos back with a staged upgrade.
func TestWaysBackFromATalosHop(t *testing.T) {
	s := start(t, fmt.Sprintf("talos: %s\nkubernetes: v1.34.3\nnodes: {cp-1: {vm: true, configPatches: [%q]}}", image.OlderTalos, lean), "{}")
	node := s.nodes[0]
	s.kubectl(t, "create", "secret", "generic", "kept")
	s.Set(t, "talosVersion", image.Talos)
	s.Up(t).Succeeds("is done")
	backups, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*-talos-*"))
	require.NoError(t, err)
	require.Len(t, backups, 1)
	s.kubectl(t, "delete", "secret", "kept")

	// Both tags have one etcd, so a flag stands in for what a new one would refuse.
	s.talosctl(t, node, "patch", "machineconfig", "--mode=staged", "--patch", "cluster: {etcd: {extraArgs: {no-such-flag: 'true'}}}")
	s.talosctl(t, node, "reboot", "--wait=false")
	s.awaitEtcdService(t, node, "going to restart forever")

	s.Run(t, "hop", "restore", backups[0], "--yes").Succeeds("cp-1 runs Talos "+image.OlderTalos, "cp-1: etcd's old data is in", "The cluster is restored")
	s.kubectl(t, "get", "secret", "kept")
	s.Run(t, "hop", "status").Succeeds("idle: restored from the backup", "set Talos "+image.OlderTalos)
	console, err := os.ReadFile(s.Real.Nodes()[0].Console)
	require.NoError(t, err)
	assert.True(t, bytes.Contains(console, []byte("reboot for staged upgrade failed")), "a staged upgrade cannot interrupt a boot")
}
