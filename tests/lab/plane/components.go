package plane

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

const (
	startTimeout = 5 * time.Minute
	pollInterval = 50 * time.Millisecond
)

var controllers = []string{
	"clusterrole-aggregation", "daemonset", "deployment", "disruption", "endpoints", "endpointslice",
	"garbage-collector", "job", "namespace", "node-lifecycle", "persistentvolume-binder",
	"persistentvolume-protection", "persistentvolumeclaim-protection", "replicaset", "serviceaccount",
	"statefulset", "taint-eviction", "ttl-after-finished",
}

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 2000}
leaderElection: {leaderElect: false}
podMaxBackoffSeconds: 1
`

func (p *Plane) startComponents(ctx context.Context) error {
	dirs, err := tools.Get(ctx, "control-plane")
	if err != nil {
		return err
	}
	port, err := p.reservePort()
	if err != nil {
		return err
	}
	p.apiAddr = netip.AddrPortFrom(localhost, port)
	if err := errors.Join(p.writeFiles(), p.connect(), p.startMembers()); err != nil {
		return err
	}
	etcdURL, err := p.startRelay()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The API server's compactor panics on a restored snapshot that lacks this key (kubernetes/kubernetes#139252).
	// A real one restarts with its node, and this one cannot.
	if _, err := p.members[0].Client().Put(ctx, "compact_rev_key", "0"); err != nil {
		return err
	}
	if err := p.run(dirs, "kube-apiserver", p.apiServerArgs(etcdURL), fail); err != nil {
		return err
	}
	err = poll(ctx, "the API server", func() error {
		return p.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		p.run(dirs, "kube-controller-manager", p.controllerManagerArgs(), fail),
		p.run(dirs, "kube-scheduler", []string{"--config=" + p.Path("scheduler.yaml"), "--secure-port=0"}, fail),
	)
	if err != nil {
		return err
	}
	return poll(ctx, "the controller manager", func() error {
		_, err := p.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (p *Plane) writeFiles() error {
	server, errServer := p.ca.issueServer(localhost.String())
	front, errFront := p.aggregatorCA.issueClient(frontUser)
	kubeconfig, err := p.KubeconfigFor("https://"+p.apiAddr.String(), "lab", mastersGroup)
	err = errors.Join(err, errServer, errFront)
	for name, content := range map[string][]byte{
		"ca.crt":              p.config.PKI.CA.Cert,
		"aggregator-ca.crt":   p.config.PKI.AggregatorCA.Cert,
		"service-account.key": p.config.PKI.ServiceAccountKey,
		"apiserver.crt":       server.Cert,
		"apiserver.key":       server.Key,
		"front.crt":           front.Cert,
		"front.key":           front.Key,
		"direct.kubeconfig":   kubeconfig,
		"egress.yaml":         fmt.Appendf(nil, egressConfig, p.egress.socket),
		"scheduler.yaml":      fmt.Appendf(nil, schedulerConfig, p.Path("direct.kubeconfig")),
	} {
		err = errors.Join(err, os.WriteFile(p.Path(name), content, 0o600))
	}
	return err
}

func (p *Plane) apiServerArgs(etcdURL string) []string {
	return []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + localhost.String(),
		"--advertise-address=" + localhost.String(),
		"--secure-port=" + strconv.Itoa(int(p.apiAddr.Port())),
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + ServiceCIDR,
		"--egress-selector-config-file=" + p.Path("egress.yaml"),
		"--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged",

		"--tls-cert-file=" + p.Path("apiserver.crt"),
		"--tls-private-key-file=" + p.Path("apiserver.key"),
		"--client-ca-file=" + p.Path("ca.crt"),
		"--anonymous-auth=false",
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.Path("service-account.key"),
		"--service-account-signing-key-file=" + p.Path("service-account.key"),
		"--requestheader-client-ca-file=" + p.Path("aggregator-ca.crt"),
		"--requestheader-allowed-names=" + frontUser,
		"--requestheader-username-headers=" + userHeader,
		"--requestheader-group-headers=" + groupHeader,
		"--proxy-client-cert-file=" + p.Path("front.crt"),
		"--proxy-client-key-file=" + p.Path("front.key"),

		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
		"--etcd-count-metric-poll-period=0",
		"--etcd-db-metric-poll-interval=0",
		"--profiling=false",
	}
}

func (p *Plane) controllerManagerArgs() []string {
	return []string{
		"--kubeconfig=" + p.Path("direct.kubeconfig"),
		"--controllers=" + strings.Join(controllers, "-controller,") + "-controller",
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
		"--flex-volume-plugin-dir=" + p.Path("volume-plugins"),
		"--pvclaimbinder-sync-period=2s",
		"--node-monitor-period=1s",
		// Simulated kubelets report their own end, so silence only means a busy machine.
		"--node-monitor-grace-period=1h",
	}
}

// run starts a component, and calls exited if it ends.
func (p *Plane) run(dirs, name string, args []string, exited func(error)) error {
	program, err := tools.LookPath(dirs, name)
	if err != nil {
		return err
	}
	log, err := os.Create(p.Path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = []string{"GOGC=800", "GOMEMLIMIT=1500MiB", "GOMAXPROCS=" + os.Getenv("GOMAXPROCS")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C at a terminal is for the command under test.
	child, err := tools.StartChild(cmd)
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	p.onClose(child.Kill)
	go func() {
		err := child.Wait()
		p.log.Info("component ended", "name", name, "error", err)
		err = fmt.Errorf("%s ended (%s):\n%s", name, cmd.ProcessState, tail(log.Name()))
		if p.ctx.Err() == nil {
			p.ended.CompareAndSwap(nil, &err)
		}
		exited(err)
	}()
	return nil
}

// Broken says which component has ended, and how. Nothing restarts one, so it explains whatever has failed since.
func (p *Plane) Broken() error { return ptr.Deref(p.ended.Load(), nil) }

var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |F\d{4} )`)

func tail(path string) string {
	const size = 4000
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	// After a crash, the cause comes first and the stacks last.
	if at := crash.FindIndex(content); at != nil {
		content = content[:min(at[0]+size*3/4, len(content))]
	}
	return string(content[max(0, len(content)-size):])
}

func poll(ctx context.Context, what string, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last answer: %w", what, context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}
