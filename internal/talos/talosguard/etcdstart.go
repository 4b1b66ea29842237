package talosguard

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// EtcdStarts blocks a config with which etcd would not start on the Talos of its NodeConfig.
func EtcdStarts(configs []NodeConfig, cat *catalog.Catalog) []guard.Finding {
	return acrossNodes(configs, func(config NodeConfig) (findings []guard.Finding) {
		if !config.Wanted.ControlPlane() {
			return nil
		}
		talos := cat.Components[cluster.Talos]
		etcd := cat.EtcdOn(config.Talos, config.Wanted.EtcdImage())
		if image := config.Wanted.EtcdImage(); image != "" {
			if takes := talos.Releases[config.Talos.Line()].EtcdMinors; !takes.IsZero() && !etcd.IsZero() && !takes.Contains(etcd.Line()) {
				findings = append(findings, guard.Finding{
					Guard: guard.ConfigHazard, Level: config.weigh(image == config.Live.EtcdImage()), Subject: "cluster.etcd.image",
					Seen: fmt.Sprintf("It pins etcd %s on {nodes}. Talos %s starts etcd with flags that only %s take.", etcd, config.Talos.Line(), takes),
					Next: "Move the pin first, one minor at a time, or take it out so that etcd follows Talos.",
				})
			}
		}
		for _, flag := range config.Wanted.ExtraArgs(cluster.EtcdProcess) {
			since, removed := cat.Etcd.Removed(flag, etcd.Line())
			if !removed || cat.DeniedFlags.Denies(config.Talos, cluster.EtcdProcess, flag) {
				continue
			}
			findings = append(findings, guard.Finding{
				Guard: guard.RemovedFlag, Level: config.weigh(config.has(cluster.EtcdProcess, flag)), Subject: "etcd --" + flag,
				Seen: fmt.Sprintf("It is set on {nodes}. etcd %s no longer has it, so etcd would not start on Talos %s.", since, config.Talos.Tag()),
				Next: "Take it out of cluster.etcd.extraArgs, and apply that first. From etcd 3.6 on, most experimental flags also go by their name without the prefix.",
			})
		}
		return findings
	})
}

// PinnedEtcd judges a change to cluster.etcd.image as one that Talos brings is judged.
func PinnedEtcd(configs []NodeConfig, c *cluster.Cluster, cat *catalog.Catalog) (findings []guard.Finding) {
	for _, config := range configs {
		if !config.Wanted.ControlPlane() || config.Wanted.EtcdImage() == config.Live.EtcdImage() {
			continue
		}
		for _, finding := range compat.EtcdMove(cat, c.Etcd, config.Talos, cat.EtcdOn(config.Talos, config.Wanted.EtcdImage())) {
			if !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}
