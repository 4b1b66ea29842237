package talos

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

// runOwnPods runs the command of each pod in machine.pods that works in a hostPath of /var/lib. The host's shell runs it,
// in a scratch folder that stands for that one. Only the fate of etcd's folder is carried over.
func (b *boot) runOwnPods(want desire) {
	for _, written := range want.config.Machine().Pods() {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(written, &pod) != nil || !worksBesideEtcd(pod) || want.failing[nodeconfig.Kubelet] {
			continue
		}
		container := pod.Spec.Containers[0]
		key := fmt.Sprint(container.Command)
		if b.workload.ran[key] || !sleep(b.loop, kubeletLag) || b.pull(b.loop, criStore(namespaceOf("")), container.Image) != nil {
			continue
		}
		b.workload.ran[key] = true
		if to := b.movedBy(container.Command); to != "" {
			b.locked(func() { b.node.disk.etcdMoved, b.node.files[path.Join(to, "member/snap/db")] = true, new(string) })
			b.node.record(journal.Entry{Event: journal.MoveEtcd, Detail: to})
		}
	}
}

func worksBesideEtcd(pod corev1.Pod) bool {
	spec := pod.Spec
	if len(spec.Containers) != 1 || len(spec.Volumes) != 1 || len(spec.Containers[0].VolumeMounts) != 1 || len(spec.Containers[0].Command) == 0 {
		return false
	}
	// Any other network would need the CNI, and with it the API server.
	return spec.HostNetwork && spec.Volumes[0].HostPath != nil && spec.Volumes[0].HostPath.Path == path.Dir(constants.EtcdDataPath) &&
		spec.Containers[0].VolumeMounts[0].MountPath == spec.Containers[0].WorkingDir
}

// movedBy is where etcd's folder is after a command, or empty if it has stayed.
func (b *boot) movedBy(command []string) string {
	scratch := must(os.MkdirTemp(b.cluster.Plane.Path(""), "var-lib-"))
	defer os.RemoveAll(scratch)
	parent, folder := path.Split(constants.EtcdDataPath)
	for file := range b.files() {
		if below, inside := strings.CutPrefix(file, parent+folder); inside {
			check(os.MkdirAll(filepath.Join(scratch, folder+below), 0o700))
		}
	}
	if os.WriteFile(filepath.Join(scratch, folder, "mark"), nil, 0o600) != nil {
		return ""
	}
	cmd := exec.CommandContext(b.loop, command[0], command[1:]...)
	cmd.Dir = scratch
	_ = cmd.Run() // The folder shows what came of it.
	if marks := must(filepath.Glob(filepath.Join(scratch, "*", "mark"))); len(marks) == 1 && filepath.Base(filepath.Dir(marks[0])) != folder {
		return parent + filepath.Base(filepath.Dir(marks[0]))
	}
	return ""
}
