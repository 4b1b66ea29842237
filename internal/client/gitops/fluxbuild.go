package gitops

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/rules/diff"
)

// kustomization holds the fields that hop reads of kustomize-controller's api/v1.
type kustomization struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Path, TargetNamespace, NamePrefix, NameSuffix string
		SourceRef                                     reference
		KubeConfig                                    *struct{}
		Patches                                       []types.Patch
		Components                                    []string
		IgnoreMissingComponents                       bool
		PostBuild                                     struct {
			Substitute     map[string]string
			SubstituteFrom []valuesReference
		}
	}
}

func (k kustomization) source() reference {
	ref := k.Spec.SourceRef
	ref.Namespace = cmp.Or(ref.Namespace, k.Metadata.Namespace)
	return ref
}

// folder is empty for a Kustomization of another repository or for another cluster.
func (b *build) folder(k kustomization) string {
	folder, found := b.repository.Locate(k.Spec.Path)
	if !found || k.Spec.KubeConfig != nil {
		return ""
	} else if folder != "." || k.Metadata.Name == "flux-system" && b.repository.IsFolder("flux-system") {
		return folder
	}
	// Every repository has a root. This one is meant if Flux was bootstrapped into it, or if the source has another folder here.
	for _, owner := range b.owners {
		var other kustomization
		if kustomizations.of(owner) && decode(owner, &other) == nil && other.source() == k.source() {
			if its, found := b.repository.Locate(other.Spec.Path); found && its != "." {
				return folder
			}
		}
	}
	return ""
}

// kustomize builds a Flux Kustomization. It gives nil if that would bring nothing new.
func (b *build) kustomize(ctx context.Context, owner unstructured.Unstructured) (*product, error) {
	k, live, _, err := bothOf[kustomization](b, owner)
	folder := b.folder(k)
	if err != nil || folder == "" {
		return nil, err
	}
	added := types.Kustomization{Namespace: k.Spec.TargetNamespace, NamePrefix: k.Spec.NamePrefix, NameSuffix: k.Spec.NameSuffix, Patches: k.Spec.Patches}
	reach := b.repository.Reach(folder)
	for _, name := range k.Spec.Components {
		if b.repository.IsFolder(path.Join(folder, name)) || !k.Spec.IgnoreMissingComponents {
			added.Components = append(added.Components, name)
		}
		reach = slices.Concat(reach, b.repository.Reach(path.Join(folder, name)))
	}
	before := b.made[diff.Of(&owner)]
	ignore, ignored := b.ignoreRules(k)
	if before == nil && reflect.DeepEqual(k.Spec, live.Spec) && ignore == ignored && !b.touch(reach...) {
		if changed, err := b.variablesChange(ctx, k); !changed {
			return nil, err
		}
	}

	made := &product{}
	variables, err := b.variablesOf(ctx, k, made)
	if err != nil {
		return nil, err
	}
	from, err := json.Marshal([]any{k.Spec, variables.texts, made.sealed, ignore})
	if made.from = string(from); err != nil || before != nil && before.from == made.from {
		return nil, err
	}
	built, err := b.repository.AsFluxSeesIt(ignore).Build(folder, added)
	if err == nil {
		err = made.take(folder, built)
	}
	for i := 0; err == nil && i < len(made.objects); i++ {
		object := &made.objects[i]
		err = b.substitute(object, variables, made)
		labels := map[string]string{kustomizations.group + "/name": owner.GetName(), kustomizations.group + "/namespace": owner.GetNamespace()}
		maps.Copy(labels, object.GetLabels())
		object.SetLabels(labels)
	}
	return made, err
}

// ignoreRules are those of a Kustomization's source, as they are to be and as they are.
func (b *build) ignoreRules(k kustomization) (next, now string) {
	ref := k.source()
	id := diff.ID{Group: gitRepositories.group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	rules := func(source *unstructured.Unstructured) string {
		text, _, _ := unstructured.NestedString(ptr.Deref(source, unstructured.Unstructured{}).Object, "spec", "ignore")
		return text
	}
	live := named(b.present.live, kind{name: id.Kind, group: id.Group}, id.Namespace, id.Name)
	return rules(cmp.Or(b.holders[id], live)), rules(live)
}

// variables are those of a Kustomization's postBuild.
type variables struct {
	texts map[string]string
	// secret holds the names of those from a Secret.
	secret map[string]bool
}

// holder is a ConfigMap or a Secret.
type holder struct{ Data, StringData map[string]string }

func contents(object *unstructured.Unstructured) (map[string]string, error) {
	all := map[string]string{}
	if object == nil {
		return all, nil
	}
	var h holder
	err := decode(*object, &h)
	for key, text := range h.Data {
		if secrets.of(*object) {
			decoded, notBase64 := base64.StdEncoding.DecodeString(text)
			text, err = string(decoded), cmp.Or(err, notBase64)
		}
		all[key] = text
	}
	maps.Copy(all, h.StringData)
	return all, err
}

// sources gives a ConfigMap or Secret as the pull request has it and as the cluster does. Either may be nil.
func (b *build) sources(ctx context.Context, namespace string, ref valuesReference) (proposed, live *unstructured.Unstructured, err error) {
	id := diff.ID{Kind: ref.Kind, Namespace: namespace, Name: ref.Name}
	live, known := b.variables[id]
	if !known {
		live, err = b.present.holder(ctx, ref.Kind, namespace, ref.Name)
		b.variables[id] = live
	}
	return b.proposedHolder(ref.Kind, namespace, ref.Name), live, err
}

func (b *build) proposedHolder(itsKind, namespace, name string) *unstructured.Unstructured {
	among := func(p product) *unstructured.Unstructured {
		return named(p.objects, kind{name: itsKind}, namespace, name)
	}
	return cmp.Or(among(b.given), b.holders[diff.ID{Kind: itsKind, Namespace: namespace, Name: name}], among(b.loose))
}

func (b *build) variablesChange(ctx context.Context, k kustomization) (bool, error) {
	for _, ref := range k.Spec.PostBuild.SubstituteFrom {
		if b.proposedHolder(ref.Kind, k.Metadata.Namespace, ref.Name) == nil {
			continue
		}
		proposed, live, err := b.sources(ctx, k.Metadata.Namespace, ref)
		if err != nil {
			return false, err
		}
		next, _ := contents(proposed) // The build reports what cannot be decoded.
		now, _ := contents(live)
		if b.resealed(ctx, proposed) || !encrypted(proposed) && !maps.Equal(next, now) {
			return true, nil
		}
	}
	return false, nil
}

func (b *build) variablesOf(ctx context.Context, k kustomization, made *product) (v variables, err error) {
	v = variables{map[string]string{}, map[string]bool{}}
	for _, ref := range k.Spec.PostBuild.SubstituteFrom {
		source, live, err := b.sources(ctx, k.Metadata.Namespace, ref)
		if err != nil {
			return v, err
		}
		if b.resealed(ctx, source) {
			made.sealed = append(made.sealed, ref.Kind+" "+ref.Name)
		}
		if source == nil || encrypted(source) {
			source = live
		}
		if source == nil && !ref.Optional {
			made.sealed = append(made.sealed, ref.Kind+" "+ref.Name)
		}
		texts, err := contents(source)
		if err != nil {
			return v, fmt.Errorf("%s %s: %w", ref.Kind, ref.Name, err)
		}
		for name, text := range texts {
			v.texts[name], v.secret[name] = text, ref.Kind == secrets.name
		}
	}
	for name, text := range k.Spec.PostBuild.Substitute {
		v.texts[name], v.secret[name] = text, false
	}
	return v, nil
}

// unreadVariables marks an object that takes a variable which hop could not read.
const unreadVariables = "hop.internal/unread-variables"

// substitute fills in an object's variables as Flux does: in its text, and with nothing for one that is not set.
func (b *build) substitute(object *unstructured.Unstructured, v variables, made *product) error {
	const key = "kustomize.toolkit.fluxcd.io/substitute"
	if len(v.texts)+len(made.sealed) == 0 || encrypted(object) || object.GetLabels()[key] == "disabled" || object.GetAnnotations()[key] == "disabled" {
		return nil
	}
	text, err := yaml.Marshal(object.Object)
	if err != nil || !strings.Contains(string(text), "$") {
		return err
	}
	unread := false
	filled, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, set := v.texts[name]
		if value = strings.ReplaceAll(value, "\n", ""); v.secret[name] {
			b.secrets = append(b.secrets, value)
		}
		unread = unread || len(made.sealed) > 0 && (v.secret[name] || !set)
		return value, true
	})
	var read documents
	if err != nil || read.addText("", []byte(filled)) != nil || len(read.objects) != 1 {
		// Either error may quote a value.
		return errors.New(diff.Of(object).String() + " is not valid YAML once its variables are substituted")
	}
	if *object = read.objects[0]; unread {
		object.Object[unreadVariables] = strings.Join(made.sealed, ", ")
	}
	return nil
}

// complete gives a HelmRelease that was read by itself what its Kustomization would: variables, and the settings
// for an upgrade that are commonly patched into every release.
func (b *build) complete(ctx context.Context, objects []unstructured.Unstructured) error {
	for i := range objects {
		object := &objects[i]
		placed, err := b.present.placed(*object)
		live := twin(b.present.live, placed)
		if err != nil || live == nil {
			continue
		}
		owner, found := b.owners[builtBy(live.GetLabels())]
		if !found {
			continue
		}
		var k kustomization
		if err := decode(owner, &k); err != nil {
			return err
		}
		made := &product{}
		variables, err := b.variablesOf(ctx, k, made)
		if *object = *object.DeepCopy(); err == nil {
			err = b.substitute(object, variables, made)
		}
		if err != nil {
			return err
		}
		if spec, ok := object.Object["spec"].(map[string]any); ok && helmReleases.of(*object) && len(k.Spec.Patches) > 0 {
			now, _, _ := unstructured.NestedMap(live.Object, "spec", "upgrade")
			own, _ := spec["upgrade"].(map[string]any)
			spec["upgrade"] = map[string]any(laid(now, own))
		}
	}
	return nil
}

// builtBy names the Kustomization that has applied an object with these labels.
func builtBy(labels map[string]string) diff.ID {
	return diff.ID{Group: kustomizations.group, Kind: kustomizations.name, Namespace: labels[kustomizations.group+"/namespace"], Name: labels[kustomizations.group+"/name"]}
}
