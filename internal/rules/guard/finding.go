// Package guard judges a hop. Each guard is a pure function from observed values to findings.
package guard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Name identifies a guard in findings and waivers. Names are public and never change.
type Name string

// The guards.
const (
	Reinstall           Name = "reinstall"
	WrongCluster        Name = "wrong-cluster"
	Credentials         Name = "credentials"
	MinorSkip           Name = "minor-skip"
	Downgrade           Name = "downgrade"
	TalosWindow         Name = "talos-window"
	EtcdQuorum          Name = "etcd-quorum"
	Locked              Name = "locked"
	InstallerMismatch   Name = "installer-mismatch"
	ConfigRejected      Name = "config-rejected"
	ImmutableField      Name = "immutable-field"
	ForeignOwner        Name = "foreign-owner"
	VersionSkew         Name = "version-skew"
	UnexpectedDowngrade Name = "unexpected-downgrade"
	UnknownVersion      Name = "unknown-version"
	KnownBad            Name = "known-bad"
	LatestPatchFirst    Name = "latest-patch-first"
	AddonWindow         Name = "addon-window"
	EtcdOneWay          Name = "etcd-one-way"
	ReleaseNote         Name = "release-note"
	NodeUnhealthy       Name = "node-unhealthy"
	StorageUnhealthy    Name = "storage-unhealthy"
	WorkloadUnhealthy   Name = "workload-unhealthy"
	CheckFailed         Name = "check-failed"
	Headroom            Name = "headroom"
	ExtensionLoss       Name = "extension-loss"
	DrainBlocked        Name = "drain-blocked"
	Outage              Name = "outage"
	ConfigDropped       Name = "config-dropped"
	ConfigHazard        Name = "config-hazard"
	RemovedAPI          Name = "removed-api"
	RemovedFlag         Name = "removed-flag"
	ValuesDropped       Name = "values-dropped"
	ValuesRemoved       Name = "values-removed"
	ValuesUnseen        Name = "values-unseen"
	DatapathChange      Name = "datapath-change"
	CiliumTalos         Name = "cilium-talos"
	CiliumPolicy        Name = "cilium-policy"
	Trial               Name = "trial"
	OutsideWindow       Name = "outside-window"
	Retry               Name = "retry"
	DataLoss            Name = "data-loss"
	Follows             Name = "follows"
	HandEdit            Name = "hand-edit"
	HostRequirement     Name = "host-requirement"
	CertificateExpiry   Name = "certificate-expiry"
	NextBoot            Name = "next-boot"
	PackageChange       Name = "package-change"
	Rehearsal           Name = "rehearsal"
)

// Names lists every guard.
func Names() []Name {
	return []Name{
		Reinstall, WrongCluster, Credentials, MinorSkip, Downgrade, TalosWindow, EtcdQuorum, Locked, InstallerMismatch,
		ConfigRejected, ImmutableField, ForeignOwner, VersionSkew, UnexpectedDowngrade, UnknownVersion, KnownBad,
		LatestPatchFirst, AddonWindow, EtcdOneWay, ReleaseNote, NodeUnhealthy, StorageUnhealthy, WorkloadUnhealthy,
		CheckFailed, Headroom, ExtensionLoss, DrainBlocked, Outage, ConfigDropped, ConfigHazard, RemovedAPI, RemovedFlag,
		ValuesDropped, ValuesRemoved, DatapathChange, CiliumTalos, CiliumPolicy, Trial, ValuesUnseen, OutsideWindow, Retry,
		DataLoss, Follows, HandEdit, HostRequirement, CertificateExpiry, NextBoot, PackageChange, Rehearsal,
	}
}

// Level is how much a finding weighs.
type Level string

// The levels. A warning is shown, a block needs a waiver, and a refusal can never be waived.
const (
	Warn   Level = "warn"
	Block  Level = "block"
	Refuse Level = "refuse"
)

// Finding is one thing that a guard has to say about a hop.
type Finding struct {
	Guard Name
	Level Level
	// Subject is the node, object, add-on or key concerned, as a waiver would name it. It is empty for the hop as a whole.
	Subject string
	// Seen says what was seen and what is required, as full sentences.
	Seen string
	// Next says what the operator can do. It may run over several lines.
	Next string
	// NeedsCheck marks a block whose waiver must name a check, because no built-in gate would notice the damage.
	NeedsCheck bool
	// Cause is the other component that objects to a Kubernetes hop, and Gap counts the minors by which Kubernetes will
	// lie outside its range.
	Cause cluster.Component
	Gap   int
	// Problems names the causes of a health finding, as a waiver would: separated by commas.
	Problems string
	// SinceHopBegan marks a problem that came up after the hop began. The gates wait for it, unless it is waived.
	SinceHopBegan bool
}

// String is the finding without its level: the guard in square brackets, the facts, and the next step on its own line.
func (f Finding) String() string {
	text := fmt.Sprintf("[%s] ", f.Guard)
	if f.Subject != "" {
		text += f.Subject + ": "
	}
	return strings.TrimSpace(text + f.Seen + "\n" + f.Next)
}

// Error lets a finding that comes up in the middle of a hop stop it.
func (f Finding) Error() string { return f.String() }
