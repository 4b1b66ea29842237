package talos

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

// runOwnPods runs the command of each pod in machine.pods that works in a hostPath of /var/lib. The host's shell runs it,
// in a scratch folder that stands for that one. Only the fate of etcd and of its folder is carried over.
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
		to, frozen := b.runBesideEtcd(container.Command, pod.Spec.HostPID)
		if frozen {
			b.cluster.Referee.Member(b.node.Name(), false)
			b.cluster.Plane.Member(b.node.Name()).Kill()
			b.locked(func() { b.setService("etcd", false) })
		}
		if to != "" {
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

// runBesideEtcd says where etcd's folder is after a command, if it has moved, and whether the command has frozen etcd.
func (b *boot) runBesideEtcd(command []string, seesProcesses bool) (to string, frozen bool) {
	scratch := must(os.MkdirTemp(b.cluster.Plane.Path(""), "var-lib-"))
	defer os.RemoveAll(scratch)
	parent, folder := path.Split(constants.EtcdDataPath)
	if _, has := b.files()[etcdDatabase]; !has {
		return "", false
	}
	const database = "member/snap/db"
	check(os.MkdirAll(filepath.Join(scratch, folder, path.Dir(database)), 0o700))
	etcd := startIdleEtcd(scratch, must(os.Create(filepath.Join(scratch, folder, database))))
	cmd := exec.CommandContext(b.loop, command[0], command[1:]...)
	cmd.Dir = scratch
	_ = cmd.Run() // The folder shows what came of it.
	if found := must(fs.Glob(os.DirFS(scratch), "*/"+database)); len(found) == 1 && path.Dir(found[0]) != path.Join(folder, path.Dir(database)) {
		to = parent + strings.TrimSuffix(found[0], "/"+database)
	}
	return to, etcd.end() && seesProcesses
}

// idleEtcd is a shell under etcd's name, which holds the database open until its input ends.
type idleEtcd struct {
	cmd   *exec.Cmd
	input io.Closer
}

func startIdleEtcd(scratch string, database *os.File) idleEtcd {
	defer database.Close()
	program := filepath.Join(must(os.MkdirTemp(scratch, "bin")), "etcd")
	check(os.Symlink(must(exec.LookPath("sh")), program))
	cmd := exec.Command(program, "-c", "read -r line")
	cmd.Stdout = database
	input := must(cmd.StdinPipe())
	check(cmd.Start())
	return idleEtcd{cmd, input}
}

// end reports whether the process was frozen.
func (e idleEtcd) end() (frozen bool) {
	_ = e.input.Close()
	var status syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(e.cmd.Process.Pid, &status, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	if status.Stopped() {
		_ = e.cmd.Process.Kill()
		_ = e.cmd.Wait()
	}
	return status.Stopped()
}
