package taloshop

import (
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func (r *rollout) evaluate(ctx context.Context, s *session.Observation) []guard.Finding {
	due := nodes(r.due)
	findings := slices.Concat(guard.DiskRoom(due), talosguard.StagedConfig(due), talosguard.UnseenStaging(due), talosguard.Unrendered(due))
	var configs []talosguard.NodeConfig
	var staged, oneCall []cluster.Node
	for _, t := range r.due {
		findings = slices.Concat(findings, talosguard.Installer(t.Node, t.image), r.newerInstall(s, t))
		if t.stages(s) {
			staged = append(staged, t.Node)
		}
		if !nodeops.InstallsApart(t.Node) {
			oneCall = append(oneCall, t.Node)
		}
		config, err := machineconfig.Parse(t.Config)
		if err != nil {
			continue
		}
		configs = append(configs, talosguard.NodeConfig{
			Node: t.Name, Talos: r.to, Live: config, Wanted: config, Reboots: true, Host: nodeops.HostOf(ctx, talos.UpgraderOf(s.Machines), t.Node, config),
		})
		if r.to.Line().Less(t.OS.Version.Line()) {
			var unreadable []string
			for _, novelty := range config.NewerThan(r.to.Line()) {
				unreadable = append(unreadable, novelty.What)
			}
			findings = append(findings, talosguard.OlderTalos(t.Name, r.to, unreadable)...)
		}
	}
	if s.Policy.Rollout.Reboot == policy.RebootForce {
		findings = append(findings, talosguard.NoForcedReboot(oneCall)...)
	}
	return slices.Concat(findings, talosguard.StagedUpgrade(staged), r.guessedEtcd(s.Catalog),
		talosguard.ConfigFlaws(configs), talosguard.DeniedFlags(configs, s.Catalog.DeniedFlags), talosguard.EtcdStarts(configs, s.Catalog))
}

// newerInstall counts what a node is about to boot as if it ran. An undo of the last hop is judged as a rollback.
func (r *rollout) newerInstall(s *session.Observation, t target) []guard.Finding {
	step, pending := t.installedNotBooted(s)
	next := imageref.Version(step.Image)
	if !pending || step.Action == cluster.Rollback || !r.to.Less(next) || r.to.Less(t.OS.Version) || s.Last.UndoneBy(r.to.Tag()) {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.UnexpectedDowngrade, Level: guard.Block,
		Seen: fmt.Sprintf("An unfinished hop has installed Talos %s on %s. The target, %s, is older, and is not where that hop came from.", next.Tag(), t.Name, r.to.Tag()),
		Next: fmt.Sprintf("If the config is stale, set %s.", next.Tag()),
	}}
}

// guessedEtcd warns where pulling ahead does not prove that a control plane can get its etcd.
func (r *rollout) guessedEtcd(cat *catalog.Catalog) []guard.Finding {
	if !slices.ContainsFunc(r.due, func(t target) bool { _, guess := comingEtcd(cat, t.Node, r.to); return guess }) {
		return nil
	}
	image, _ := cat.EtcdImageOn(r.to)
	return []guard.Finding{{
		Guard: guard.UnknownVersion, Level: guard.Warn, Subject: "etcd",
		Seen: fmt.Sprintf("The catalog does not know the etcd of Talos %s. %s is a guess from an earlier release.", r.to.Tag(), image),
		Next: "If the nodes pull from a mirror, check that it has the etcd image that the release's notes list.",
	}}
}

// etcdMove minds that the only way to learn what an unfinished install left is to boot it, and that may move the data.
func (r *rollout) etcdMove(s *session.Observation) (move nodeops.EtcdMove) {
	for _, t := range r.due {
		if !t.ControlPlane || t.EtcdPinned {
			continue
		}
		move.Add(s.Cluster.Etcd, s.Catalog.EtcdOn(r.to, ""))
		if step, midStep := s.OpenStep(t.Node); midStep {
			move.MayRun(s.Catalog.EtcdOn(imageref.Version(step.Image), ""))
		}
	}
	return move
}

// movesEtcd reports whether a node on the newer Talos leaves no member on the older one's etcd minor.
// etcd then rewrites its data, and the older Talos cannot read it.
func movesEtcd(s *session.Observation, etcd cluster.Etcd, node cluster.Node, older, newer version.Version) bool {
	if !node.ControlPlane || node.EtcdPinned {
		return false
	}
	releases := s.Catalog.Components[cluster.Talos]
	before, after := releases.Traits(older).Etcd, releases.Traits(newer).Etcd
	if older.Line() == newer.Line() || (!after.IsZero() && !before.Line().Less(after.Line())) {
		return false
	}
	return !slices.ContainsFunc(etcd.Members, func(m cluster.Member) bool {
		return m.Node != node.Name && !m.Version.IsZero() && m.Version.Line() == before.Line()
	})
}

// etcdServed reports whether a node's etcd may have opened its data in this boot. Talos does not get past booting
// until it has.
func etcdServed(s *session.Observation, etcd cluster.Etcd, node cluster.Node, older version.Version) bool {
	before := s.Catalog.Components[cluster.Talos].Traits(older).Etcd.Line()
	return node.Running() || slices.ContainsFunc(etcd.Members, func(m cluster.Member) bool {
		return m.Node == node.Name && !m.Version.IsZero() || before.Less(m.StorageVersion)
	})
}
