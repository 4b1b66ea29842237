package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// Config is a stack's config as text, with lists and mappings in JSON. The project's own keys have no namespace.
type Config map[string]string

// ParseConfig reads what `pulumi config --json --show-secrets` prints, as the program would, and lists its secrets.
func ParseConfig(project string, file stackconfig.File, printed []byte) (config Config, secrets []string, err error) {
	var entries map[string]struct {
		Value  string
		Secret bool
	}
	if json.Unmarshal(printed, &entries) != nil {
		return nil, nil, errors.New("`pulumi config --json` printed something other than a config")
	}
	config = Config{}
	for key, entry := range entries {
		key = strings.TrimPrefix(key, project+":")
		value, _ := file.Value(key, entry.Value, entry.Secret)
		secrets = append(secrets, stackconfig.Secrets(value)...)
		text, isText := stackconfig.Reveal(value).(string)
		if !isText {
			// The value came from JSON.
			encoded, _ := json.Marshal(value)
			text = string(encoded)
		}
		config[key] = text
	}
	return config, secrets, nil
}

// Decode reads a list or a mapping, and leaves the target alone where the key is not set.
// Only the shape is checked here: the program and the provider name misspelt keys.
func (c Config) Decode(key string, into any) error {
	if c[key] == "" || json.Unmarshal([]byte(c[key]), into) == nil {
		return nil
	}
	// The library's error may quote the value, which may be secret.
	return fmt.Errorf("stack config: %s does not have the right shape; `pulumi preview` names the mistake", key)
}

// Lookup finds the text at a key, or at a path in one such as addons[0].version.
func (c Config) Lookup(path string) (string, bool) {
	if value, isKey := c[path]; isKey {
		return value, value != ""
	}
	steps, err := resource.ParsePropertyPath(path)
	var whole any
	if err != nil || len(steps) < 2 || c.Decode(fmt.Sprint(steps[0]), &whole) != nil {
		return "", false
	}
	value, found := steps[1:].Get(resource.NewPropertyValue(whole))
	if !found {
		return "", false
	}
	return fmt.Sprint(value.Mappable()), true
}

// Settings are the provider's.
func (c Config) Settings() (spec.Settings, error) {
	settings := spec.Settings{
		Talosconfig: c["hop:talosconfig"], TalosContext: c["hop:talosContext"],
		Settings: session.Settings{
			Kubeconfig: c["hop:kubeconfig"], KubeContext: c["hop:kubeContext"],
			ClusterID: c["hop:clusterId"], BackupDir: c["hop:backupDir"], CatalogFile: c["hop:catalogFile"],
		},
	}
	settings.Backups.Bucket = c["hop:backupStore"]
	err := errors.Join(c.Decode("hop:backupRecipients", &settings.Backups.Recipients), c.Decode("hop:backupKeep", &settings.Backups.Keep))
	return settings, err
}

// Waivers are those that the operator has written. One that could never hold is an error, as it is in a preview.
func (c Config) Waivers() ([]policy.Waiver, error) {
	var waivers []policy.Waiver
	var named []struct{ Name string }
	if err := errors.Join(c.Decode("waivers", &waivers), c.Decode("checks", &named)); err != nil {
		return nil, err
	}
	var checks []policy.Check
	for _, check := range named {
		checks = append(checks, policy.Check{Name: check.Name})
	}
	return waivers, guard.ValidateWaivers(waivers, checks)
}

// Version is a component's version in the config.
type Version struct {
	// Path is the key, or the path in one, that holds it.
	Path  string
	Value string
	// Escorted is true where the stack leaves the apply to the chart's owner.
	Escorted bool
}

// Addon is an entry of `addons`.
type Addon struct{ Chart, Version, Repository, AppliedBy string }

// Addons are those that the config lists.
func (c Config) Addons() (addons []Addon, err error) {
	err = c.Decode("addons", &addons)
	return addons, err
}

// Versions finds those of each component that the stack manages. A chart has one for each release, the lowest first.
func (c Config) Versions(cat *catalog.Catalog) (map[cluster.Component][]Version, error) {
	versions := map[cluster.Component][]Version{}
	for _, component := range cat.Names() {
		if key, ok := route.ConfigKey(component); ok && c[key] != "" {
			versions[component] = []Version{{key, c[key], component == cluster.Cilium && c["ciliumAppliedBy"] == "owner"}}
		}
	}
	addons, err := c.Addons()
	if err != nil {
		return nil, err
	}
	for i, addon := range addons {
		if component := cat.OfChart(addon.Chart); addon.Version != "" {
			versions[component] = append(versions[component], Version{fmt.Sprintf("addons[%d].version", i), addon.Version, addon.AppliedBy == "owner"})
		}
	}
	for _, releases := range versions {
		slices.SortStableFunc(releases, func(a, b Version) int {
			first, _ := version.Parse(a.Value)
			second, _ := version.Parse(b.Value)
			return first.Compare(second)
		})
	}
	return versions, nil
}
