package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Kubeadm is what hop knows of kubeadm's releases, and of what their Kubernetes asks of a host.
type Kubeadm struct {
	// Oldest is the oldest minor that hop upgrades to.
	Oldest   version.Line                  `yaml:"oldest"`
	Minors   map[version.Line]KubeadmMinor `yaml:"minors"`
	KnownBad map[version.Version]KnownBad  `yaml:"knownBad"`
	Packages Packages                      `yaml:"packages"`
	// StrippedFlags are those that kubeadm takes out of the kubelet's kubeadm-flags.env before the kubelet loses them.
	StrippedFlags []string `yaml:"strippedFlags"`
	// CertificateDays is how long before its end a certificate that the hop does not renew is warned of, and blocks.
	CertificateDays struct {
		Warn  int `yaml:"warn"`
		Block int `yaml:"block"`
	} `yaml:"certificateDays"`
}

// KubeadmMinor is what changes with a minor. Each field holds from then on.
type KubeadmMinor struct {
	// Etcd is the minor of the stacked etcd that it installs.
	Etcd version.Line `yaml:"etcd"`
	// Containerd is the oldest that its kubelet runs on.
	Containerd version.Version `yaml:"containerd"`
	// FailsOnCgroupV1 says that its kubelet does not start there, unless its config has failCgroupV1: false.
	FailsOnCgroupV1 bool `yaml:"failsOnCgroupV1"`
	// DroppedConfigs are the versions of kubeadm's config that it refuses.
	DroppedConfigs []string `yaml:"droppedConfigs"`
	Source         string   `yaml:"source"`
}

// At is all that holds for a minor.
func (k Kubeadm) At(line version.Line) (all KubeadmMinor) {
	for _, since := range slices.SortedFunc(maps.Keys(k.Minors), version.Line.Compare) {
		if minor := k.Minors[since]; !line.Less(since) {
			all = KubeadmMinor{
				Etcd: cmp.Or(minor.Etcd, all.Etcd), Containerd: cmp.Or(minor.Containerd, all.Containerd), FailsOnCgroupV1: minor.FailsOnCgroupV1 || all.FailsOnCgroupV1,
				DroppedConfigs: slices.Concat(all.DroppedConfigs, minor.DroppedConfigs),
			}
		}
	}
	return all
}
