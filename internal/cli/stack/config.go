package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

// settingsNamespace begins the keys of the provider's settings.
const settingsNamespace = "hop:"

// parseConfig reads what `pulumi config --json --show-secrets` prints, as the program would.
func parseConfig(project string, file stackconfig.File, printed []byte) (map[string]any, error) {
	var entries map[string]struct {
		Value  string
		Secret bool
	}
	if json.Unmarshal(printed, &entries) != nil {
		return nil, errors.New("`pulumi config --json` printed something other than a config")
	}
	config := map[string]any{}
	for key, entry := range entries {
		if key = strings.TrimPrefix(key, project+":"); entry.Value != "" {
			config[key], _ = file.Value(key, entry.Value, entry.Secret)
		}
	}
	return config, nil
}

// Lookup finds the text at a key, or at a path in one such as addons[0].version.
func (s *Stack) Lookup(path string) (string, bool) { return shape.Lookup(s.Config, path) }

// Secrets are the values in the config that are secret.
func (s *Stack) Secrets() []string { return stackconfig.Secrets(s.Config) }

// Settings are the provider's.
func (s *Stack) Settings() (spec.Settings, error) {
	own := map[string]any{}
	for _, name := range wiring.Settings() {
		own[name] = s.Config[settingsNamespace+name]
	}
	settings, err := spec.LoadSettings(own, s.Dir)
	if err != nil {
		return settings, fmt.Errorf("stack config: %s%w", settingsNamespace, err)
	}
	return settings, nil
}

// Spec reads hop's keys. The program and the provider name misspelt ones.
func (s *Stack) Spec() (*spec.Cluster, error) {
	keys := maps.Clone(s.Config)
	maps.DeleteFunc(keys, func(key string, _ any) bool { return !wiring.IsKey(key) })
	c, err := spec.Load(keys, s.Dir)
	if err != nil {
		return nil, fmt.Errorf("stack config: %w", err)
	}
	return c, nil
}
