package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Values are a declaration's Helm values.
type Values struct {
	Merged cluster.Values
	// Secrets are the texts among them that came from a Secret.
	Secrets []string
	// Unseen names what hop cannot see. Partial is true where what runs now could not stand in for that.
	Unseen  []string
	Partial bool
	// Missing names the sources without which the owner cannot make the values.
	Missing []string
}

// Values reads them as the owner would.
func (d *Declaration) Values(ctx context.Context) (Values, error) {
	v, _, err := d.valuesBesideLive(ctx)
	return v, err
}

// valuesBesideLive also gives the values of the declaration that a proposal would replace.
func (d *Declaration) valuesBesideLive(ctx context.Context) (v, present Values, err error) {
	if v, err = d.values(ctx); err != nil {
		return v, present, fmt.Errorf("the values of %s: %w", d.Owner, err)
	}
	if d.Live != nil {
		if present, err = d.Live.Values(ctx); err != nil {
			return v, present, err
		}
		v.fillFrom(present, d)
	}
	// Helm's --set makes integers, where its record and its files have floats.
	text, err := json.Marshal(v.Merged)
	if v.Merged = nil; err == nil {
		err = json.Unmarshal(text, &v.Merged)
	}
	return v, present, err
}

func laid(under, over cluster.Values) cluster.Values {
	return chart.Layers{{Values: under}, {Values: over}}.Merged()
}

// fillFrom puts the present values in the place of a missing source, and of each that Flux would fill in on its way from Git.
func (v *Values) fillFrom(present Values, d *Declaration) {
	if len(v.Missing) > 0 {
		v.Merged = laid(present.Merged, v.Merged)
	}
	if v.Secrets = append(v.Secrets, present.Secrets...); d.built || d.Owner.Manager != cluster.FluxRelease {
		return
	}
	for _, key := range v.Merged.Leaves() {
		value, _ := v.Merged.At(key)
		now, there := present.Merged.At(key)
		if !strings.Contains(fmt.Sprint(value), "${") || reflect.DeepEqual(value, now) {
			continue
		}
		if v.Unseen = append(v.Unseen, "the substitution in "+key.String()); there {
			v.Merged = v.Merged.With(key, now)
		}
	}
}

type valuesReference struct {
	Kind, Name, ValuesKey, TargetPath string
	Literal, Optional                 bool
}

// fluxValues follows ChartValuesFromReferences in fluxcd/pkg, step by step. Which of a targetPath and an inline value
// wins depends on that order, and on a merge sharing the tables that only one side has.
func (o objects) fluxValues(ctx context.Context, d *Declaration, release helmRelease, hidden []string) (Values, error) {
	v := Values{Unseen: slices.Clone(hidden), Partial: len(hidden) > 0}
	inline, err := chart.ParseValues(release.Spec.Values)
	if err != nil {
		return v, fmt.Errorf("spec.values: %w", err)
	}
	for _, ref := range release.Spec.ValuesFrom {
		name := ref.Kind + " " + ref.Name
		text, found, err := o.valuesText(ctx, d.Owner.Namespace, ref, &v)
		switch {
		case err != nil:
		case !found && !ref.Optional:
			v.Missing = append(v.Missing, ref.key()+" of "+name)
			v.Unseen = append(v.Unseen, fmt.Sprintf("%s of %s, which is neither in the cluster nor in a file", ref.key(), name))
		case !found:
		case ref.TargetPath != "":
			v.Merged = laid(v.Merged, inline)
			err = v.setAt(ref, text)
		default:
			err = v.lay(ref, text)
		}
		if err != nil {
			return v, fmt.Errorf("%s: %w", name, err)
		}
	}
	v.Merged = laid(v.Merged, inline)
	substituted, err := o.substitutedSecrets(ctx, release, v.Merged)
	if err != nil {
		return v, fmt.Errorf("finding out which of them are secret: %w", err)
	}
	v.Secrets = append(v.Secrets, substituted...)
	return v, nil
}

func (r valuesReference) key() string { return cmp.Or(r.ValuesKey, "values.yaml") }

var (
	documentStart  = regexp.MustCompile(`\A(\s*#.*\n|\s*\n)*---(\s|$)`)
	laterDocuments = regexp.MustCompile(`(?ms)^---(\s.*)?\z`)
	// setSyntax matches what Helm's --set would not take as text.
	setSyntax = regexp.MustCompile(`[\\,\[\]{}]`)
)

func (v *Values) lay(ref valuesReference, text string) error {
	// Flux reads the first document alone.
	first := documentStart.ReplaceAllString(text, "")
	values, err := chart.ParseValues([]byte(laterDocuments.ReplaceAllString(first, "")))
	if v.Merged = laid(v.Merged, values); ref.Kind == secrets.name {
		v.Secrets = append(v.Secrets, texts(map[string]any(values))...)
	}
	return err
}

func (v *Values) setAt(ref valuesReference, text string) error {
	set := strvals.ParseInto
	if !ref.Literal && len(text) > 1 && text[0] == text[len(text)-1] && strings.ContainsAny(text[:1], `'"`) {
		set, text = strvals.ParseIntoString, strings.Trim(text, `'"`)
	}
	if ref.Kind == secrets.name {
		v.Secrets = append(v.Secrets, text)
	}
	if ref.Literal {
		// Unlike Helm's --set-literal, Flux lets the path escape a dot.
		set, text = strvals.ParseIntoString, setSyntax.ReplaceAllString(text, `\$0`)
	}
	if set(ref.TargetPath+"="+text, v.Merged) != nil {
		// The parser's error quotes the value.
		return fmt.Errorf("%s cannot be set at %s, as by Helm's --set", ref.key(), ref.TargetPath)
	}
	return nil
}

func texts(value any) (all []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			all = append(all, texts(field)...)
		}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	case string:
		all = append(all, value)
	}
	return all
}

// valuesText prefers a file's ConfigMap or Secret to the cluster's, unless it is encrypted.
func (o objects) valuesText(ctx context.Context, namespace string, ref valuesReference, v *Values) (text string, found bool, err error) {
	object := named(o.proposed, kind{name: ref.Kind}, namespace, ref.Name)
	if encrypted(object) {
		v.Unseen, object = append(v.Unseen, fmt.Sprintf("the encrypted %s %s", ref.Kind, ref.Name)), nil
	}
	if object == nil {
		if object, err = o.holder(ctx, ref.Kind, namespace, ref.Name); err != nil {
			return "", false, err
		}
	}
	all, err := contents(object)
	if text, found = all[ref.key()]; text == checkout.NotFetched {
		return "", false, fmt.Errorf("%s comes from an address, and hop fetches nothing: copy it into the repository", ref.key())
	}
	return text, found, err
}

// holder reads a ConfigMap or a Secret of the cluster, and gives nil if there is none.
func (o objects) holder(ctx context.Context, itsKind, namespace, name string) (*unstructured.Unstructured, error) {
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	if itsKind == secrets.name {
		resource.Resource = "secrets"
	}
	return o.read(ctx, resource, namespace, name)
}

func (o objects) read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	object, err := o.kube.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
