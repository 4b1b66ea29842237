package spec

import (
	"fmt"
	"regexp"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/kubeadm/packagehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// OsPackages is the upgrade of the hosts' packages that a kubeadm cluster has had.
type OsPackages struct {
	Shared
	Label  string         `pulumi:"label"`
	Reboot *PackageReboot `pulumi:"reboot,optional"`
}

var (
	_ Inputs    = OsPackages{}
	_ validator = OsPackages{}
)

// Annotate describes the resource.
func (o *OsPackages) Annotate(a infer.Annotator) {
	a.Describe(o, "The packages of the Debian or Ubuntu hosts of a kubeadm cluster. A hop drains, upgrades and reboots them one at a time. Import it with the ID `os-packages`.")
	a.Describe(&o.Label, "Any name for one upgrade, such as `2027-01`. A new one upgrades every host, and a host that has finished one never repeats it.")
	a.Describe(&o.Reboot, "Which hosts reboot after their upgrade. Default: `always`.")
}

// PackageReboot says which hosts reboot after their upgrade.
type PackageReboot string

const (
	rebootAlways   PackageReboot = "always"
	rebootIfNeeded PackageReboot = "ifNeeded"
)

// Values lists the choices.
func (PackageReboot) Values() []infer.EnumValue[PackageReboot] {
	return []infer.EnumValue[PackageReboot]{
		Choice(rebootAlways, "Each host that had anything to install."),
		Choice(rebootIfNeeded, "A host that asks for it, or that got a kernel, libc, systemd, sshd, network, firewall, runtime or etcd package."),
	}
}

// ID names what the resource adopts.
func (OsPackages) ID() string { return string(cluster.OSPackages) }

// A label becomes the name of a file on each host, and a waiver takes one with a dot for a version.
var packageLabel = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

func (o OsPackages) validate(string) error {
	if !packageLabel.MatchString(o.Label) || o.Label == "none" {
		return fmt.Errorf("label: %q cannot be one; write up to 63 letters, digits, - and _, as in 2027-01", o.Label)
	}
	return nil
}

func (o OsPackages) hop(Change) plan.Hop {
	return packagehop.Hop{Label: o.Label, OnlyIfNeeded: valueOr(o.Reboot, rebootAlways) == rebootIfNeeded}
}
