package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestValuesThatWereNeverRendered(t *testing.T) {
	var hop guard.ValuesHop
	require.NoError(t, yaml.Unmarshal([]byte("{host: a.example, kept: '${A}', env: [{name: ZONE, value: north}]}"), &hop.Live))
	require.NoError(t, yaml.Unmarshal([]byte(`{host: 'a.${DOMAIN}', kept: '${B}', env: [{name: ZONE, value: '${ZONE}'}], password: '${PASSWORD}',
  sealed: 'ENC[AES256_GCM,data:a]', dashboard: '${datasource}', name: '{{ .Release.Name }}'}`), &hop.Wanted))
	var subjects []string
	for _, finding := range guard.ValuePlaceholders(hop) {
		subjects = append(subjects, finding.Subject)
	}
	assert.Equal(t, []string{"env[0].value", "host", "password", "sealed"}, subjects)
	hop.InGit = true
	assert.Empty(t, guard.ValuePlaceholders(hop))
}
