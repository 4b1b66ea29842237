package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

const (
	moverName = "hop-move-etcd"
	// moveTimeout is also when Talos takes the pod away. A kubelet looks for new static pods every 20 seconds.
	moveTimeout = 5 * time.Minute
)

// moveScript renames the folder $0 to $1, and freezes the etcd that has its database open. A second run changes nothing.
//
// A running etcd would go on in the renamed folder, and a node that reboots sooner than the others would join it.
// Talos would restart an etcd that was killed.
const moveScript = `test -e "$1" || mv "$0" "$1" || exit
for process in /proc/[0-9]*; do
  read -r name <"$process/comm" && test "$name" = etcd || continue
  for file in "$process"/fd/*; do
    if test "$file" -ef "$1/member/snap/db"; then kill -STOP "${process##*/}"; fi
  done
done`

// mover is a static pod that renames etcd's folder, which Talos has no call for. It needs no API server and no CNI.
// It makes no new folder, so that an etcd which restarts before the reboot fails, and does not found an empty cluster.
func mover(image, to string) corev1.Pod {
	parent := path.Dir(talos.EtcdDataPath)
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: moverName, Namespace: metav1.NamespaceSystem},
		Spec: corev1.PodSpec{
			HostNetwork: true, HostPID: true, RestartPolicy: corev1.RestartPolicyOnFailure,
			Containers: []corev1.Container{{
				Name: "move", Image: image, WorkingDir: "/host",
				Command:         []string{"sh", "-c", moveScript, path.Base(talos.EtcdDataPath), path.Base(to)},
				SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
				VolumeMounts:    []corev1.VolumeMount{{Name: "host", MountPath: "/host"}},
			}},
			Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: parent}}}},
		},
	}
}

// withoutMover keeps the pod of a stopped run out of the plan, and out of what is saved.
func withoutMover(raw []byte) (*machineconfig.Config, error) {
	config, err := machineconfig.Parse(raw)
	if err != nil {
		return nil, err
	}
	return config.WithoutPod(moverName)
}

// pullMover takes the kubelet's own image. It has a shell, and every node can pull it.
func (t *target) pullMover(ctx context.Context, env plan.Env) error {
	return env.Pull(ctx, env.Awaiting, []cluster.Node{t.Node}, func(ctx context.Context, node cluster.Node) error {
		specs, err := apiOf(env.Observation).Specs(ctx, node)
		if t.image = specs[cluster.Kubelet].Image; t.image == "" {
			return fmt.Errorf("asking for its kubelet's image: %w", err)
		}
		if err := apiOf(env.Observation).PullImage(ctx, node, t.image, talos.CRI); err != nil {
			return fmt.Errorf("cannot pull %s, which moves etcd's folder: %w", t.image, err)
		}
		return nil
	})
}

// move only tries the config with the pod. A node never boots with it, and drops it by itself if hop is killed.
func (t *target) move(ctx context.Context, env plan.Env) error {
	api, to := apiOf(env.Observation), talos.EtcdAsidePrefix+time.Now().UTC().Format("20060102T150405.000Z")
	if !t.kubeletRuns && !t.runsWanted() && !t.Talos.InContainer() {
		if err := t.rebootAndWait(ctx, env); err != nil {
			return err
		}
	}
	err := await(ctx, env, func(ctx context.Context) error {
		_, err := api.KubeletRuns(ctx, t.Address)
		return t.about(err)
	})
	if err != nil {
		return err
	}
	config, err := withoutMover(t.Config)
	if err = cmp.Or(err, t.pullMover(ctx, env)); err != nil {
		return err
	}
	if config, err = config.WithPod(mover(t.image, to)); err != nil {
		return err
	}
	if err := t.apply(ctx, env, config, talos.Try(moveTimeout)); err != nil {
		return err
	}
	err = wait.For(ctx, moveTimeout, env.Awaiting, func(ctx context.Context) error {
		service, err := api.EtcdService(ctx, t.Address)
		if err != nil {
			return t.about(err)
		}
		moved, err := api.HasFolder(ctx, t.Address, to)
		switch {
		case err != nil || moved:
		case service.HasData:
			err = errors.New("the pod " + moverName + " has not moved etcd's folder")
		default:
			// The pod of a stopped run has come first, with a name of its own.
			to = talos.EtcdAsidePrefix + "*"
		}
		return t.about(err)
	})
	if errors.As(err, new(*wait.Timeout)) {
		return fmt.Errorf("%w\n`talosctl -n %s logs kubelet` shows why. To do without the pod, and lose the node's local volumes, add --wipe %s", err, t.Address, t.Name)
	} else if err == nil {
		env.Say("%s: etcd's old data is in %s", t.Name, to)
	}
	return err
}
