package machineconfig_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

func TestAFileOfAnotherKindIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{clusterName: home, talosVersion: v1.13.9, nodes: [{hostname: a}]}": "talhelper's talconfig.yaml",
		"{machine: {token: 'ENC[AES256_GCM,data:a]'}, sops: {version: 3}}":   "encrypted with SOPS",
		"{context: home, contexts: {home: {}}}":                              "a talosconfig",
		"{apiVersion: v1, kind: Config, contexts: [], clusters: []}":         "a kubeconfig",
		"{cluster: {id: a}, secrets: {}, certs: {}}":                         "a secrets bundle",
		"{customization: {}}": "Image Factory schematic",
		"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}": "a Kubernetes object",
		"{TALOS_VERSION: v1.13.9}": "none of the keys machine, cluster and kind",
	} {
		_, err := machineconfig.ParsePatch("patch", []byte(text))
		assert.ErrorContains(t, err, want)
		config, err := machineconfig.Parse([]byte(text))
		require.NoError(t, err)
		assert.ErrorContains(t, config.OtherKind(), want)
	}
}

func TestPlaceholders(t *testing.T) {
	live, err := machineconfig.Parse([]byte("machine: {env: {ODD: '${KEPT}'}}"))
	require.NoError(t, err)
	for text, want := range map[string]string{
		"machine: {token: '${TOKEN}'}":                                                  "machine.token",
		"machine: {token: $TOKEN}":                                                      "machine.token",
		"machine: {time: {servers: ['ntp.${DOMAIN:-example}']}}":                        "machine.time.servers[]",
		"machine: {nodeLabels: {zone: '{{ .zone }}'}}":                                  "machine.nodeLabels.zone",
		"machine: {registries: {mirrors: {'${HOST}': {}}}}":                             "machine.registries.mirrors",
		"{kind: RegistryAuthConfig, name: a, password: 'op://home/registry/password'}":  "RegistryAuthConfig/a.password",
		"machine: {files: [{path: /var/a, content: '${KEY}'}]}":                         "machine.files[/var/a].content",
		`machine: {files: [{path: /var/a, content: "[auth]\npassword = \"${PASS}\""}]}`: "machine.files[/var/a].content",
		`machine: {files: [{path: /var/a, content: "cd ${HOME}\nTOKEN=${TOKEN}"}]}`:     "",
		"machine: {pods: [{spec: {containers: [{args: ['${A}']}]}}]}":                   "",
		"machine: {install: {extraKernelArgs: ['talos.config=https://a/?m=${mac}']}}":   "",
		"machine: {env: {ODD: '${KEPT}', PASSWORD: 'pa$$word$1'}}":                      "",
	} {
		wanted, err := machineconfig.Parse([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(wanted.Placeholders(live), ", "), text)
	}
}
