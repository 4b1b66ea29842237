package secret

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`AWS_SECRET_ACCESS_KEY adminPassword PGPASSWORD db_pass clientSecret secret example.com/token TS_AUTHKEY
		apiKey api-key APIKey STRIPE_KEY --bind-password passwordHash tokenBase64 SENTRY_DSN SECRET_KEY_BASE Authorization credentials`) {
		assert.True(t, Name(name), name)
	}
	for name := range strings.FieldsSeq(`key topologyKey existingSecret secretName imagePullSecret tlsSecret passwordKey passwordFile tokenTTL
		automountServiceAccountToken SSH_PUBLIC_KEY bypass hubble-tls-key-file policy-secrets-namespace passwordSecret`) {
		assert.False(t, Name(name), name)
	}
}

func TestSecretsWithinATextAreAlwaysMasked(t *testing.T) {
	for text, want := range map[string]string{
		"http://proxy:p@ss@proxy.example:3128":               "http://proxy:[secret]@proxy.example:3128",
		"redis://:hunter2@redis":                             "redis://:[secret]@redis",
		"app:hunter2@tcp(db:3306)/app":                       "app:[secret]@tcp(db:3306)/app",
		"--user=admin --password=admin --debug":              "--user=admin --password=[secret] --debug",
		"--url=https://example.com/hook?access_token=a1&x=y": "--url=https://example.com/hook?access_token=[secret]&x=y",
		"Server=db;Password='a b';Timeout=5":                 "Server=db;Password='[secret]';Timeout=5",
		"--token=YWJjZA==":                                   "--token=[secret]",
		"--token=a=b?c":                                      "--token=[secret]",
		"sent Bearer abcdefghijklmnop0123":                   "sent Bearer [secret]",
		"a -----BEGIN PRIVATE KEY-----\nAAAA":                "a [secret]",
	} {
		assert.Equal(t, want, Mask{}.Text(text))
	}
	for _, text := range []string{
		"quay.io/cilium/cilium:v1.19.6@sha256:0123456789abcdef", "--enable-token=true", "--password=$(PASSWORD)", "ssh://git@example.com/repo",
		"--tls-secret=certs", "--token=/var/run/token",
	} {
		assert.Equal(t, text, Mask{}.Text(text))
	}
}

func TestFind(t *testing.T) {
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(`
extraEnv: [{name: AWS_SECRET_ACCESS_KEY, value: one}, {name: REGION, value: north}, {name: HTTPS_PROXY, value: "http://me:two@proxy"}]
args: [--password, three, --token, --verbose, --level, high]
db: {password: {value: four}, existingSecret: login, secretKey: password}
pin: {password: 5555}
config: "user: me\npassword: six\n[smtp]\napi_key = seven\n"
token: {enabled: true, path: /token}`), &values))
	assert.ElementsMatch(t, []string{"one", "two", "three", "four", "5555", "5555", "six", "seven"}, Find("", values))
}

func TestAPlainWordIsHiddenOnlyAsAWholeValue(t *testing.T) {
	mask := NewMask([]string{"marked"}).With([]string{"postgres", "Tr0ub4dor"})
	assert.Equal(t, Masked, mask.Text("postgres"))
	assert.Equal(t, "postgres-0 [secret] [secret]", mask.Text("postgres-0 Tr0ub4dor marked"))
}

// Monitoring charts hold megabytes of dashboards and rules in ConfigMaps.
func BenchmarkFindInADashboard(b *testing.B) {
	const panel = `  "expr": "sum(rate(http_requests_total{job=\"api\", code=~\"5..\"}[5m])) by (pod)",` + "\n" + `  "url": "https://grafana.example/d/a?orgId=1",` + "\n"
	dashboard := strings.Repeat(panel, 1<<20/len(panel))
	b.SetBytes(int64(len(dashboard)))
	for b.Loop() {
		require.Empty(b, Find("dashboard.json", dashboard))
	}
}
