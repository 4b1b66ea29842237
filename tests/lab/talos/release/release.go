// Package release holds what differs between the Talos releases that the lab simulates, 1.11 to 1.14.
// The figures come from pkg/machinery/constants and pkg/machinery/compatibility at the tags that they are
// listed for; a patch in between gets those of the entry before it.
package release

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Release is one Talos version and the software that it ships.
type Release struct {
	// Tag is the version with its "v".
	Tag          string
	Minor, Patch uint64
	// Kubernetes is the version that unpinned images follow.
	Kubernetes            string
	Etcd, CoreDNS, Kernel string
}

var shipped = []Release{
	{Minor: 11, Kubernetes: "v1.34.1", Etcd: "3.6.5", CoreDNS: "v1.12.4", Kernel: "6.12.62-talos"},
	{Minor: 12, Kubernetes: "v1.35.2", Etcd: "3.6.8", CoreDNS: "v1.13.2", Kernel: "6.18.18-talos"},
	{Minor: 12, Patch: 11, Kubernetes: "v1.35.4", Etcd: "3.6.11", CoreDNS: "v1.13.2", Kernel: "6.18.18-talos"},
	{Minor: 13, Kubernetes: "v1.36.3", Etcd: "3.6.9", CoreDNS: "v1.14.6", Kernel: "6.18.44-talos"},
	{Minor: 13, Patch: 1, Kubernetes: "v1.36.3", Etcd: "3.6.11", CoreDNS: "v1.14.6", Kernel: "6.18.44-talos"},
	{Minor: 13, Patch: 9, Kubernetes: "v1.36.3", Etcd: "3.6.12", CoreDNS: "v1.14.6", Kernel: "6.18.44-talos"},
	{Minor: 14, Kubernetes: "v1.37.0", Etcd: "3.7.1", CoreDNS: "v1.14.6", Kernel: "6.18.44-talos"},
}

// Find returns the release with a tag such as v1.13.5.
func Find(tag string) (Release, error) {
	var found Release
	if v, err := semver.StrictNewVersion(strings.TrimPrefix(tag, "v")); err == nil && v.Major() == 1 && tag[0] == 'v' {
		for _, r := range shipped {
			if r.Minor == v.Minor() && r.Patch <= v.Patch() {
				found = r
				found.Tag, found.Patch = tag, v.Patch()
			}
		}
	}
	if found.Tag == "" {
		return Release{}, fmt.Errorf("the lab has no Talos %q; it simulates v1.11 to v1.14", tag)
	}
	return found, nil
}

// Supports returns Talos's own error for a Kubernetes version outside this release's window.
func (r Release) Supports(kubernetes string) error {
	v, err := semver.NewVersion(kubernetes)
	if err != nil {
		return fmt.Errorf("failed to parse Kubernetes version %q: %w", kubernetes, err)
	}
	// Each of these releases supports six minors: 1.11 has 1.29 to 1.34.
	newest := r.Minor + 23
	switch {
	case v.Minor() > newest:
		return fmt.Errorf("version of Kubernetes %s is too new to be used with Talos %s", v, r.Tag[1:])
	case v.Minor() < newest-5:
		return fmt.Errorf("version of Kubernetes %s is too old to be used with Talos %s", v, r.Tag[1:])
	}
	return nil
}

// InstallableOn is the installer's check of the version that the node runs.
func (r Release) InstallableOn(host Release) error {
	switch {
	case host.Minor+2 < r.Minor:
		return fmt.Errorf("host version %s is too old to upgrade to Talos %s", host.Tag[1:], r.Tag[1:])
	case host.Minor >= r.Minor+2:
		return fmt.Errorf("host version %s is too new to downgrade to Talos %s", host.Tag[1:], r.Tag[1:])
	}
	return nil
}

// HasLifecycle reports whether the node serves LifecycleService and ImageService.
func (r Release) HasLifecycle() bool { return r.Minor >= 13 }

// HasDocuments reports whether Kubernetes can be configured by documents. The same release stopped
// rebooting to apply a config.
func (r Release) HasDocuments() bool { return r.Minor >= 14 }

// PreserveSkipsEtcdChecks reports whether the Upgrade call treats preserve as it does force.
func (r Release) PreserveSkipsEtcdChecks() bool {
	return r.Minor == 12 && r.Patch >= 9 || r.Minor == 13 && r.Patch >= 4 || r.Minor > 13
}

// ImageVersion returns the version in an image's tag, without a digest or the kubelet's -fat or -slim.
func ImageVersion(image string) string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return strings.TrimSuffix(strings.TrimSuffix(tag, "-fat"), "-slim")
}

// Minor returns the second number of a version, or 0 if it is no version.
func Minor(version string) uint64 {
	v, err := semver.NewVersion(version)
	if err != nil {
		return 0
	}
	return v.Minor()
}
