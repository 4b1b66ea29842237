package stories_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

func TestSingleNode(t *testing.T) {
	s := tell(t, "single-node")
	config := s.configure(t, nil)
	node := s.Node("cp-1")
	var executed sync.Map
	s.Fleet.OnExec(func(exec kubelet.Exec) *kubelet.Answer {
		executed.Store(exec.Command[0], true)
		return nil
	})
	// step is a hop with all that the runbook asks for around it.
	step := func(t *testing.T, key, version string, previewed ...string) {
		executed.Clear()
		s.hop(t, key, version, previewed...)
		for _, program := range []string{"nslookup", "oidc-login", "hubble", "iptables-save"} {
			_, ran := executed.Load(program)
			assert.True(t, ran, program)
		}
		for file, text := range map[string]string{
			"etcd.snapshot": "/registry/", "machine-configs/cp-1.yaml": "extraMounts", "stack.json": "hop:index:TalosVersion",
			"cilium/ciliumnetworkpolicies.yaml": "name: login", "cilium/ciliumloadbalancerippools.yaml": "name: public",
			"cilium/cilium-config.yaml": "routing-mode",
		} {
			assert.True(t, strings.Contains(s.saved(t, file), text), "%s has %s", file, text)
		}
		for _, setting := range []string{"extraMounts", "extraVolumes", "src_valid_mark"} {
			assert.Contains(t, string(node.State().Config), setting)
		}
	}

	s.chapter(t, "adopting only warns of the schematic", func(t *testing.T) {
		s.Up(t).Succeeds("fuse3")
		assert.Empty(t, s.Journal.Entries())
	})

	s.chapter(t, "the route keeps Kubernetes until Cilium is at 1.20", func(t *testing.T) {
		route := s.Run(t, "hop", "route", "--talos", "1.14.9", "--cilium", "1.20.3", "--kubernetes", "1.37.4").Succeeds().Stdout
		assert.Regexp(t, `(?s)-> 1\.18\.18.*-> 1\.19\.12.*-> 1\.20\.3.*-> v1\.37\.4`, route)
		assert.NotRegexp(t, `-> (1\.20\.2|v1\.14\.[01])\b`, route)
	})

	s.chapter(t, "nothing reinstalls the server or regenerates its config", func(t *testing.T) {
		s.Set(t, "talosInstallVersion", "v1.13.14")
		s.stopped(t, "[reinstall]")
		s.Set(t, "talosInstallVersion", config["talosInstallVersion"])

		regenerated, err := nodeconfig.Patch(node.State().Config, `
machine: {sysctls: {$patch: delete}, kubelet: {extraMounts: {$patch: delete}}}
cluster: {apiServer: {extraVolumes: {$patch: delete}}}`)
		require.NoError(t, err)
		s.Set(t, "machineConfigs", map[string]string{"cp-1": string(regenerated)})
		s.stopped(t, "[config-dropped]", "machine.kubelet.extraMounts", "cluster.apiServer.extraVolumes", "machine.sysctls")
		s.Set(t, "machineConfigs", nil)

		s.SetYAML(t, `machineConfigPatches: ["machine: {sysctls: {net.ipv4.conf.all.src_valid_mark: '1'}}"]`)
		s.stopped(t, "[config-hazard]", "src_valid_mark")
		s.Set(t, "machineConfigPatches", nil)
	})

	s.chapter(t, "Talos 1.13.14 adds the extension", func(t *testing.T) {
		step(t, "talosVersion", "v1.13.14", "fuse3", "[outage]")
		s.rolled(t, "v1.13.14")
		assert.Contains(t, node.State().Extensions, "siderolabs/fuse3")
	})

	s.chapter(t, "Cilium 1.18.18", func(t *testing.T) {
		s.Set(t, "ciliumVersion", "1.19.12")
		s.stopped(t, "[latest-patch-first]", "1.18.18")

		values := charts.TalosValues()
		for key, value := range s.Scenario.Cilium.Values {
			values[key] = value
		}
		values["bpf"], values["kubeProxyReplacement"] = map[string]any{"masquerade": true}, "true"
		s.Set(t, "ciliumVersion", "1.18.18")
		s.Set(t, "ciliumValues", values)
		s.stopped(t, "[cilium-talos]", "[datapath-change]", "masquerad")
		s.Set(t, "ciliumValues", nil)

		step(t, "ciliumVersion", "1.18.18", "hubble-relay")
	})

	s.chapter(t, "Cilium 1.19 reads a pattern differently", func(t *testing.T) {
		s.Set(t, "ciliumVersion", "1.19.12")
		s.stopped(t, "[cilium-policy] CiliumNetworkPolicy default/login", `"**."`, "CiliumLoadBalancerIPPool public")
		require.NoError(t, s.Plane.Apply(t.Context(), []byte(`
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: login, namespace: default}
spec: {endpointSelector: {}, egress: [{toFQDNs: [{matchPattern: "*.example.com"}]}]}`)))
		step(t, "ciliumVersion", "1.19.12", "cilium-config")
	})

	s.chapter(t, "Talos 1.14 moves etcd", func(t *testing.T) {
		s.Set(t, "talosVersion", "v1.14.1")
		s.stopped(t, "[known-bad]", "1.14.2")
		step(t, "talosVersion", "v1.14.9", "[etcd-one-way]", "2383", "TLS 1.3", "workload isolation")
		s.rolled(t, "v1.14.9")

		s.Set(t, "talosVersion", "v1.13.14")
		s.stopped(t, "downgraded from 3.7 to 3.6", "[unexpected-downgrade]")
		s.SetYAML(t, `
talosVersion: v1.14.9
machineConfigPatches: ["{apiVersion: v1alpha1, kind: SecurityProfileConfig, workloadIsolation: true}"]`)
		s.stopped(t, "[config-hazard]", "Longhorn")
		s.Set(t, "machineConfigPatches", nil)
	})

	s.chapter(t, "Cilium 1.20 needs BTF, and goes back one minor at most", func(t *testing.T) {
		const btf = "/sys/kernel/btf/vmlinux"
		node.RemoveFile(btf)
		s.Set(t, "ciliumVersion", "1.20.2")
		s.stopped(t, "[known-bad]", "1.20.3", "[cilium-talos]", btf)
		node.SetFile(btf, "BTF")
		step(t, "ciliumVersion", "1.20.3", "NodePort")

		s.Set(t, "ciliumVersion", "1.18.18")
		s.stopped(t, "[minor-skip]")
		s.Set(t, "ciliumVersion", "1.20.3")
	})

	s.chapter(t, "Kubernetes 1.37 leaves the tested range", func(t *testing.T) {
		s.SetYAML(t, "{kubeVersion: v1.37.4, waivers: null}")
		s.stopped(t, "[addon-window]", "Cilium", "Longhorn")
		s.Set(t, "waivers", config["waivers"])
		step(t, "kubeVersion", "v1.37.4")
		assert.Contains(t, s.lastReport(t), "No Cilium lists 1.37 yet")
		s.Preview(t, "--expect-no-changes").Succeeds()
	})
}
