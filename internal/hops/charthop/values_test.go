package charthop_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/hops/charthop"
)

func TestValuesAsPeopleWriteThem(t *testing.T) {
	r := start(t, "workers: 0")
	t.Run("what looks secret is never shown", func(t *testing.T) { unmarkedSecrets(t, r) })
	t.Run("a pinned image must move with its chart", func(t *testing.T) {
		const pinned = "image: registry.example/keeper:v1.2.0-hotfix-1"
		r.install(t, "keeper", "1.2.0", pinned)
		r.preview(t, r.addon(t, "keeper", "1.3.0", "")).
			fails("block   [version-skew] Deployment keeper-system/keeper: the values pin its image registry.example/keeper at v1.2.0-hotfix-1, but the chart ships v1.3.0.")
		r.preview(t, r.addon(t, "keeper", "1.3.0", "image: registry.example/keeper:v1.3.0-hotfix-1")).passes().omits("version-skew")
	})
	t.Run("a variable does not replace a live value", func(t *testing.T) {
		r.install(t, "filler", "1.2.0", "token: live-token")
		r.preview(t, r.addon(t, "filler", "1.2.0", "token: ${TOKEN}")).fails("block   [values-dropped] token: it holds a placeholder")
	})
}

func unmarkedSecrets(t *testing.T, r *rig) {
	version := func(at, values string) charthop.Hop {
		hop := r.edited(t, "vault", at, withTemplate(`
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  {{- range .Values.extraEnv }}
  {{ .name }}: {{ .value | quote }}
  {{- end }}
  reversed: {{ splitList "" (.Values.dbPassword | default "") | reverse | join "" | quote }}
  builtin-token: builtin-{{ .Chart.Version }}`))
		require.NoError(t, yaml.Unmarshal([]byte(values), &hop.Values))
		return hop
	}
	const values = `{dbPassword: %[1]s-pass, extraEnv: [{name: AWS_SECRET_ACCESS_KEY, value: %[1]s-aws-key}, {name: REGION, value: %[1]s-region},
		{name: HTTPS_PROXY, value: "http://me:%[1]s-login@%[1]s.example"}]}`
	r.installEdited(t, version("1.2.0", "{}"))
	r.apply(t, version("1.2.0", fmt.Sprintf(values, "old"))).passes().omits("old-aws-key", "old-login")
	secrets := []string{"old-aws-key", "new-aws-key", "old-login", "new-login", "ssap-wen", "ssap-dlo", "builtin-1."}

	r.preview(t, version("1.3.0", fmt.Sprintf(values, "new"))).
		passes(`"old-region" -> "new-region"`, "AWS_SECRET_ACCESS_KEY: [secret] -> [secret]", "http://me:[secret]@new.example").omits(secrets...)
	r.preview(t, version("1.3.0", "{dbPassword: old-pass, extraEnv: []}")).passes("AWS_SECRET_ACCESS_KEY: [secret]").omits(secrets...)
}
