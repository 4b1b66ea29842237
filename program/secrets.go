package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"go.yaml.in/yaml/v3"
)

// secret is a leaf of the config that must stay secret.
type secret struct{ value any }

func reveal(value any) any {
	if s, ok := value.(secret); ok {
		return s.value
	}
	return value
}

// stackFile is the config as it is written down, with its secrets still encrypted.
type stackFile struct{ Config map[string]any }

// readStackFile gives nothing where the file is elsewhere, which only makes more of the config secret.
func readStackFile(ctx *pulumi.Context) stackFile {
	var file stackFile
	// An older language host does not name the project's folder. It runs the program in its own, which lies just below.
	text, err := os.ReadFile(filepath.Join(cmp.Or(ctx.RootDirectory(), ".."), "Pulumi."+ctx.Stack()+".yaml"))
	if err != nil || yaml.Unmarshal(text, &file) != nil {
		return stackFile{}
	}
	return file
}

// value finds a key, which may be written with or without its namespace.
func (f stackFile) value(full, short string) any {
	if value, ok := f.Config[full]; ok {
		return value
	}
	return f.Config[short]
}

// markSecrets makes a secret of every leaf, except those that the stack's file shows in clear at the same place.
//
// Pulumi tells a program only that a key holds a secret somewhere. hop masks secret values wherever a chart renders
// them, so taking all leaves for secret would blot out every "true" in the diff.
func markSecrets(value, written any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		inClear, _ := written.(map[string]any)
		for key, entry := range value {
			value[key] = markSecrets(entry, inClear[key])
		}
		return value
	case []any:
		inClear := make([]any, len(value))
		if list, ok := written.([]any); ok {
			copy(inClear, list)
		}
		for i, item := range value {
			value[i] = markSecrets(item, inClear[i])
		}
		return value
	}
	if whole, ok := written.(int); ok {
		written = float64(whole)
	}
	if written != nil && fmt.Sprint(written) == fmt.Sprint(value) {
		return value
	}
	return secret{value}
}

func toInput(value any) pulumi.Input {
	switch value := value.(type) {
	case secret:
		return pulumi.ToSecret(value.value)
	case map[string]any:
		entries := pulumi.Map{}
		for key, entry := range value {
			entries[key] = toInput(entry)
		}
		return entries
	case []any:
		items := make(pulumi.Array, len(value))
		for i, item := range value {
			items[i] = toInput(item)
		}
		return items
	}
	return pulumi.Any(value)
}
