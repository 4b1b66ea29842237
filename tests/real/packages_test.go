package real_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
)

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: registry.k8s.io/coredns/coredns:v1.11.3
          args: [-conf, /config/Corefile]
          readinessProbe: {httpGet: {path: /health, port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  # Like any well-made server, it answers for a while after it is told to stop.
  Corefile: |
    .:1053 {
      health :8080 {
        lameduck 5s
      }
    }
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 8080}]}
`

func (s site) publish(t *testing.T, packages ...supply.Package) {
	for _, p := range packages {
		require.NoError(t, s.Kubeadm.PublishPackage(t.Context(), p))
	}
}

func (s site) everywhere(t *testing.T, script string) (outputs []string) {
	for _, node := range s.Kubeadm.Nodes() {
		outputs = append(outputs, s.on(t, node.Name, script))
	}
	return outputs
}

func (s site) boots(t *testing.T) []string {
	return s.everywhere(t, "cat /proc/sys/kernel/random/boot_id")
}

// probeService asks a Service ten times a second, as a load balancer would: through any node that is in service.
func (s site) probeService(t *testing.T, name string) (end func() (asked int, failed []string)) {
	address := s.kubectl(t, "get", "service", name, "--output=jsonpath={.spec.clusterIP}")
	ctx, cancel := context.WithCancel(t.Context())
	var (
		prober sync.WaitGroup
		asked  int
		failed []string
	)
	prober.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			for _, node := range s.Kubeadm.Nodes() {
				// A node is out of service from the start of its upgrade until its kube-proxy has written its rules again.
				said, _ := node.Run(ctx, "curl --silent 127.0.0.1:10249/metrics | grep '^kubeproxy_sync_proxy_rules_last_timestamp_seconds.* [1-9]' >/dev/null && "+
					"! ls /var/lib/hop/os-packages/*/began >/dev/null 2>&1 || exit 0; "+
					"curl --silent --show-error --max-time 3 http://"+address+":8080/health 2>&1 || true")
				if said != "" && ctx.Err() == nil {
					if asked++; said != "OK" {
						failed = append(failed, time.Now().Format(time.TimeOnly)+" "+node.Name+": "+said)
					}
					break
				}
			}
		}
	})
	return func() (int, []string) {
		cancel()
		prober.Wait()
		return asked, failed
	}
}

func TestPackagesAndReboots(t *testing.T) {
	s := startKubeadm(t, onKubeadm+"workers: 2")
	prompting := func(version string) supply.Package {
		return supply.Package{Name: "prompting", Version: version, Conffiles: map[string]string{"/etc/prompting.conf": "version " + version}}
	}
	plain := func(version, postinst string, fields ...string) supply.Package {
		return supply.Package{Name: "plain", Version: version, Fields: fields, Scripts: map[string]string{"postinst": postinst}}
	}
	const versions = "for p in plain prompting kubelet; do dpkg-query --show --showformat='${Version} ' $p; done"
	s.publish(t, prompting("1"), plain("1", ""), supply.Package{Name: "doomed", Version: "1"})
	s.everywhere(t, "apt-get update -qq; apt-get install -qq prompting plain doomed; echo mine >/etc/prompting.conf; apt-mark unhold kubelet")
	manifest := filepath.Join(t.TempDir(), "web.yaml")
	require.NoError(t, os.WriteFile(manifest, []byte(web), 0o600))
	s.kubectl(t, "apply", "--filename", manifest)
	s.kubectl(t, "rollout", "status", "deployment/web", "--timeout=2m")
	p := s.ProjectIn(t, t.TempDir())
	p.Run(t, "hop", "init", "--no-pulumi", "--ssh-config", s.Kubeadm.SSHConfig).Succeeds()
	var canary string

	inTurn(t,
		step{"the preview changes nothing, and says what stands in the way", func(t *testing.T) {
			s.publish(t, prompting("2"), plain("2", "", "Conflicts: doomed"), supply.Package{Name: "kubelet", Version: "1.32.99-1.1"})
			s.on(t, "worker-2", "systemctl disable kubelet")
			s.everywhere(t, "touch /run/mark")
			s.Set(t, "osPackages", "2027-01")
			preview := s.Preview(t).Fails("~ prompting 1 -> 2", "apt would remove doomed", "[next-boot] worker-2", "kubelet runs, and is not enabled")
			assert.NotContains(t, preview.Output, "1.32.99")
			assert.Equal(t, []string{"", "", ""}, s.everywhere(t, "find /etc /var/lib/apt /var/lib/dpkg /var/cache/apt /var/log/apt /var/tmp -type f -cnewer /run/mark; ls /var/lib/hop 2>/dev/null || true"))

			s.on(t, "worker-2", "systemctl enable kubelet; echo 'deb [trusted=yes] "+realkubeadm.Base+"/gone/ /' >/etc/apt/sources.list.d/dead.list")
			s.Preview(t).Fails("worker-2: apt-get update fails", "/gone")
			s.on(t, "worker-2", "rm /etc/apt/sources.list.d/dead.list")
		}},
		step{"the canary goes first, the others get its versions, and the service stays up", func(t *testing.T) {
			s.publish(t, plain("3", ""))
			before, end := s.boots(t), s.probeService(t, "web")
			s.SetYAML(t, "rollout: {pauseAfter: [canary]}")
			paused := s.Up(t).Fails("the canary, worker-", "keeps its edited config files", "/etc/prompting.conf.dpkg-dist")
			canary = regexp.MustCompile(`the canary, (\S+),`).FindStringSubmatch(paused.Output)[1]
			assert.Equal(t, "1 1 1.32.3-1.1", s.on(t, "cp-1", versions))

			s.publish(t, plain("4", ""))
			s.Up(t).Succeeds()
			asked, failed := end()
			t.Logf("%d requests, of which %d failed", asked, len(failed))
			assert.Greater(t, asked, 100)
			assert.Empty(t, failed)
			assert.Equal(t, slices.Repeat([]string{"3 2 1.32.3-1.1 mine"}, 3), s.everywhere(t, versions+"; cat /etc/prompting.conf"))
			for i, boot := range s.boots(t) {
				assert.NotEqual(t, before[i], boot)
			}
			s.Preview(t, "--expect-no-changes").Succeeds()
		}},
		// kubean-io/kubean#909
		step{"a held lock is waited for before the drain, and a hop that is killed inside dpkg resumes", func(t *testing.T) {
			s.publish(t, plain("5", "if [ -e /root/hang ]; then rm /root/hang; echo hanging; sleep 600; fi"))
			s.on(t, canary, "touch /root/hang; systemd-run --unit=holder apt-get install -y -o DPkg::Pre-Invoke::='sleep 600' --reinstall doomed")
			p.SetYAML(t, fmt.Sprintf("{osPackages: 2027-02, osPackagesReboot: ifNeeded, rollout: {only: [%s]}}", canary))
			run := p.StartUp(t)
			run.WaitFor(t, "waiting for dpkg's lock, which /usr/bin/apt-get install")
			assert.Empty(t, s.kubectl(t, "get", "nodes", "--output=jsonpath={..unschedulable}"))
			s.on(t, canary, "systemctl stop holder")

			s.awaitJob(t, run, canary, "hanging")
			run.Kill()
			s.on(t, canary, "systemctl kill --signal=KILL hop-job")
			p.Up(t).Succeeds("dpkg has left packages half installed")
			assert.Equal(t, "5 2 1.32.3-1.1", s.on(t, canary, versions+"; dpkg --audit"))
		}},
		step{"a host that needs no reboot gets none", func(t *testing.T) {
			before := s.boots(t)
			p.Set(t, "rollout", nil)
			p.Up(t).Succeeds("cp-1 needs no reboot")
			assert.Equal(t, before, s.boots(t))
			assert.Equal(t, slices.Repeat([]string{"5 2 1.32.3-1.1"}, 3), s.everywhere(t, versions))
		}},
		// kubernetes/kops#17433
		step{"a package of the network is installed on a drained node, and takes a reboot", func(t *testing.T) {
			s.publish(t, supply.Package{Name: "netplan.io", Version: "1"})
			s.on(t, canary, "apt-get update -qq; apt-get install -qq netplan.io")
			s.publish(t, supply.Package{Name: "netplan.io", Version: "2", Scripts: map[string]string{
				"postinst": "kubectl --kubeconfig /etc/kubernetes/kubelet.conf get node $(hostname) -o jsonpath={.spec.unschedulable} >/root/drained",
			}})
			p.SetYAML(t, fmt.Sprintf("{osPackages: network, rollout: {only: [%s]}}", canary))
			p.Up(t).Succeeds("network: netplan.io", canary+" is back")
			assert.Equal(t, "true", s.on(t, canary, "cat /root/drained"))
			p.Set(t, "rollout", nil)
		}},
		step{"a package that fails stops the hop at the canary", func(t *testing.T) {
			s.publish(t, plain("6", "[ -e /root/repaired ] || { echo it is broken; exit 1; }"))
			before := s.boots(t)
			p.Set(t, "osPackages", "2027-03")
			p.Up(t).Fails("stays cordoned and was not rebooted", "it is broken")
			assert.Equal(t, before, s.boots(t))
			assert.Equal(t, "true", s.kubectl(t, "get", "nodes", "--output=jsonpath={..unschedulable}"))
			assert.Equal(t, "5 2 1.32.3-1.1", s.on(t, "cp-1", versions))

			s.everywhere(t, "touch /root/repaired")
			p.Up(t).Succeeds()
			assert.Empty(t, s.kubectl(t, "get", "nodes", "--output=jsonpath={..unschedulable}"))
		}},
		step{"hop reboot, around a command that reboots the node itself", func(t *testing.T) {
			around := fmt.Sprintf(`ssh -F %q "$HOP_NODE" 'sudo systemctl reboot'; sleep 3`, s.Kubeadm.SSHConfig)
			before := s.boots(t)
			assert.NotContains(t, p.Run(t, "hop", "reboot", "worker-1", "--yes", "--around", around).Succeeds("Reboot worker-1 is done").Output, "is back, after")
			after := s.boots(t)
			assert.NotEqual(t, before[1], after[1])
			assert.Equal(t, []string{before[0], before[2]}, []string{after[0], after[2]})
		}},
	)
}
