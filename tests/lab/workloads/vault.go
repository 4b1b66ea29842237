package workloads

import (
	"slices"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const (
	nameLabel    = "app.kubernetes.io/name"
	vaultServers = nameLabel + "=vault,component=server"
)

// seal is a kubelet rule that keeps every Vault pod unready that started after the rule was made.
type seal struct {
	mu     sync.Mutex
	remove func()
}

// Unseal lets the Vault pods that are sealed now turn ready. So does `vault operator unseal` in one of them.
func (w *Workloads) Unseal() {
	w.seal.mu.Lock()
	defer w.seal.mu.Unlock()
	old := w.seal.remove
	w.seal.remove = w.fleet.AddRule(kubelet.Rule{Selector: vaultServers, OnlyNew: true, NeverReady: true})
	if old != nil {
		old()
	}
}

func (s *seal) armed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remove != nil
}

func (w *Workloads) unsealCommand(exec kubelet.Exec) *kubelet.Answer {
	if !isVault(exec.Pod) || !slices.Equal(exec.Command[:min(3, len(exec.Command))], []string{"vault", "operator", "unseal"}) {
		return nil
	}
	w.Unseal()
	return &kubelet.Answer{Stdout: "Sealed false\n"}
}

func isVault(pod *corev1.Pod) bool {
	return pod.Labels[nameLabel] == "vault" && pod.Labels["component"] == "server"
}

func (p *pass) vault() {
	for _, set := range all[appsv1.StatefulSet](p.Workloads, statefulSets) {
		switch {
		case set.Spec.Template.Labels[nameLabel] != "vault" || p.seal.armed():
		case set.Status.ReadyReplicas == *set.Spec.Replicas:
			p.Unseal()
		default:
			p.await("Vault to start")
		}
	}

	servers := slices.DeleteFunc(slices.Clone(p.pods), func(pod *corev1.Pod) bool { return !isVault(pod) })
	leader := slices.IndexFunc(servers, serving)
	for i, pod := range servers {
		p.set(pods, pod, "metadata", fields{"labels": fields{
			"vault-active": strconv.FormatBool(i == leader), "vault-sealed": strconv.FormatBool(!serving(pod)),
		}})
	}
}
