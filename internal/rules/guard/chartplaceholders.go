package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// ValuePlaceholders blocks Helm values that were never rendered. Charts do pass variables on to their programs, so a
// variable counts only in the place of a live value, or of a secret. An owner fills its own in.
func ValuePlaceholders(hop ValuesHop) (findings []Finding) {
	if hop.InGit {
		return nil
	}
	for _, key := range unfilledValues("", "", map[string]any(hop.Wanted), map[string]any(hop.Live)) {
		findings = append(findings, Finding{
			Guard: ValuesDropped, Level: Block, Subject: key,
			Seen: "it holds a placeholder that was never filled in, such as ${NAME} or ENC[...]. Helm would take that text as the value.",
			Next: "Render or decrypt the values first, or give this one as a secret of the config.",
		})
	}
	return findings
}

func unfilledValues(path, name string, wanted, live any) (paths []string) {
	switch wanted := wanted.(type) {
	case map[string]any:
		table, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			name := key
			if label, named := wanted["name"].(string); named && key == "value" {
				name = label
			}
			paths = append(paths, unfilledValues(strings.TrimPrefix(path+"."+key, "."), name, wanted[key], table[key])...)
		}
	case []any:
		items, _ := live.([]any)
		for i, item := range wanted {
			var before any
			if len(items) == len(wanted) {
				before = items[i]
			}
			paths = append(paths, unfilledValues(fmt.Sprintf("%s[%d]", path, i), name, item, before)...)
		}
	case string:
		if isUnfilled(name, wanted, live) {
			return []string{path}
		}
	}
	return paths
}

func isUnfilled(name, wanted string, live any) bool {
	was, _ := live.(string)
	variable := !strings.Contains(wanted, "\n") && userfile.Variable.MatchString(wanted) && !userfile.Variable.MatchString(was)
	return wanted != was && (userfile.Ciphertext.MatchString(wanted) || variable && (live != nil && live != "" || secret.Name(name)))
}
