package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Component is Talos, Kubernetes, Cilium or an add-on.
type Component struct {
	Title string `yaml:"title"`
	// Source is where upstream publishes the ranges. A release may name a better one.
	Source string `yaml:"source"`
	// ReleaseNotes is the address of a release's notes, with {version} and {minor} in it.
	ReleaseNotes string `yaml:"releaseNotes"`
	// SupportedMinors is how many of the newest minors upstream supports, where it goes by that and not by dates.
	SupportedMinors int `yaml:"supportedMinors"`
	// Critical marks the CNI and storage, on which everything else depends.
	Critical bool `yaml:"critical"`
	// Gated is true when a built-in health gate exercises it.
	Gated           bool `yaml:"gated"`
	OneMinorAtATime bool `yaml:"oneMinorAtATime"`
	// NewestPatchFirst is true where upstream supports a minor upgrade only from the newest patch.
	NewestPatchFirst bool `yaml:"newestPatchFirst"`
	// NoWayBack says how far down is too far, if anything is.
	NoWayBack Step `yaml:"noWayBack"`
	// Chart is the name of its Helm chart.
	Chart string `yaml:"chart"`
	// ChartNumberedApart is true when the chart's version is not the add-on's, which is then the chart's appVersion.
	ChartNumberedApart bool                     `yaml:"chartNumberedApart"`
	Detect             Detection                `yaml:"detect"`
	Releases           map[version.Line]Release `yaml:"releases"`
	Operands           Operands                 `yaml:"operands"`
	// Upgraders are other programs that move it, by their names.
	Upgraders map[string]Upgrader `yaml:"upgraders"`
}

// Operands are the Deployments that an operator replaces once it has itself been upgraded.
type Operands struct {
	Selector string `yaml:"selector"`
	// VersionLabel holds the version of the operator that last wrote one.
	VersionLabel string `yaml:"versionLabel"`
}

// Upgrader is a program that takes its orders from objects in the cluster.
type Upgrader struct {
	Resource Resource `yaml:"resource"`
	// Wants is the version that an object would bring back, or empty. Without it, any object earns a warning.
	Wants  expr.Expression[string] `yaml:"wants"`
	Next   string                  `yaml:"next"`
	Source string                  `yaml:"source"`
}

// Step is the size of a change of version.
type Step string

// The sizes of a change.
const (
	Minor Step = "minor"
	Patch Step = "patch"
)

// Detection finds a component among the Deployments, StatefulSets and DaemonSets of any namespace.
type Detection struct {
	// Image is how the repository of one of its containers ends, so that mirrors match.
	Image string `yaml:"image"`
	// Workload is how its name ends, where other workloads may run the same image at another version.
	Workload string `yaml:"workload"`
	// VersionLabel is the workload's label that holds the version, where the image's tag does not.
	VersionLabel string `yaml:"versionLabel"`
}

// Release is one minor of a component.
type Release struct {
	// Newest is the newest patch known, if any is.
	Newest version.Version `yaml:"newest"`
	Traits `yaml:",inline"`
	// EndOfLife is the day on which upstream's support ends.
	EndOfLife Day `yaml:"endOfLife"`
	// UpgradeFrom is the oldest version from which upstream supports a hop into this minor.
	UpgradeFrom version.Version `yaml:"upgradeFrom"`
	// Since holds the traits that change within the minor, by the first patch that has them.
	Since map[version.Version]Traits `yaml:"since"`
	// Hosts are the Talos minors on which this one's installer runs.
	Hosts Range `yaml:"hosts"`
	// EtcdMinors are those that start with the flags that this Talos gives them.
	EtcdMinors Range `yaml:"etcdMinors"`
	// EtcdGuessedFrom is the first patch whose etcd was not looked up. Without it, that is any patch after Newest.
	EtcdGuessedFrom version.Version              `yaml:"etcdGuessedFrom"`
	KnownBad        map[version.Version]KnownBad `yaml:"knownBad"`
	// Notes are shown on the hop into this minor.
	Notes  map[string]Note `yaml:"notes"`
	Source string          `yaml:"source"`
}

// Traits are the facts about a release that can differ from patch to patch.
type Traits struct {
	// Kubernetes is what Talos supports, or what an add-on was tested with.
	Kubernetes Range `yaml:"kubernetes"`
	// MinKubernetes is the minor below which the add-on does not run at all.
	MinKubernetes version.Line `yaml:"minKubernetes"`
	// Etcd is the version that Talos runs unless the machine config pins another.
	Etcd version.Version `yaml:"etcd"`
	// EtcdImage is the name of its etcd image, up to the version.
	EtcdImage string `yaml:"etcdImage"`
}

// KnownBad is why a version must be avoided.
type KnownBad struct {
	Reason    string          `yaml:"reason"`
	Fix       version.Version `yaml:"fix"`
	Source    string          `yaml:"source"`
	Condition `yaml:",inline"`
}

// Note is something to know before a hop.
type Note struct {
	Text string `yaml:"text"`
	Next string `yaml:"next"`
	// Block makes the operator acknowledge it with a waiver.
	Block     bool   `yaml:"block"`
	Source    string `yaml:"source"`
	Condition `yaml:",inline"`
}

// Title is a component's name in a sentence.
func (c *Catalog) Title(name cluster.Component) string {
	return cmp.Or(c.Components[name].Title, name.Title())
}

// Names lists the components, in the order of the alphabet.
func (c *Catalog) Names() []cluster.Component { return slices.Sorted(maps.Keys(c.Components)) }

// WithCharts lists the components that a chart installs.
func (c *Catalog) WithCharts() []cluster.Component {
	return slices.DeleteFunc(c.Names(), func(name cluster.Component) bool { return c.Components[name].Chart == "" })
}

// OfChart is the component that a Helm chart installs. A chart that the catalog does not know is its own component.
func (c *Catalog) OfChart(chart string) cluster.Component {
	for _, name := range c.Names() {
		if c.Components[name].Chart == chart {
			return name
		}
	}
	return cluster.Component(chart)
}

// OneWay reports whether the component could not return from an upgrade between two versions.
func (c Component) OneWay(from, to version.Version) bool {
	return from.Less(to) && (c.NoWayBack == Patch || c.NoWayBack == Minor && from.Line() != to.Line())
}

// Lines lists the known minors from old to new.
func (c Component) Lines() []version.Line {
	return slices.SortedFunc(maps.Keys(c.Releases), version.Line.Compare)
}

// Traits are those of one version. They are zero when its minor is not known.
func (c Component) Traits(v version.Version) Traits {
	release := c.Releases[v.Line()]
	traits := release.Traits
	for _, since := range slices.SortedFunc(maps.Keys(release.Since), version.Version.Compare) {
		if v.Less(since) {
			break
		}
		changed := release.Since[since]
		traits = Traits{
			Kubernetes:    cmp.Or(changed.Kubernetes, traits.Kubernetes),
			MinKubernetes: cmp.Or(changed.MinKubernetes, traits.MinKubernetes),
			Etcd:          cmp.Or(changed.Etcd, traits.Etcd),
			EtcdImage:     cmp.Or(changed.EtcdImage, traits.EtcdImage),
		}
	}
	return traits
}

// Bad says why a version must be avoided, if any cluster must. Its Condition says which.
func (c Component) Bad(v version.Version) (KnownBad, bool) {
	bad, ok := c.Releases[v.Line()].KnownBad[v]
	return bad, ok
}

// ReleaseNotesOf is the address of the notes for a hop's target, or is empty. A chart that is numbered apart has none.
func (c Component) ReleaseNotesOf(v version.Version) string {
	if c.ChartNumberedApart {
		return ""
	}
	return strings.NewReplacer("{version}", v.String(), "{minor}", v.Line().String()).Replace(c.ReleaseNotes)
}
