package restore

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// target is a node that answers, and what it goes back to.
type target struct {
	cluster.Node
	// archive is the backup's, and saved its files. Both are empty for a node that the backup lacks.
	archive []byte
	saved   map[string]string
	// files are those to put back.
	files []string
	// kubeletTo is zero where the kubelet stays.
	kubelet, kubeletTo version.Version
}

func manifestOf(process cluster.Process) string {
	return path.Join(kubeadm.ManifestDir, string(process)+".yaml")
}

func (r *rollout) controlPlanes() []*target {
	return slices.DeleteFunc(slices.Clone(r.targets), func(t *target) bool { return !t.ControlPlane })
}

// compare sets each node against the backup. present has the nodes' archives of now.
func (r *rollout) compare(ctx context.Context, c *cluster.Cluster, present map[string][]byte) (findings []guard.Finding, err error) {
	var oldestAPI version.Version
	for _, node := range c.Nodes {
		if node.Unreachable != "" {
			continue
		}
		t := &target{Node: node}
		if name := kubeadm.ArchiveFile(node.Name); r.Backup.Files[name] != "" {
			if t.archive, err = r.Backup.File(name); err == nil {
				t.saved, err = kubeadm.Unpack(t.archive)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", node.Name, err)
			}
		}
		if pod, err := kubeadm.ParsePod(t.saved[manifestOf(cluster.APIServer)]); err == nil {
			oldestAPI = version.Lowest(oldestAPI, imageref.Version(kubeadm.Main(pod).Image))
		} else if node.ControlPlane {
			findings = append(findings, guard.Finding{
				Guard: guard.NodeUnhealthy, Level: guard.Warn, Subject: node.Name, Seen: "The backup lacks this control plane, so its pods are stopped for good.",
				Next: "Afterwards, run `kubeadm reset` on it, and join it again.",
			})
		}
		r.targets = append(r.targets, t)
	}
	for _, t := range r.targets {
		now, err := kubeadm.Unpack(present[kubeadm.ArchiveFile(t.Name)])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		if file := t.otherAuthority(now); file != "" {
			return nil, guard.Finding{
				Guard: guard.WrongCluster, Level: guard.Refuse, Subject: t.Name, Seen: "Its " + file + " is not the backup's, so the backup is of another cluster.",
				Next: "Check the backup's folder, and the project.",
			}
		}
		fields, err := r.client.Ask(ctx, t.Node, kubeadm.Script("kubelet-version"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		// Only a kubelet that would be ahead of an API server goes back, since that takes a download.
		if t.kubelet, _ = version.Parse(fields.Word("kubelet")); !oldestAPI.IsZero() && oldestAPI.Line().Less(t.kubelet.Line()) {
			t.kubeletTo = oldestAPI
		}
		t.chooseFiles(now)
	}
	return findings, nil
}

func (t *target) otherAuthority(now map[string]string) string {
	for _, file := range []string{"/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/ssl/ca.crt"} {
		// A rotation keeps the old authority in the file for a while.
		if saved, has := strings.TrimSpace(t.saved[file]), now[file]; saved != "" && has != "" && !strings.Contains(has, saved) {
			return file
		}
	}
	return ""
}

// credential matches what may have been renewed since the backup, and is put back only if it is missing.
var credential = regexp.MustCompile(`\.(crt|key|pem|pub)$|^/etc/kubernetes/[^/]*\.conf$`)

// ofKubelet matches what goes with the kubelet's version, and ofHost what a restore never touches.
var (
	ofKubelet = regexp.MustCompile(`^/var/lib/kubelet/|^/etc/kubernetes/kubelet[.-]|^/etc/default/kubelet$|^/etc/systemd/system/kubelet`)
	ofHost    = regexp.MustCompile(`^/etc/(apt/|etcd\.env$|systemd/system/etcd)`)
)

func (t *target) chooseFiles(now map[string]string) {
	for _, file := range slices.Sorted(maps.Keys(t.saved)) {
		content, exists := now[file]
		switch {
		case ofHost.MatchString(file), exists && (content == t.saved[file] || credential.MatchString(file)):
		case exists && ofKubelet.MatchString(file) && t.kubeletTo.IsZero():
		case exists && !ofKubelet.MatchString(file) && !t.ControlPlane:
		default:
			t.files = append(t.files, file)
		}
	}
}

// staticPods are the backup's manifests of kubeadm's pods, which go back last.
func (t *target) staticPods() (files []string) {
	for _, process := range kubeadm.StaticPods() {
		if file := manifestOf(process); t.saved[file] != "" {
			files = append(files, file)
		}
	}
	return files
}
