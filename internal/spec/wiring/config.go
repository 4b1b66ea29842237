package wiring

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
	"github.com/hop-cluster/hop/program/reinstall"
)

const reinstallKey = "reinstall"

// Config holds the project's keys. Values have the types of encoding/json, and any leaf may be a secret.
type Config map[string]any

// Unknown stands for a value that a preview does not know yet.
type Unknown struct{}

// providerSettings are the keys that belong under `hop:`, where Pulumi hands them to the default provider.
var providerSettings = []string{
	"talosconfig", "talosContext", "kubeconfig", "kubeContext", "clusterId", "backupDir", "backupRecipients", "backupStore", "backupKeep",
	"catalogFile", "notify", "heartbeat", "minAge", "ssh", "mirrors",
}

// Settings lists those keys, without their namespace.
func Settings() []string { return slices.Clone(providerSettings) }

// Read takes all of a stack's config, as Pulumi hands it over, and the project's folder. A key of the project is an
// error if it is none of hop's, unless Pulumi.yaml declares it.
func Read(ctx *pulumi.Context, dir string, all map[string]string) (Config, error) {
	file, err := stackconfig.Open(dir, ctx.Project(), ctx.Stack())
	if err != nil {
		return nil, err
	}
	config := Config{}
	var errs []error
	for _, full := range slices.Sorted(maps.Keys(all)) {
		namespace, key, _ := strings.Cut(full, ":")
		switch known := IsKey(key); {
		case namespace != ctx.Project():
			errs = append(errs, misplaced(ctx.Project(), namespace, key))
		case !known && !file.Declares(key):
			errs = append(errs, fmt.Errorf("stack config: %w", unknownKey(key)))
		case known && all[full] != "":
			value, doubts := file.Value(key, all[full], ctx.IsConfigSecret(full))
			config[key], errs = value, append(errs, warn(ctx, doubts))
		}
	}
	return config, errors.Join(errs...)
}

// Add takes in a component's input.
func (c Config) Add(key string, value any) error {
	if key == reinstallKey || !IsKey(key) {
		return spelling.Unknown("input", key, slices.DeleteFunc(Keys(), func(known string) bool { return known == reinstallKey }))
	}
	if c[key] != nil && value != nil {
		return fmt.Errorf("%s is both an input and in the stack config; remove one", key)
	}
	if value != nil && value != "" {
		c[key] = value
	}
	return nil
}

// misplaced catches one of our keys under another namespace. A stack's environment may bring other providers' keys along.
func misplaced(project, namespace, key string) error {
	meant := project
	switch {
	case IsKey(key):
	case slices.Contains(providerSettings, key) && namespace != "hop" && namespace != "kubernetes":
		meant = "hop"
	default:
		return nil
	}
	return fmt.Errorf("stack config: nothing reads %q; did you mean %q?", namespace+":"+key, meant+":"+key)
}

func unknownKey(key string) error {
	if meant := spelling.Nearest(key, slices.Concat(Keys(), providerSettings)); slices.Contains(providerSettings, meant) {
		return fmt.Errorf("unknown key %q; did you mean %q?", key, "hop:"+meant)
	}
	return spelling.Unknown("key", key, Keys())
}

// ReinstallRule is what the key `reinstall` adds to the built-in rule.
func (c Config) ReinstallRule() (reinstall.Rule, error) {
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
