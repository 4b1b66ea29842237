package manifests

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/kube"
)

// containerKinds take other objects or data with them when they are deleted.
var containerKinds = []string{"Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"}

// decideStale decides on an object that Talos once applied and no longer renders.
func (s Syncer) decideStale(ctx context.Context, ref Ref) (Change, error) {
	change, err := s.get(ctx, ref)
	switch {
	case err != nil:
	case change.Ref != ref:
		// Talos 1.13 lists a cluster-wide object under a namespace if its manifest gave one. Its nodes fix that.
		change = Change{Ref: ref, Action: keep}
	case change.Action == Leave:
		change.Detail = "it has left the manifests, and " + change.Detail
	case change.Live == nil:
		change.Action = keep
	case historyOf(change.Live).editor() != "":
		change = change.leave(fmt.Sprintf("it has left the manifests, but %s changed it", historyOf(change.Live).editor()))
	case slices.Contains(containerKinds, ref.Kind):
		change = change.leave("it has left the manifests, but deleting it would delete what it holds")
	case s.Unrendered != "":
		change = change.leave(fmt.Sprintf("no manifest has it, but it may belong to %s, which Talos could not download or read", s.Unrendered))
	case s.Previewed != nil && !slices.ContainsFunc(s.Previewed.Changes(Prune), func(c Change) bool { return c.Ref == ref }):
		change = change.leave("it has left the manifests since this hop was planned")
	default:
		change.Action = Prune
	}
	return change, err
}

// spareUsed prunes nothing that a remaining workload needs: what its pods mount, their account, and its rights.
func (p *Plan) spareUsed(ctx context.Context, k *kube.Client) error {
	if len(p.Changes(Prune)) == 0 {
		return nil
	}
	templates, err := p.remainingTemplates(ctx, k)
	if err != nil {
		return err
	}
	users := map[Ref]Ref{}
	for workload, spec := range templates {
		for _, used := range usedBy(workload.Namespace, spec) {
			if known, ok := users[used]; !ok || workload.String() < known.String() {
				users[used] = workload
			}
		}
	}
	for _, c := range p.changes {
		p.followBinding(c, users)
	}
	for i, c := range p.changes {
		if user, used := users[c.Ref]; used && c.Action == Prune {
			p.changes[i] = c.leave(fmt.Sprintf("it has left the manifests, but %s needs it", user))
		}
	}
	return nil
}

// remainingTemplates gives the pods of each workload as they will be after the sync.
func (p *Plan) remainingTemplates(ctx context.Context, k *kube.Client) (map[Ref]corev1.PodSpec, error) {
	workloads, err := k.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	templates := map[Ref]corev1.PodSpec{}
	add := func(kind string, object metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		templates[Ref{schema.GroupKind{Group: "apps", Kind: kind}, object.Namespace, object.Name}] = template.Spec
	}
	for _, w := range workloads.Deployments {
		add("Deployment", w.ObjectMeta, w.Spec.Template)
	}
	for _, w := range workloads.DaemonSets {
		add("DaemonSet", w.ObjectMeta, w.Spec.Template)
	}
	for _, w := range workloads.StatefulSets {
		add("StatefulSet", w.ObjectMeta, w.Spec.Template)
	}
	for _, c := range p.Changes(Update, Prune) {
		if _, isWorkload := templates[c.Ref]; !isWorkload {
			continue
		}
		delete(templates, c.Ref)
		var updated struct {
			Spec struct {
				Template corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		}
		if c.Action == Update && runtime.DefaultUnstructuredConverter.FromUnstructured(c.write.object.Object, &updated) == nil {
			templates[c.Ref] = updated.Spec.Template.Spec
		}
	}
	return templates, nil
}

func usedBy(namespace string, pod corev1.PodSpec) []Ref {
	var used []Ref
	add := func(kind, name string) { used = append(used, Ref{schema.GroupKind{Kind: kind}, namespace, name}) }
	// Keeping a ConfigMap because a Secret of its name is used costs less than telling the two apart everywhere.
	data := func(name string) { add("ConfigMap", name); add("Secret", name) }

	add("ServiceAccount", pod.ServiceAccountName)
	for _, secret := range pod.ImagePullSecrets {
		data(secret.Name)
	}
	for _, volume := range pod.Volumes {
		for _, name := range volumeData(volume) {
			data(name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range environmentData(container) {
			data(name)
		}
	}
	return used
}

func volumeData(volume corev1.Volume) (names []string) {
	switch {
	case volume.ConfigMap != nil:
		return []string{volume.ConfigMap.Name}
	case volume.Secret != nil:
		return []string{volume.Secret.SecretName}
	case volume.Projected == nil:
		return nil
	}
	for _, source := range volume.Projected.Sources {
		if source.ConfigMap != nil {
			names = append(names, source.ConfigMap.Name)
		}
		if source.Secret != nil {
			names = append(names, source.Secret.Name)
		}
	}
	return names
}

func environmentData(container corev1.Container) (names []string) {
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			names = append(names, source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			names = append(names, source.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			names = append(names, from.ConfigMapKeyRef.Name)
		} else if from != nil && from.SecretKeyRef != nil {
			names = append(names, from.SecretKeyRef.Name)
		}
	}
	return names
}

// followBinding counts a binding that has left the manifests, and its role, as used by whatever uses its accounts.
func (p *Plan) followBinding(c Change, users map[Ref]Ref) {
	var binding rbacv1.RoleBinding
	if c.manifest != "" || c.Group != rbacv1.GroupName || c.Live == nil ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(c.Live.Object, &binding) != nil {
		return
	}
	for _, subject := range binding.Subjects {
		account := Ref{schema.GroupKind{Kind: subject.Kind}, subject.Namespace, subject.Name}
		user, used := users[account]
		// An account that the manifests still have gets its rights from them too.
		if !used || slices.ContainsFunc(p.changes, func(other Change) bool { return other.Ref == account && other.manifest != "" }) {
			continue
		}
		role := Ref{schema.GroupKind{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind}, c.Namespace, binding.RoleRef.Name}
		if role.Kind == "ClusterRole" {
			role.Namespace = ""
		}
		users[c.Ref], users[role] = user, user
	}
}
