package diff

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// normal is a copy of an object in which two ways to write one thing look the same.
func normal(object *unstructured.Unstructured) map[string]any {
	fields := withoutNulls(object.Object).(map[string]any)
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	for _, kept := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		delete(metadata, kept)
	}
	for _, optional := range []string{"labels", "annotations"} {
		if metadata != nil && metadata[optional] == nil {
			metadata[optional] = map[string]any{}
		}
	}

	switch id := Of(object); {
	case id.IsSecret():
		fields["data"] = secretData(fields)
		delete(fields, "stringData")
	case id.IsConfigMap() && fields["data"] == nil:
		fields["data"] = map[string]any{}
	case id.Group == rbacv1.GroupName:
		var role struct {
			Rules    []rbacv1.PolicyRule `json:"rules"`
			Subjects []rbacv1.Subject    `json:"subjects"`
		}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &role) == nil {
			fields["rules"], fields["subjects"] = grants(role.Rules), subjects(role.Subjects)
		}
	}
	return fields
}

// identity is an object with nothing but its name, so that comparing with it lists all the rest.
func identity(object *unstructured.Unstructured) map[string]any {
	bare := &unstructured.Unstructured{}
	bare.SetGroupVersionKind(object.GroupVersionKind())
	bare.SetNamespace(object.GetNamespace())
	bare.SetName(object.GetName())
	return normal(bare)
}

// withoutNulls copies a value. To the API server a null field is an absent one.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if field != nil {
				fields[key] = withoutNulls(field)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutNulls(item)
		}
		return items
	case int64:
		// Larger ones would be rounded, and two of them taken for one.
		if -1<<53 < value && value < 1<<53 {
			return float64(value)
		}
	}
	return value
}

// opaque is a Secret's value. The walk does not look inside it, and it has no way to be printed.
type opaque struct{ encoded string }

func secretData(secret map[string]any) map[string]any {
	all := map[string]any{}
	encoded, _ := secret["data"].(map[string]any)
	for key, value := range encoded {
		all[key] = opaque{fmt.Sprint(value)}
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		all[key] = opaque{base64.StdEncoding.EncodeToString(fmt.Append(nil, value))}
	}
	return all
}

// set is a sorted list of words whose order means nothing.
type set []string

// phrase is text that is printed without quotes.
type phrase string

// grants maps each resource to its verbs, since how rules are grouped and ordered means nothing.
func grants(rules []rbacv1.PolicyRule) map[string]any {
	verbs := map[string]any{}
	for _, rule := range rules {
		for _, target := range targets(rule) {
			step := "[" + target + "]"
			known, _ := verbs[step].(set)
			verbs[step] = set(slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string(known), rule.Verbs)))))
		}
	}
	return verbs
}

func targets(rule rbacv1.PolicyRule) []string {
	all := slices.Clone(rule.NonResourceURLs)
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			resource = strings.TrimSuffix(resource+"."+group, ".")
			if len(rule.ResourceNames) == 0 {
				all = append(all, resource)
			}
			for _, name := range rule.ResourceNames {
				all = append(all, resource+" named "+name)
			}
		}
	}
	return all
}

func subjects(list []rbacv1.Subject) set {
	names := map[string]bool{}
	for _, subject := range list {
		names[ID{Kind: cmp.Or(subject.Kind, rbacv1.UserKind), Namespace: subject.Namespace, Name: subject.Name}.String()] = true
	}
	return slices.Sorted(maps.Keys(names))
}
