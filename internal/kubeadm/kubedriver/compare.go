package kubedriver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/kubeadmguard"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// host is one on which kubeadm is to run.
type host struct {
	*kubeadm.Host
	node      cluster.Node
	movesPods bool
	// believed are the static pods as kubeadm would write them, each at the version that it runs.
	believed map[cluster.Process]*corev1.Pod
	edits    []kubeadmguard.Edit
	// notCompared says why those two are not complete.
	notCompared error
}

// rendering is what one kubeadm would write on a host.
type rendering struct {
	by      version.Version
	pods    map[cluster.Process]*corev1.Pod
	kubelet string
}

func (r *rollout) inOrder() (hosts []*host) {
	for _, node := range r.nodes {
		if h := r.hosts[node.Name]; h != nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (r *rollout) survey(ctx context.Context) error {
	var reads errgroup.Group
	reads.SetLimit(session.ParallelNodes)
	for _, h := range r.hosts {
		reads.Go(func() (err error) {
			if h.Host, err = r.client.Survey(ctx, h.node); err != nil {
				return fmt.Errorf("%s: %w", h.node.Name, err)
			}
			h.notCompared = r.compare(ctx, h)
			return nil
		})
	}
	return reads.Wait()
}

// compare sets what runs against what kubeadm believes. A reboot in the middle of kubeadm leaves two versions on one host.
func (r *rollout) compare(ctx context.Context, h *host) error {
	h.believed = map[cluster.Process]*corev1.Pod{}
	renderings := map[version.Version]*rendering{}
	render := func(at version.Version) (_ *rendering, err error) {
		if renderings[at] == nil {
			renderings[at], err = r.render(ctx, h, at, h.Kubelet.ConfigFile == kubeadm.KubeletConfigFile && len(renderings) == 0)
		}
		return renderings[at], err
	}
	first, err := render(cmp.Or(h.versionOf(cluster.APIServer), h.Kubelet.Version))
	if err != nil {
		return err
	}
	if h.Kubelet.ConfigFile == kubeadm.KubeletConfigFile {
		h.edits = append(h.edits, kubeadmguard.Edit{Node: h.node.Name, Process: cluster.Kubelet, Changes: kubeadmguard.KubeletChanges(h.Kubelet.Config, first.kubelet)})
	}
	for _, process := range kubeadm.StaticPods() {
		running, made, at := h.Manifests[process], first, h.versionOf(process)
		if running == nil || !h.movesPods {
			continue
		} else if process != cluster.EtcdProcess {
			if made, err = render(at); err != nil {
				return err
			}
		}
		// kubeadm leaves alone an etcd that its config calls external. It also leaves a newer one, with an older kubeadm's manifest.
		if h.believed[process] = made.pods[process]; made.pods[process] != nil {
			roughly := process == cluster.EtcdProcess || made.by.Line() != at.Line()
			h.edits = append(h.edits, kubeadmguard.Edit{Node: h.node.Name, Process: process, Changes: kubeadmguard.PodChanges(running, made.pods[process], roughly)})
		}
	}
	return nil
}

func (h *host) versionOf(process cluster.Process) version.Version {
	if pod := h.Manifests[process]; pod != nil {
		return imageref.Version(kubeadm.Main(pod).Image)
	}
	return version.Version{}
}

func (r *rollout) render(ctx context.Context, h *host, at version.Version, kubelet bool) (_ *rendering, err error) {
	var podConfig, kubeletConfig string
	if h.movesPods {
		podConfig, err = r.config.forHost(h, at, false)
	}
	if kubelet && err == nil {
		kubeletConfig, err = r.config.forHost(h, at, true)
	}
	made := &rendering{pods: map[cluster.Process]*corev1.Pod{}}
	if err != nil || podConfig+kubeletConfig == "" {
		return made, err
	}
	fields, err := r.client.Ask(ctx, h.node, kubeadm.Script("render", append([]string{at.Tag(), podConfig, kubeletConfig}, h.Proxies()...)...))
	if err != nil {
		return nil, err
	}
	made.by, err = version.Parse(fields.Word("kubeadm"))
	made.kubelet = fields["./config.yaml"]
	for _, process := range kubeadm.StaticPods() {
		if text, written := fields["./"+string(process)+".yaml"]; written && err == nil {
			made.pods[process], err = kubeadm.ParsePod(text)
		}
	}
	return made, err
}

func (r *rollout) evaluate(s *session.Observation) []guard.Finding {
	rules := s.Catalog.Kubeadm
	findings := kubeadmguard.Target(rules, r.Target, r.config.APIVersion)
	var edits []kubeadmguard.Edit
	for i, h := range r.inOrder() {
		if h.notCompared != nil {
			findings = append(findings, kubeadmguard.NotCompared(h.node.Name, h.notCompared))
		}
		if edits = append(edits, h.edits...); i == 0 {
			findings = append(findings, kubeadmguard.Kubespray(h.Host, r.Target)...)
		}
		findings = slices.Concat(findings, kubeadmguard.Host(rules, r.Target.Line(), h.node, h.Host), kubeadmguard.Certificates(rules, h.node.Name, h.Host, time.Now()))
	}
	if slices.ContainsFunc(r.inOrder(), func(h *host) bool { return h.movesPods }) {
		findings = append(findings, kubeadmguard.Etcd(s.Catalog.Etcd, s.Cluster.Etcd, r.comingEtcd(s))...)
	}
	return append(findings, kubeadmguard.HandEdits(edits)...)
}

func (r *rollout) comingEtcd(s *session.Observation) version.Line {
	pinned, _ := version.Parse(r.config.Etcd.Local.ImageTag)
	return cmp.Or(pinned.Line(), s.Catalog.Kubeadm.At(r.Target.Line()).Etcd)
}

func (r *rollout) rows() (rows []report.Row) {
	bySource, patched := map[string][]string{}, map[string][]string{}
	for _, h := range r.inOrder() {
		source := "binaries from " + r.client.Mirror()
		if h.Source != "binary" {
			source = "packages from the host's own repository"
		}
		if bySource[source] = append(bySource[source], h.node.Name); len(h.Patches) > 0 {
			patched[strings.Join(h.Patches, ", ")] = append(patched[strings.Join(h.Patches, ", ")], h.node.Name)
		}
	}
	add := func(label string, nodes map[string][]string) {
		for _, text := range slices.Sorted(maps.Keys(nodes)) {
			rows = append(rows, report.Row{Label: label, Text: text + ": " + spelling.Some(nodes[text], 8, ", ")})
		}
	}
	add("fetch", bySource)
	add("patches", patched)
	return rows
}

// manifestDiff goes by the kubeadm that runs. The new one is not on the hosts yet, and says what else it changes once it is.
func (r *rollout) manifestDiff() string {
	var texts []string
	nodes := map[string][]string{}
	for _, h := range r.inOrder() {
		var lines []string
		for _, process := range cluster.ControlPlaneProcesses() {
			if believed := h.believed[process]; believed != nil {
				coming := believed.DeepCopy()
				kubeadm.Main(coming).Image = imageref.Retag(kubeadm.Main(coming).Image, r.Target)
				lines = append(lines, indented(process, kubeadmguard.PodChanges(h.Manifests[process], coming, false))...)
			}
		}
		if text := strings.Join(lines, "\n"); text != "" {
			if nodes[text] = append(nodes[text], h.node.Name); len(nodes[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	for i, text := range texts {
		texts[i] = fmt.Sprintf("Manifests on %s\n%s", strings.Join(nodes[text], ", "), text)
	}
	return strings.Join(texts, "\n")
}

func indented(process cluster.Process, changes []string) []string {
	if len(changes) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("  %s.yaml\n    %s", process, strings.Join(changes, "\n    "))}
}
