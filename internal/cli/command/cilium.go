package command

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// addCilium adopts Cilium's Helm release, if there is one and nobody else owns it.
func (a *adoption) addCilium(ctx context.Context, conn *session.Session, at versions.Running, workloads *cluster.Workloads) error {
	i := slices.IndexFunc(workloads.DaemonSets, func(set appsv1.DaemonSet) bool { return set.Name == "cilium" })
	if i < 0 {
		return nil
	}
	marks := workloads.DaemonSets[i].Annotations
	name, namespace := marks["meta.helm.sh/release-name"], marks["meta.helm.sh/release-namespace"]
	if owner := at.Owners[cluster.Cilium]; owner != "" {
		a.note("Cilium is left out: %s manages it. To have hop escort its upgrades, set ciliumAppliedBy to owner and ciliumVersion to %s.", owner, at.Lowest[cluster.Cilium])
		return nil
	} else if name == "" {
		a.note("Cilium is left out: it is no Helm release, and may come from Talos's inline manifests.")
		return nil
	}
	release, err := charthop.Installed(ctx, conn, name, namespace)
	if err != nil {
		return err
	}
	a.set("ciliumVersion", release.Version.String())
	if name != "cilium" {
		a.set("ciliumReleaseName", name)
	}
	if namespace != "kube-system" {
		a.set("ciliumNamespace", namespace)
	}
	return a.addValues(release.Values)
}

// addValues writes the values to a file, where their types and nulls survive as they would not in Pulumi's config.
// Those that look secret go into the config, encrypted.
func (a *adoption) addValues(values map[string]any) error {
	if len(values) == 0 {
		return nil
	}
	secrets, unmoved := takeSecrets(values, "", "ciliumValues")
	if a.Stack == "" && len(secrets) > 0 {
		// A hop.yaml encrypts nothing.
		unmoved = append(unmoved, secrets[0].Path)
	}
	if len(unmoved) > 0 {
		a.note("Cilium's values are left out, since %s may hold a secret. With none given, the release keeps those that it has.", unmoved[0])
		return nil
	}
	text, err := yaml.Marshal(values)
	if err != nil {
		return fmt.Errorf("writing Cilium's values: %w", err)
	}
	file := newFile{Name: "cilium-values." + path.Base(a.Stack) + ".yaml", content: text}
	if a.Stack == "" {
		file.Name = "cilium-values.yaml"
	}
	a.Files = append(a.Files, file)
	a.set("ciliumValuesFiles[0]", file.Name)
	a.Entries = append(a.Entries, secrets...)
	a.note("Cilium's values are in %s, without any that look like keys or passwords. Look it over for other secrets before you commit it.", file.Name)
	return nil
}

var plainKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

// takeSecrets moves the secret leaves out of the values. A list cannot be split between two sources of values, and a
// secret in the stack config is always text, so a secret list or number is only named.
func takeSecrets(values map[string]any, name, at string) (secrets []entry, unmoved []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		here := fmt.Sprintf("%s[%q]", at, key)
		if plainKey.MatchString(key) {
			here = at + "." + key
		}
		if table, isTable := values[key].(map[string]any); isTable {
			below, others := takeSecrets(table, key, here)
			secrets, unmoved = append(secrets, below...), append(unmoved, others...)
			continue
		}
		// The key "value" takes its meaning from the keys around it.
		alone := map[string]any{key: values[key]}
		if key == "value" {
			alone["name"] = values["name"]
		}
		switch text, isText := values[key].(string); {
		case len(secret.Find(name, alone)) == 0:
		case isText:
			secrets = append(secrets, entry{Path: here, Value: secret.Masked, secret: text})
			delete(values, key)
		default:
			unmoved = append(unmoved, here)
		}
	}
	return secrets, unmoved
}
