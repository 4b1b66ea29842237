package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/hop-cluster/hop/internal/spelling"
	"github.com/hop-cluster/hop/internal/stackconfig"
	"github.com/hop-cluster/hop/program/reinstall"
)

const reinstallKey = "reinstall"

// stackConfig holds the project's keys. Values have the types of encoding/json, and any leaf may be a secret.
type stackConfig map[string]any

// providerSettings are the keys that belong under `hop:`, where Pulumi hands them to the default provider.
var providerSettings = []string{
	"talosconfig", "talosContext", "kubeconfig", "kubeContext", "clusterId", "backupDir", "backupRecipients", "backupStore", "backupKeep",
	"catalogFile", "notify",
}

// readConfig takes all of the stack's config, as JSON: Pulumi's own reader cannot list keys, so it misses a misspelt one.
func readConfig(ctx *pulumi.Context, encoded string) (config stackConfig, warnings []string, err error) {
	var all map[string]string
	if err := json.Unmarshal([]byte(encoded), &all); err != nil && encoded != "" {
		return nil, nil, fmt.Errorf("reading the stack config: %w", err)
	}
	config = stackConfig{}
	// An older language host does not name the project's folder. It runs the program in its own, which lies just below.
	file := stackconfig.Open(cmp.Or(ctx.RootDirectory(), ".."), ctx.Project(), ctx.Stack())
	var errs []error
	for _, full := range slices.Sorted(maps.Keys(all)) {
		namespace, key, _ := strings.Cut(full, ":")
		switch {
		case namespace != ctx.Project():
			errs = append(errs, misplaced(ctx.Project(), namespace, key))
		case !slices.Contains(knownKeys(), key):
			errs = append(errs, fmt.Errorf("stack config: %w", unknownKey(key)))
		case all[full] == "":
		default:
			value, doubts := file.Value(key, all[full], ctx.IsConfigSecret(full))
			config[key], warnings = value, append(warnings, doubts...)
		}
	}
	return config, warnings, errors.Join(errs...)
}

// misplaced catches one of our keys under another namespace. A stack's environment may bring other providers' keys along.
func misplaced(project, namespace, key string) error {
	meant := project
	switch {
	case slices.Contains(knownKeys(), key):
	case slices.Contains(providerSettings, key) && namespace != "hop" && namespace != "kubernetes":
		meant = "hop"
	default:
		return nil
	}
	return fmt.Errorf("stack config: nothing reads %q; did you mean %q?", namespace+":"+key, meant+":"+key)
}

func unknownKey(key string) error {
	meant := spelling.Nearest(key, slices.Concat(knownKeys(), providerSettings))
	if slices.Contains(providerSettings, meant) {
		meant = "hop:" + meant
	}
	return fmt.Errorf("unknown key %q; did you mean %q?", key, meant)
}

func (c stackConfig) reinstallRule() (reinstall.Rule, error) {
	var rule reinstall.Rule
	lists := map[string]*[]string{"tasks": &rule.Tasks, "hosts": &rule.Hosts, "allow": &rule.Allow}
	fields, isMapping := c[reinstallKey].(map[string]any)
	if c[reinstallKey] != nil && !isMapping {
		return rule, errors.New("reinstall: it must be a mapping with keys from allow, hosts, tasks")
	}
	if err := onlyKeys(fields, slices.Collect(maps.Keys(lists))); err != nil {
		return rule, fmt.Errorf("reinstall: %w", err)
	}
	for key, value := range fields {
		var err error
		if *lists[key], err = stringList(value); err != nil {
			return rule, fmt.Errorf("reinstall.%s: %w", key, err)
		}
	}
	return rule, nil
}

func onlyKeys(fields map[string]any, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, key) {
			return spelling.Unknown("key", key, known)
		}
	}
	return nil
}

func stringList(value any) ([]string, error) {
	items, isList := value.([]any)
	if !isList && value != nil && value != "" {
		return nil, errors.New("it must be a list")
	}
	list := make([]string, len(items))
	for i, item := range items {
		var isString bool
		if list[i], isString = stackconfig.Reveal(item).(string); !isString {
			return nil, fmt.Errorf("item %d must be a string", i)
		}
	}
	return list, nil
}
