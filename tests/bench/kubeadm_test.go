package bench_test

import (
	"strings"
	"testing"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

// byHand is upstream's procedure for one control plane, with no pause. It retries only what needs the API.
const byHand = `set -e
on() { ssh -F "$HOP_LAB_DIR/ssh_config" "$1" sudo sh -ec "'$2'"; }
again() { until "$@"; do sleep 1; done; }
install() { on "$1" "apt-mark unhold $2; apt-get install -y $(printf '%s=1.33.4-1.1 ' $2); apt-mark hold $2"; }
for node in cp-1 worker-1; do
  on $node 'sed -i s/v1.32/v1.33/ /etc/apt/sources.list.d/kubernetes.list; apt-get update'
  install $node kubeadm
  if [ $node = cp-1 ]; then on $node 'kubeadm upgrade apply v1.33.4 --yes'; else again on $node 'kubeadm upgrade node'; fi
  again kubectl drain $node --ignore-daemonsets
  install $node 'kubelet kubectl'
  on $node 'systemctl daemon-reload; systemctl restart kubelet'
  again kubectl uncordon $node
done
again kubectl wait node/worker-1 '--for=jsonpath={.status.nodeInfo.kubeletVersion}=v1.33.4'
`

func TestRealKubeadm(t *testing.T) {
	race{
		start: func(t *testing.T) *harness.Harness {
			return harness.Start(t, "{engine: kubeadm, kubernetes: v1.32.3, workers: 1}")
		},
		finished: runsKubernetes("v1.33.4"),
	}.between(t, hop("hop", "{kubeVersion: v1.33.4}"), contender{"a script", func(t *testing.T, h *harness.Harness) usage {
		h.NeedTools(t, "kubectl")
		return usage{whole: h.Run(t, "sh", "-c", strings.ReplaceAll(byHand, "$HOP_LAB_DIR/ssh_config", h.Kubeadm.SSHConfig)).Succeeds().Took}
	}})
}
