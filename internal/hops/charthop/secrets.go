package charthop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// newMask hides the marked values, and all that looks secret in the release's values.
func (st *releaseState) newMask() secret.Mask {
	found := slices.Clone(st.unmarked)
	for _, revision := range st.release.History {
		found = append(found, secret.Find("", map[string]any(revision.Values))...)
	}
	return secret.NewMask(st.secrets()).With(found)
}

// secretsIn lists what looks secret in objects.
func secretsIn(sets ...diff.Objects) (found []string) {
	for _, objects := range sets {
		for id, object := range objects {
			// A CRD only describes fields, and a Secret's data is never shown.
			if !id.IsCRD() && !id.IsSecret() {
				found = append(found, secret.Find("", object.Object)...)
			}
		}
	}
	return found
}

// secrets are the marked values, and what the release's revisions hold in their places: rotating a secret must not
// show the one before it.
func (st *releaseState) secrets() []string {
	secrets := slices.Clone(st.SecretValues)
	for _, revision := range st.release.History {
		secrets = append(secrets, st.predecessors(map[string]any(st.values), map[string]any(revision.Values))...)
	}
	return secrets
}

func (st *releaseState) predecessors(now, before any) (found []string) {
	switch now := now.(type) {
	case map[string]any:
		table, _ := before.(map[string]any)
		for key, value := range now {
			found = append(found, st.predecessors(value, table[key])...)
		}
	case []any:
		items, _ := before.([]any)
		for i, item := range items[:min(len(items), len(now))] {
			found = append(found, st.predecessors(now[i], item)...)
		}
	default:
		if before != nil && isAmong(st.SecretValues, now) {
			found = append(found, fmt.Sprint(before))
		}
	}
	return found
}

func isAmong(secrets []string, leaf any) bool {
	return leaf != nil && leaf != "" && slices.Contains(secrets, fmt.Sprint(leaf))
}

// replaceSecrets copies values with a stand-in for each secret leaf.
func (st *releaseState) replaceSecrets(value any, standIn func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		table := make(map[string]any, len(value))
		for key, field := range value {
			table[key] = st.replaceSecrets(field, standIn)
		}
		return table
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = st.replaceSecrets(item, standIn)
		}
		return items
	}
	if isAmong(st.SecretValues, value) || isAmong(st.unmarked, value) {
		return standIn(value)
	}
	return value
}

// renderDecoys renders with other secrets, and is nil if there are none. Whatever then comes out differently derives
// from a secret, however the chart encoded, hashed or cut it.
func (p *rollout) renderDecoys() *chart.Rendering {
	attempt := func(secrets ...string) *chart.Rendering {
		decoy := p.decoy(secrets)
		if decoy.Equal(p.values) {
			return nil
		}
		rendering, _ := p.render(decoy)
		return rendering
	}
	secrets := slices.Concat(p.SecretValues, p.unmarked)
	if rendering := attempt(secrets...); rendering != nil {
		return rendering
	}
	// A secret that the chart parses, as it does a CA's key, takes no decoy. The mask still finds it as text.
	return attempt(slices.DeleteFunc(secrets, func(secret string) bool { return attempt(secret) == nil })...)
}

// decoy is the values with some secrets changed, but kept in shape.
func (st *releaseState) decoy(secrets []string) cluster.Values {
	return st.replaceSecrets(map[string]any(st.values), func(secret any) any {
		if !slices.Contains(secrets, fmt.Sprint(secret)) {
			return secret
		}
		switch secret := secret.(type) {
		case float64:
			return secret + 1
		case string:
			return strings.Map(shifted, secret)
		}
		return secret
	}).(map[string]any)
}

func shifted(r rune) rune {
	for _, alphabet := range []string{"abcdefghijklmnopqrstuvwxyza", "ABCDEFGHIJKLMNOPQRSTUVWXYZA", "01234567891"} {
		if i := strings.IndexRune(alphabet, r); i >= 0 {
			return rune(alphabet[i+1])
		}
	}
	return r
}

// digest identifies the values for a waiver. It is printed, so secrets stay out of it: a weak one could be guessed.
func (st *releaseState) digest() string {
	// The values were read from JSON.
	text, _ := json.Marshal(st.replaceSecrets(map[string]any(st.values), func(any) any { return secret.Masked }))
	return fmt.Sprintf("values-%.5x", sha256.Sum256([]byte(secret.Mask{}.Text(string(text)))))
}
