package realtalos

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

// offline leaves out all that needs the Internet. A node's disk is small, and may fill up before anything is evicted.
const offline = `
machine:
  time: {disabled: true}
  kubelet:
    extraConfig:
      evictionHard: {nodefs.available: 1%, imagefs.available: 1%}
      imageGCHighThresholdPercent: 100
cluster:
  discovery: {enabled: false}
  coreDNS: {disabled: true}
---
apiVersion: v1alpha1
kind: RegistryMirrorConfig
name: "*"
endpoints: [{url: "http://` + rig.Mirror + `"}]
skipFallback: true
`

const pinnedEtcd = "cluster: {etcd: {image: registry.k8s.io/etcd:" + image.Etcd + "}}"

// container follows `talosctl cluster create docker`, which leaves the name server to the host DNS.
const container = "machine: {features: {hostDNS: {forwardKubeDNSToHost: true}}}"

// vm has the node's address as well as its first kernel arguments, so that it stays in reach if it loses them.
const vm = `
machine:
  install: {disk: /dev/vda, grubUseUKICmdline: false}
  network:
    nameservers: [` + rig.Gateway + `]
    interfaces:
      - {interface: eth0, addresses: [%s/%d], routes: [{network: 0.0.0.0/0, gateway: ` + rig.Gateway + `}]}
---
apiVersion: v1alpha1
kind: HostnameConfig
auto: "off"
hostname: %s
`

func (c *Cluster) generateConfig(m scenario.Machine) ([]byte, error) {
	raw, err := nodeconfig.Generate(nodeconfig.Input{
		Secrets:                 c.secrets.Bundle(),
		Contract:                13,
		ControlPlane:            m.ControlPlane,
		ClusterName:             talos.ClusterName,
		Endpoint:                c.KubernetesURL(),
		APIPort:                 rig.APIPort,
		Kubernetes:              m.Kubernetes,
		InstallImage:            "factory.talos.dev/" + installerPath(m.Talos),
		PodCIDR:                 rig.PodCIDR,
		ServiceCIDR:             rig.ServiceCIDR,
		ScheduleOnControlPlanes: c.scenario.Workers == 0,
	})
	if err != nil {
		return nil, err
	}
	patches := []string{offline, container}
	if m.VM {
		patches[1] = fmt.Sprintf(vm, m.Address, rig.PrefixBits, m.Name)
	}
	if m.ControlPlane {
		patches = append(patches, pinnedEtcd)
	}
	return nodeconfig.Patch(raw, slices.Concat(patches, m.ConfigPatches)...)
}
