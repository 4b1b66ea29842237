// Package kubeadmguard has the guards that apply only to kubeadm. Each is a pure function.
package kubeadmguard

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// shownChanges is how many lines of one difference a finding quotes.
const shownChanges = 8

// PodChanges lists what differs between two static pods, by flag and by field. Where those were written by different
// minors of kubeadm, roughly leaves out what may be their own difference.
func PodChanges(before, after *corev1.Pod, roughly bool) []string {
	return changes(flattened(before), flattened(after), func(c diff.Change) bool {
		operators := slices.ContainsFunc([]string{"flags", "image", "env", "volumes", "volumeMounts", "resources"}, func(field string) bool { return c.Path.Under(field) })
		return !roughly || c.Op != diff.Add && operators
	})
}

// flattened lifts the main container's fields to the top, and takes its command line apart.
func flattened(pod *corev1.Pod) map[string]any {
	pod = pod.DeepCopy()
	container, flags := *kubeadm.Main(pod), map[string]any{}
	for _, arg := range kubeadm.CommandLine(pod) {
		name, value, _ := strings.Cut(arg, "=")
		if earlier, repeated := flags[name]; repeated {
			value = fmt.Sprint(earlier, ",", value)
		}
		flags[name] = value
	}
	if pod.Name == string(cluster.EtcdProcess) {
		// etcd reads these only at its first start, and kubeadm keeps a newer etcd than its own.
		delete(flags, "--initial-cluster")
		delete(flags, "--initial-cluster-state")
		container.Image = container.Image[:max(0, strings.LastIndex(container.Image, ":"))]
	}
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name })
	container.Command, container.Args = nil, nil
	// Typed objects always convert.
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Spec)
	own, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&container)
	fields["podSecurityContext"] = fields["securityContext"]
	delete(fields, "securityContext")
	maps.Copy(fields, own)
	fields["flags"], fields["labels"], fields["annotations"] = flags, anyMap(pod.Labels), anyMap(pod.Annotations)
	return fields
}

func anyMap(texts map[string]string) map[string]any {
	fields := map[string]any{}
	for key, text := range texts {
		fields[key] = text
	}
	return fields
}

// KubeletChanges lists what differs between two configs of a kubelet.
func KubeletChanges(before, after string) []string {
	parse := func(text string) (fields map[string]any) {
		_ = yaml.Unmarshal([]byte(text), &fields) // One that does not parse differs in every field.
		// From 1.34 on, kubeadm adds this one from a file of the node's own.
		delete(fields, "containerRuntimeEndpoint")
		return withoutZeros(fields)
	}
	return changes(parse(before), parse(after), func(diff.Change) bool { return true })
}

// withoutZeros drops what kubeadm writes for a field that nobody has set. Each of its minors writes other such fields.
func withoutZeros(fields map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range fields {
		if inner, ok := value.(map[string]any); ok {
			if inner = withoutZeros(inner); len(inner) > 0 {
				kept[key] = inner
			}
		} else if !slices.Contains([]string{"", "0", "0s", "<nil>"}, fmt.Sprint(value)) {
			kept[key] = value
		}
	}
	return kept
}

func changes(before, after map[string]any, keep func(diff.Change) bool) []string {
	id := diff.ID{Kind: "File"}
	found := diff.Compare(diff.Objects{id: {Object: before}}, diff.Objects{id: {Object: after}}).Keep(func(_ diff.ID, c diff.Change) bool { return keep(c) })
	lines := diff.Printer{Mask: secret.Mask{}.With(slices.Concat(secret.Find("", before), secret.Find("", after)))}.Objects(found)
	if len(lines) == 0 {
		return nil
	}
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines[1:]
}

// Edit is what kubeadm would change of one file, at the version that runs.
type Edit struct {
	Node    string
	Process cluster.Process
	Changes []string
}

// HandEdits blocks on each file that is not what kubeadm believes it to be. Nodes with the same edit share a finding.
func HandEdits(edits []Edit) (findings []guard.Finding) {
	for len(edits) > 0 {
		first := edits[0]
		var nodes []string
		edits = slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool {
			same := e.Process == first.Process && slices.Equal(e.Changes, first.Changes)
			if same {
				nodes = append(nodes, e.Node)
			}
			return same
		})
		file, source := path.Join(kubeadm.ManifestDir, string(first.Process)+".yaml"), "kubeadm-config"
		if first.Process == cluster.Kubelet {
			file, source = kubeadm.KubeletConfigFile, "kubelet-config"
		}
		if len(first.Changes) > 0 {
			findings = append(findings, guard.Finding{
				Guard: guard.HandEdit, Level: guard.Block, Subject: string(first.Process),
				Seen: fmt.Sprintf("On %s, %s is not what kubeadm would write. Its upgrade would make these changes without a word:\n  %s",
					spelling.Some(nodes, 8, ", "), file, spelling.Some(first.Changes, shownChanges, "\n  ")),
				Next: fmt.Sprintf("To keep what runs, put it in the ConfigMap kube-system/%s, or in a patch in %s on the host.", source, kubeadm.PatchDir),
			})
		}
	}
	return findings
}

// NotCompared blocks where kubeadm could not say what it would write.
func NotCompared(node string, err error) guard.Finding {
	return guard.Finding{
		Guard: guard.HandEdit, Level: guard.Block, Subject: node,
		Seen: fmt.Sprintf("hop cannot tell what kubeadm would overwrite on it: %v.", err),
		Next: "It needs a kubeadm of the minor that runs, or of the next, and valid patches.",
	}
}
