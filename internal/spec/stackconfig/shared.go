package stackconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Pulumi replaces a key of Pulumi.yaml as a whole by the stack's. This file keeps that from dropping a safeguard.

// withSharedRollout lays a stack's rollout over that of Pulumi.yaml, key by key.
func (f File) withSharedRollout(value any) any {
	name := f.fullName("rollout")
	own, isMapping := value.(map[string]any)
	var shared map[string]any
	if !isMapping || !decode(f.shared[name], &shared) {
		return value
	}
	// A window is one setting, but each timeout stands alone.
	if timeouts, given := own["timeouts"].(map[string]any); given {
		sharedTimeouts, _ := shared["timeouts"].(map[string]any)
		fillIn(timeouts, sharedTimeouts)
	}
	fillIn(own, shared)
	for key, written := range fields(f.own[name]) {
		if written.ShortTag() == "!!null" {
			delete(own, key)
		}
	}
	return own
}

func fillIn(own, shared map[string]any) {
	for key, value := range shared {
		if _, given := own[key]; !given {
			own[key] = value
		}
	}
}

// decode goes through JSON, so that the types are those of the values that Pulumi hands over.
func decode(node *yaml.Node, into any) bool {
	var value any
	if node == nil || node.Decode(&value) != nil {
		return false
	}
	text, err := json.Marshal(value)
	return err == nil && json.Unmarshal(text, into) == nil
}

// overridden names the checks, hooks and guarded types of Pulumi.yaml that the stack's own lists would drop.
// They are not merged, since a stack may well have replaced a hook so that it does not run.
func (f File) overridden() error {
	var errs []error
	for _, key := range []string{"checks", "hooks", "reinstall"} {
		own, replaced := f.own[f.fullName(key)]
		if !replaced {
			continue
		}
		kept := safeguards(key, own)
		var lost []string
		for _, one := range safeguards(key, f.shared[f.fullName(key)]) {
			if !slices.ContainsFunc(kept, func(other safeguard) bool { return reflect.DeepEqual(one, other) }) {
				lost = append(lost, one.name)
			}
		}
		if len(lost) > 0 {
			errs = append(errs, fmt.Errorf("stack config: the stack's %s would replace those of Pulumi.yaml, and drop %s. "+
				"Copy them into the stack's file, or take them out of Pulumi.yaml", key, strings.Join(lost, ", ")))
		}
	}
	return errors.Join(errs...)
}

type safeguard struct {
	name string
	// command tells hooks apart. It is never shown, as it may hold a secret.
	command []any
}

func safeguards(key string, node *yaml.Node) (all []safeguard) {
	var (
		entries []struct {
			Name, At string
			Command  any
		}
		rule struct{ Tasks, Hosts []string }
	)
	if key == "reinstall" {
		decode(node, &rule)
	} else {
		decode(node, &entries)
	}
	for _, token := range slices.Concat(rule.Tasks, rule.Hosts) {
		all = append(all, safeguard{name: token})
	}
	for _, entry := range entries {
		if command, _ := entry.Command.([]any); key == "hooks" {
			all = append(all, safeguard{"a hook at " + entry.At, command})
		} else {
			all = append(all, safeguard{name: fmt.Sprintf("the check %q", entry.Name)})
		}
	}
	return all
}
