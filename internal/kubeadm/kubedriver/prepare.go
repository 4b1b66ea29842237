package kubedriver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/hops/rehearsal"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/kubeadmguard"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
)

// prepare gets the programs and the images onto every node, and rehearses. kubeadm
// checks no flag, and would leave the API down for five minutes.
func (r *rollout) prepare(ctx context.Context, env plan.Env) error {
	var said, coming sync.Map
	err := env.Pull(ctx, env.Awaiting, r.nodes, func(ctx context.Context, node cluster.Node) error {
		var containers []corev1.Container
		if h := r.hosts[node.Name]; h != nil {
			pods, err := r.fetch(ctx, env, h)
			if err != nil {
				return err
			}
			coming.Store(node.Name, pods)
			containers = r.parsers(env, h, pods, &said)
		}
		for _, m := range r.Moves() {
			if m.Process == cluster.Proxy && m.Node.Name == node.Name {
				containers = append(containers, rehearsal.Parsing(corev1.Container{Name: string(m.Process), Image: m.To.Image, Command: node.Runs[cluster.Proxy].Args}))
			}
		}
		if len(containers) == 0 || !node.Ready() {
			return nil
		}
		return rehearsal.RunToEnd(ctx, env.Kube, node.Name, corev1.PodSpec{Containers: containers}, env.Policy.Rollout.Timeouts.Pull)
	})
	i := slices.IndexFunc(r.inOrder(), func(h *host) bool { return h.movesPods })
	if err != nil || i < 0 {
		return err
	}
	// kubeadm names an image of etcd only for a cluster whose etcd is its own.
	fields, err := r.client.Ask(ctx, r.inOrder()[i].node, kubeadm.Script("etcd-image", r.Target.Tag(), r.config.ImageRepository))
	if err != nil {
		return err
	}
	podsOn := func(node string) map[cluster.Process]*corev1.Pod {
		pods, _ := coming.Load(node)
		return pods.(map[cluster.Process]*corev1.Pod)
	}
	props := kubehop.Props{Etcd: fields.Word("image"), Coming: func(m kubehop.Move) *corev1.Pod { return podsOn(m.Node.Name)[m.Process] }}
	if own := podsOn(r.inOrder()[i].node.Name)[cluster.EtcdProcess]; own != nil {
		props.Etcd = kubeadm.Main(own).Image
	}
	return r.Rehearse(ctx, env, r.Moves(), props)
}

// parsers are the containers that try a host's coming command lines. It says each component's new defaults once.
func (r *rollout) parsers(env plan.Env, h *host, coming map[cluster.Process]*corev1.Pod, said *sync.Map) (containers []corev1.Container) {
	for _, process := range kubeadm.StaticPods() {
		if coming[process] == nil || h.Manifests[process] == nil {
			continue
		}
		containers = append(containers, rehearsal.Parsing(*kubeadm.Main(coming[process])))
		if text := r.newDefaults(h, process, coming[process]); text != "" {
			if _, repeated := said.LoadOrStore(process, true); !repeated {
				env.Say("%s", text)
			}
		}
	}
	return containers
}

// fetch gives the static pods that the new kubeadm will write.
func (r *rollout) fetch(ctx context.Context, env plan.Env, h *host) (map[cluster.Process]*corev1.Pod, error) {
	if _, err := r.client.Change(ctx, h.node, kubeadm.Script("fetch", r.Target.Tag(), r.client.Mirror()), nil); err != nil {
		return nil, err
	}
	args := kubeletArgs(h.Kubelet, env.Catalog.Kubeadm)
	if _, err := r.client.Ask(ctx, h.node, kubeadm.Script("try-kubelet", append([]string{r.Target.Tag()}, args...)...)); errors.As(err, new(ssh.Unreachable)) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("kubelet %s does not start with this command line or config: %w", r.Target.Tag(), err)
	}
	made, err := r.render(ctx, h, r.Target, false)
	if err != nil {
		return nil, fmt.Errorf("kubeadm %s does not take the cluster's config: %w", r.Target.Tag(), err)
	}
	if etcd := made.pods[cluster.EtcdProcess]; etcd != nil && !env.Cluster.Etcd.External {
		if coming := imageref.Version(kubeadm.Main(etcd).Image).Line(); r.comingEtcd(env.Observation).Less(coming) {
			return nil, fmt.Errorf("kubeadm %s installs etcd %s, which the preview did not judge; set kubeadm.minors.%s.etcd in the catalog overlay", r.Target.Tag(), coming, r.Target.Line())
		}
	}
	return made.pods, nil
}

// newDefaults says what the new kubeadm changes beyond what the preview could show.
func (r *rollout) newDefaults(h *host, process cluster.Process, coming *corev1.Pod) string {
	if h.believed[process] == nil {
		return ""
	}
	shown := h.believed[process].DeepCopy()
	kubeadm.Main(shown).Image = kubeadm.Main(coming).Image
	changes := kubeadmguard.PodChanges(shown, coming, false)
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("kubeadm %s also changes its defaults in %s.yaml:\n  %s", r.Target.Tag(), process, strings.Join(changes, "\n  "))
}
