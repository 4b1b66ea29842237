package fake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/packagehop"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

const aptTime = 6 * time.Second

// host is what a package hop sees of a node.
type host struct {
	packages Packages
	labels   []cluster.Label
	// downloads and pins are by label.
	downloads map[string]*download
	pins      map[string]string
	// upgrading is true while apt runs, and halfInstalled from its start until it succeeds.
	upgrading, halfInstalled bool
	// wantsReboot is /run/reboot-required.
	wantsReboot bool
	// facts replace fields of the script packages-host.
	facts kubeadm.Fields
}

// LabelOf is the label of OS packages that a stack's version stands for.
func LabelOf(v version.Version) string { return fmt.Sprintf("%d-%02d", v.Major, v.Minor) }

// VersionOf undoes LabelOf.
func VersionOf(label string) (v version.Version) {
	_, _ = fmt.Sscanf(label, "%d-%d", &v.Major, &v.Minor) // Any other label is the zero version.
	return v
}

// SetFacts replaces fields in a host's answer to the script packages-host.
func (c *Cluster) SetFacts(name string, facts kubeadm.Fields) {
	defer c.lock()()
	c.node(name).facts = facts
}

// hosts is the driver of a kubeadm cluster. It knows the scripts of a package hop by their names.
type hosts struct{ machines }

var (
	_ packagehop.Hosts = hosts{}
	_ driver.Detached  = hosts{}
)

func (hosts) Name() string { return kubeadm.Name }

func (h hosts) Busy(context.Context) error {
	defer h.cluster.lock()()
	if i := slices.IndexFunc(h.cluster.nodes, func(n *node) bool { return n.up && n.upgrading }); i >= 0 && !h.Killed() {
		return errors.New(h.cluster.nodes[i].name + " is still at work")
	}
	return nil
}

func (h hosts) Ask(ctx context.Context, of cluster.Node, script ssh.Script) (kubeadm.Fields, error) {
	return ask(ctx, h.Run, of.Address, func(n *node) kubeadm.Fields {
		switch script.Name {
		case "packages-host":
			return n.describe(script.Args[0])
		case "packages-lock":
			if n.fault == LockHeld || n.upgrading {
				return kubeadm.Fields{"holders": "apt-get (process 7)"}
			}
		case "packages-simulate":
			d := n.downloads[script.Args[0]]
			if d == nil {
				d = h.cluster.refreshLists(n, script.Args[1])
			}
			return kubeadm.Fields{"simulation": d.simulation(n.packages)}
		case "packages-kept":
		default:
			panic("no script only reads that is named " + script.Name)
		}
		return nil
	})
}

func (h hosts) AskSlowly(ctx context.Context, of cluster.Node, script ssh.Script) (kubeadm.Fields, error) {
	return h.Ask(ctx, of, script)
}

func (h *host) describe(label string) kubeadm.Fields {
	yes := map[bool]string{true: "yes"}
	fields := kubeadm.Fields{
		"system": "debian", "release": "trixie", "architecture": "amd64", "pins": h.pins[label], "interrupted": yes[h.halfInstalled],
		"reboot-required": yes[h.wantsReboot], "begun": yes[h.downloads[label] != nil && h.downloads[label].began],
	}
	for _, name := range PackageNames {
		fields["installed"] += fmt.Sprintln(name+":amd64", h.packages[name])
	}
	maps.Copy(fields, h.facts)
	return fields
}

func (h hosts) Change(ctx context.Context, of cluster.Node, script ssh.Script, _ io.Reader) (fields kubeadm.Fields, err error) {
	label := script.Args[0]
	err = h.on(ctx, of.Address, func(e *Event, n *node) func() error {
		switch e.To = VersionOf(label); script.Name {
		case "packages-fetch":
			e.Kind, e.Fails = Download, n.fault == PullFails
			return func() error {
				if e.Fails {
					return errors.New("a source is dead")
				} else if n.downloads[label] == nil {
					n.downloads = map[string]*download{label: h.cluster.refreshLists(n, script.Args[1])}
				}
				n.pins[label], fields = script.Args[2], kubeadm.Fields{"simulation": n.downloads[label].simulation(n.packages)}
				return nil
			}
		case "packages-label":
			e.Kind = Label
			return func() error {
				others := slices.DeleteFunc(slices.Clone(n.labels), func(l cluster.Label) bool { return l.Name == label })
				n.labels = slices.Concat(others, []cluster.Label{{Name: label, Boot: script.Args[1]}})
				return nil
			}
		case "packages-forget":
			e.Kind = Forget
			return func() error {
				delete(n.downloads, label)
				return nil
			}
		}
		panic("no script makes a change that is named " + script.Name)
	})
	return fields, err
}

// RunJob is packages-upgrade, which goes on when the run ends.
func (h hosts) RunJob(ctx context.Context, of cluster.Node, _ string, script ssh.Script, _ time.Duration, _ func(string)) error {
	c, fails := h.cluster, false
	err := h.on(ctx, of.Address, func(e *Event, n *node) func() error {
		fails = n.fault == InstallRefused
		e.Kind, e.To, e.Fails = Change, VersionOf(script.Args[0]), fails
		d := n.downloads[script.Args[0]]
		if e.Installs = (Packages{}); d != nil {
			e.Installs = d.upgrades(n.packages)
		}
		return func() error {
			if d == nil || n.upgrading {
				c.Referee.Object(referee.SecondInstall, "apt was started on %s without its downloads, or beside another", n.name)
				return errors.New("apt cannot start")
			}
			d.began, n.upgrading, n.halfInstalled = true, true, true
			c.after(aptTime, func() { n.endUpgrade(d, fails) })
			return nil
		}
	})
	if err == nil {
		err = sleep(ctx, aptTime)
	}
	if err == nil && fails {
		return kubeadm.JobFailed{Log: "dpkg: error processing package curl"}
	}
	return err
}

// endUpgrade leaves curl as it was if that fails.
func (h *host) endUpgrade(d *download, fails bool) {
	upgrades := d.upgrades(h.packages)
	if fails {
		delete(upgrades, "curl")
	}
	maps.Copy(h.packages, upgrades)
	h.upgrading, h.halfInstalled, h.wantsReboot = false, fails, h.wantsReboot || upgrades["libc6"] > 0
}
