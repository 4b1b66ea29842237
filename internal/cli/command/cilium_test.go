package command

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func adoptValues(t *testing.T, text string) *adoption {
	t.Helper()
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &values))
	a := &adoption{Stack: "acme/infra/home"}
	require.NoError(t, a.addValues(values))
	return a
}

func TestSecretValuesStayOutOfTheFile(t *testing.T) {
	key := base64.StdEncoding.EncodeToString([]byte("-----BEGIN EC PRIVATE KEY-----"))
	a := adoptValues(t, `
tls: {ca: {cert: public, key: `+key+`}}
azure: {clientSecret: s1}
extraConfig: {proxy: "http://me:s3@proxy.example"}
podAnnotations: {example.com/token: s2}
encryption: {ipsec: {secretName: keys}}
hubble: {tls: {server: {existingSecret: certs}}}
tolerations: [{key: dedicated, value: net}]
upgradeCompatibility: "1.20"
resources: null`)

	assert.Equal(t, []entry{
		{Path: "ciliumValuesFiles[0]", Value: "cilium-values.home.yaml"},
		{Path: "ciliumValues.azure.clientSecret", Value: "[secret]", secret: "s1"},
		{Path: "ciliumValues.extraConfig.proxy", Value: "[secret]", secret: "http://me:s3@proxy.example"},
		{Path: `ciliumValues.podAnnotations["example.com/token"]`, Value: "[secret]", secret: "s2"},
		{Path: "ciliumValues.tls.ca.key", Value: "[secret]", secret: key},
	}, a.Entries)
	assert.YAMLEq(t, `
tls: {ca: {cert: public}}
azure: {}
extraConfig: {}
podAnnotations: {}
encryption: {ipsec: {secretName: keys}}
hubble: {tls: {server: {existingSecret: certs}}}
tolerations: [{key: dedicated, value: net}]
upgradeCompatibility: "1.20"
resources: null`, string(a.Files[0].content))
}

func TestValuesWithASecretInAListAreLeftWithTheRelease(t *testing.T) {
	assert.Empty(t, adoptValues(t, `{extraEnv: [{name: HTTPS_PROXY, value: "http://me:s@proxy.example"}]}`).Files)
	a := adoptValues(t, "{operator: {extraEnv: [{name: AWS_SECRET_ACCESS_KEY, value: s}]}}")
	assert.Empty(t, a.Entries)
	assert.Empty(t, a.Files)
	assert.Equal(t, []string{"Cilium's values are left out, since ciliumValues.operator.extraEnv may hold a secret. " +
		"With none given, the release keeps those that it has."}, a.Notes)
}
