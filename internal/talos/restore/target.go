package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// target is a node that answers, and what it goes back to.
type target struct {
	cluster.Node
	// saved is the node in the backup or, for a machine whose config is not there, the one that stands in for it.
	saved        cluster.Node
	live, wanted *machineconfig.Config
	changes      []machineconfig.Change
	answer       talos.DryRun
	// talos is the version that it is to run. installer is set for a control plane that can be taken to it.
	talos     version.Version
	installer string
	// installedIn is the boot in which an earlier run began an install.
	installedIn string
	// unbootedIn is set for a worker that has installed a Talos and not booted it, and is the boot in which it did.
	unbootedIn string
	// rebooted is true once this run has taken the node down.
	rebooted bool
	emptying
}

func (h Restore) newTarget(node cluster.Node) (t *target, err error) {
	t = &target{Node: node, saved: h.savedAs(node), talos: node.OS.Version}
	if t.live, err = machineconfig.Parse(node.Config); err != nil {
		return nil, err
	}
	if t.wanted, err = t.savedConfig(); err != nil {
		return nil, err
	}
	if was := t.saved.OS.Version; node.ControlPlane && !node.Talos.InContainer() && !was.IsZero() {
		t.talos, t.installer = was, installer.For(node.Machine, t.wanted.InstallImage(), installer.Request{}, was).String()
	} else if was != node.OS.Version {
		err = t.keepTalos()
	}
	err = errors.Join(err, t.wanted.StopBootstrapping())
	t.changes = machineconfig.Compare(t.live, t.wanted)
	return t, err
}

// savedAs is the node's own entry, or else the oldest of its role. A worker makes do with a control plane.
func (h Restore) savedAs(node cluster.Node) cluster.Node {
	var sameRole, others []cluster.Node
	for _, saved := range h.nodes {
		switch {
		case saved.Config == nil:
		case saved.ControlPlane != node.ControlPlane:
			others = append(others, saved)
		case saved.Name == node.Name:
			return saved
		default:
			sameRole = append(sameRole, saved)
		}
	}
	if len(sameRole) == 0 && !node.ControlPlane {
		sameRole = others
	}
	if len(sameRole) == 0 {
		return cluster.Node{}
	}
	return slices.MinFunc(sameRole, func(a, b cluster.Node) int {
		return cmp.Or(a.KubernetesVersion().Compare(b.KubernetesVersion()), a.OS.Version.Compare(b.OS.Version))
	})
}

// processes are those whose images the node's config may name.
func (t *target) processes() []cluster.Process {
	return slices.DeleteFunc(cluster.Processes(), func(process cluster.Process) bool {
		return !t.ControlPlane && process != cluster.Kubelet || process == cluster.Proxy && t.live.ProxyDisabled()
	})
}

// savedImage is what the backup's node ran, also where its config left that to Talos. It is empty if that is not known.
func (t *target) savedImage(saved *machineconfig.Config, process cluster.Process) string {
	if ran := t.saved.KubernetesVersion(); saved.Image(process) == "" && !ran.IsZero() {
		return imageref.Retag(cmp.Or(t.live.Image(process), process.DefaultRepository()), ran)
	}
	return saved.Image(process)
}

// savedConfig takes only the Kubernetes versions for a machine that has come since, perhaps under a dead one's name. The
// rest would give it another's disk and address.
func (t *target) savedConfig() (*machineconfig.Config, error) {
	own, err := machineconfig.Parse(t.Config)
	if err != nil || t.saved.Config == nil {
		return own, err
	}
	saved, err := machineconfig.Parse(t.saved.Config)
	if err != nil || t.saved.Name == t.Name && t.saved.Address == t.Address && len(machineconfig.Replaced(own, saved)) == 0 {
		return saved, err
	}
	var errs []error
	for _, process := range t.processes() {
		if image := t.savedImage(saved, process); image != "" {
			errs = append(errs, own.SetImage(process, image))
		}
	}
	if t.ControlPlane {
		for _, process := range cluster.ControlPlaneProcesses() {
			errs = append(errs, own.SetEmulation(process, saved.Emulates(process)))
		}
	}
	return own, errors.Join(errs...)
}

// keepTalos fits the saved config to a node that stays on another Talos, whose default images are not the backup's.
func (t *target) keepTalos() error {
	var errs []error
	for _, process := range t.processes() {
		if image := cmp.Or(t.savedImage(t.wanted, process), t.live.Image(process)); image != "" {
			errs = append(errs, t.wanted.SetImage(process, image))
		}
	}
	if image := t.live.InstallImage(); image != "" {
		errs = append(errs, t.wanted.SetInstallImage(image))
	}
	return errors.Join(errs...)
}

func (t *target) dryRun(ctx context.Context, api API) (err error) {
	if len(t.changes) == 0 {
		return nil
	}
	if t.answer, err = api.DryRunConfig(ctx, t.Address, t.wanted.Bytes()); err != nil {
		return fmt.Errorf("asking %s about its saved config: %s", t.Name, t.wanted.Redact(err.Error()))
	}
	return nil
}

func (t *target) needsReboot() bool {
	return t.unbootedIn != "" || t.answer.NeedsReboot || slices.ContainsFunc(t.changes, func(field machineconfig.Change) bool { return field.Takes == machineconfig.Boot })
}

func (t *target) reinstalls() bool { return t.OS.Version != t.talos }

func (t *target) comingEtcd(cat *catalog.Catalog) version.Version {
	return etcdOf(cat, t.wanted, t.talos)
}

// etcdOf is zero for an image without a version, and for a Talos that the catalog lacks.
func etcdOf(cat *catalog.Catalog, config *machineconfig.Config, talos version.Version) version.Version {
	if pinned := config.EtcdImage(); pinned != "" {
		return imageref.Version(pinned)
	}
	return cat.Components[cluster.Talos].Traits(talos).Etcd
}

// coming lists the components as they will behave after the restore.
func (t *target) coming() (instances []guard.Instance) {
	for _, process := range t.processes() {
		at := cmp.Or(imageref.Version(t.wanted.Image(process)), t.saved.KubernetesVersion())
		if as := t.wanted.Emulates(process); as != (version.Line{}) {
			at = version.Version{Major: as.Major, Minor: as.Minor}
		}
		if process != cluster.Proxy {
			instances = append(instances, guard.Instance{Node: t.Name, Process: process, Version: at})
		}
	}
	return instances
}
