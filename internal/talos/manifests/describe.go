package manifests

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/base/spelling"
)

// listed is how many fields or objects a line names before it counts the rest.
const listed = 4

// differences names the fields in which two versions of an object differ. Only an image is shown with its values.
func differences(before, after *unstructured.Unstructured) []string {
	var images, paths []string
	var walk func(path string, a, b any)
	walk = func(path string, a, b any) {
		if reflect.DeepEqual(a, b) {
			return
		}
		mapA, isMapA := a.(map[string]any)
		mapB, isMapB := b.(map[string]any)
		namedA, namedB := byName(a), byName(b)
		found := len(images) + len(paths)
		switch {
		case isMapA && isMapB:
			for _, key := range keysOf(mapA, mapB) {
				walk(strings.TrimPrefix(path+"."+key, "."), mapA[key], mapB[key])
			}
		case namedA != nil && namedB != nil:
			for _, name := range keysOf(namedA, namedB) {
				walk(path+"["+name+"]", item(namedA, name), item(namedB, name))
			}
		case strings.HasSuffix(path, "].image") && strings.Contains(path, "ontainers["):
			images = append(images, fmt.Sprintf("image %v -> %v", a, b))
		}
		if len(images)+len(paths) == found {
			paths = append(paths, path)
		}
	}
	walk("", content(before), content(after))
	return append(images, paths...)
}

// content is an object less what the API server, its controller and the inventory write on it.
func content(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	annotations := object.GetAnnotations()
	delete(annotations, inventoryAnnotation)
	delete(annotations, "deprecated.daemonset.template.generation")
	delete(annotations, "deployment.kubernetes.io/revision")
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	object.SetGeneration(0)
	delete(object.Object, "status")
	return object.Object
}

// byName indexes a list whose items each have a name of their own. It is nil for anything else.
func byName(value any) map[string]map[string]any {
	list, _ := value.([]any)
	named := map[string]map[string]any{}
	for _, entry := range list {
		fields, _ := entry.(map[string]any)
		if name, ok := fields["name"].(string); ok {
			named[name] = fields
		}
	}
	if len(list) == 0 || len(named) != len(list) {
		return nil
	}
	return named
}

// item is nil, and not a nil map, for a name that is missing.
func item(named map[string]map[string]any, name string) any {
	if fields, ok := named[name]; ok {
		return fields
	}
	return nil
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Lines says what the plan does, a line for each object, and what it leaves alone, a line for each reason.
func (p *Plan) Lines() []string {
	var lines []string
	for _, c := range p.Changes(Create, Update, Prune) {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", c.Action, c.Ref, c.Detail), ": "))
	}
	var reasons []string
	left := map[string][]string{}
	for _, c := range p.Changes(Leave) {
		if left[c.Detail] == nil {
			reasons = append(reasons, c.Detail)
		}
		left[c.Detail] = append(left[c.Detail], c.String())
	}
	for _, reason := range reasons {
		if objects := left[reason]; len(objects) == 1 {
			lines = append(lines, fmt.Sprintf("leave alone %s: %s", objects[0], reason))
		} else {
			lines = append(lines, fmt.Sprintf("leave alone %s; for each, %s", spelling.Some(objects, listed, ", "), reason))
		}
	}
	return lines
}
