package kubeadmguard

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// kubesprayConfig is the file that only kubespray's kubelets read.
const kubesprayConfig = "/etc/kubernetes/kubelet-config.yaml"

// renewed are the certificates that kubeadm renews with the API server.
var renewed = []string{"apiserver.crt", "apiserver-kubelet-client.crt", "apiserver-etcd-client.crt", "front-proxy-client.crt"}

// Target judges the kubeadm of a version, and the config that it is to read.
func Target(rules catalog.Kubeadm, target version.Version, configVersion string) (findings []guard.Finding) {
	if target.Line().Less(rules.Oldest) {
		findings = append(findings, guard.Finding{
			Guard: guard.HostRequirement, Level: guard.Refuse, Subject: kubeadm.Name,
			Seen: fmt.Sprintf("hop runs kubeadm %s and later. An older one cannot leave the add-ons alone.", rules.Oldest),
			Next: "Make this hop by hand.",
		})
	}
	if bad, ok := rules.KnownBad[target]; ok {
		findings = append(findings, guard.Finding{
			Guard: guard.KnownBad, Level: guard.Block, Subject: kubeadm.Name,
			Seen: fmt.Sprintf("In %s, %s (%s)", target.Tag(), bad.Reason, bad.Source), Next: fmt.Sprintf("Set %s or later.", bad.Fix.Tag()),
		})
	}
	if slices.Contains(rules.At(target.Line()).DroppedConfigs, configVersion) {
		findings = append(findings, guard.Finding{
			Guard: guard.HostRequirement, Level: guard.Block, Subject: "kubeadm-config",
			Seen: fmt.Sprintf("The ConfigMap is in %s, which kubeadm %s refuses.", configVersion, target.Line()),
			Next: "Convert it with `kubeadm config migrate` of the version that runs, and upload it with `kubeadm init phase upload-config kubeadm`.",
		})
	}
	return findings
}

// Host judges what a minor asks of a node's host.
func Host(rules catalog.Kubeadm, target version.Line, node cluster.Node, host *kubeadm.Host) (findings []guard.Finding) {
	add := func(name guard.Name, level guard.Level, seen, next string) {
		findings = append(findings, guard.Finding{Guard: name, Level: level, Subject: node.Name, Seen: seen, Next: next})
	}
	needs := rules.At(target)
	if host.Source == "rpm" {
		add(guard.HostRequirement, guard.Refuse, "Its kubelet is an RPM package. hop installs only Debian packages and plain binaries.", "Add it to rollout.skip, and upgrade it by hand.")
	}
	if needs.FailsOnCgroupV1 && host.CgroupV1 && ptr.Deref(host.Kubelet.Settings().FailCgroupV1, true) {
		add(guard.HostRequirement, guard.Block, fmt.Sprintf("It runs cgroup v1, on which the kubelet %s does not start.", target),
			"Boot it with cgroup v2, or set failCgroupV1: false in its kubelet's config.")
	}
	if written, ok := strings.CutPrefix(node.Object.Status.NodeInfo.ContainerRuntimeVersion, "containerd://"); ok {
		if has, err := utilversion.ParseGeneric(written); err == nil && has.LessThan(utilversion.MustParseGeneric(cmp.Or(needs.Containerd.String(), "0.0"))) {
			add(guard.HostRequirement, guard.Block, fmt.Sprintf("It runs containerd %s, and Kubernetes %s needs %s or later.", has, target, needs.Containerd), "Upgrade containerd first.")
		}
	}
	for _, file := range host.Strays {
		add(guard.HandEdit, guard.Block, fmt.Sprintf("%s is a second manifest of one of kubeadm's pods. The kubelet reads it too, so the old pod may stay.", file),
			"Move it out of "+kubeadm.ManifestDir+".")
	}
	return findings
}

// Certificates judges those that are about to expire, and that the hop does not renew.
func Certificates(rules catalog.Kubeadm, node string, host *kubeadm.Host, now time.Time) (findings []guard.Finding) {
	const day = 24 * time.Hour
	for _, file := range slices.Sorted(maps.Keys(host.Certificates)) {
		certificate := host.Certificates[file]
		left := certificate.NotAfter.Sub(now)
		finding := guard.Finding{
			Guard: guard.CertificateExpiry, Level: guard.Warn, Subject: node, Next: "Renew it with `kubeadm certs renew`, and restart what uses it.",
			Seen: fmt.Sprintf("%s expires on %s, and this hop does not renew it.", file, certificate.NotAfter.Format(time.DateOnly)),
		}
		switch ofKubelet := path.Base(file) == "kubelet.conf"; {
		case left > time.Duration(rules.CertificateDays.Warn)*day, left > 0 && slices.Contains(renewed, path.Base(file)):
			continue
		// A kubelet that rotates its certificate does so with a tenth of its life left at the latest.
		case ofKubelet && left > certificate.NotAfter.Sub(certificate.NotBefore)/20:
			continue
		case ofKubelet:
			finding.Next = "The kubelet has not rotated it. Check rotateCertificates, and that this file names /var/lib/kubelet/pki/kubelet-client-current.pem."
		case certificate.IsCA:
			finding.Next = "kubeadm cannot renew an authority. Rotate it by hand."
		}
		if left < time.Duration(rules.CertificateDays.Block)*day {
			finding.Level = guard.Block
		}
		findings = append(findings, finding)
	}
	return findings
}

// Kubespray warns that its inventory must follow a hop.
func Kubespray(host *kubeadm.Host, target version.Version) []guard.Finding {
	if host.Kubelet.ConfigFile != kubesprayConfig {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ForeignOwner, Level: guard.Warn, Subject: "kubespray",
		Seen: "kubespray has set up these hosts, and its next run would put the old programs back.",
		Next: fmt.Sprintf("After the hop, set kube_version to %s in its inventory.", target),
	}}
}

// Etcd judges the way of etcd to the minor that kubeadm installs.
func Etcd(minors catalog.EtcdMinors, etcd cluster.Etcd, coming version.Line) []guard.Finding {
	oldest := etcd.Oldest()
	if oldest.IsZero() || !oldest.Line().Less(coming) {
		return nil
	}
	floor := minors[coming].From
	finding := guard.Finding{Guard: guard.EtcdOneWay, Level: guard.Warn, Subject: "etcd"}
	switch {
	case etcd.External:
		finding.Seen, finding.Next = compat.ExternalEtcd(minors, oldest, coming)
	case coming.Minor-oldest.Minor > 1:
		finding.Level, finding.Next = guard.Refuse, fmt.Sprintf("Go to etcd %d.%d first.", oldest.Major, oldest.Minor+1)
		finding.Seen = fmt.Sprintf("kubeadm would take it from %s to %s, and etcd moves one minor at a time.", oldest, coming)
	case oldest.Less(floor) && !etcd.Runs(coming):
		finding.Level, finding.Seen = guard.Block, fmt.Sprintf("kubeadm would take it from %s to %s, and etcd asks for %s or later to start from.", oldest, coming, floor)
		finding.Next = fmt.Sprintf("First set etcd's image to %s or a later patch in %s/etcd.yaml, on one control plane at a time.", floor, kubeadm.ManifestDir)
	default:
		finding.Seen = fmt.Sprintf("kubeadm takes it from %s to %s. Only `hop restore` leads back.", oldest, coming)
		finding.Next = compat.EtcdAdvice(minors[coming], oldest)
	}
	return []guard.Finding{finding}
}
