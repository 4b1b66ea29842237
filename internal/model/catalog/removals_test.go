package catalog_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/tools"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func TestGoneAPIs(t *testing.T) {
	cat, err := catalog.Load([]byte(`removals: {apis: {storage.k8s.io/v1beta1: {VolumeAttributesClass: 1.38}}}`))
	require.NoError(t, err)
	gone := func(minor int) (kinds []string) {
		for _, api := range cat.Removals.GoneAPIs(version.Line{Major: 1, Minor: minor - 1}, version.Line{Major: 1, Minor: minor}) {
			kinds = append(kinds, api.GroupVersion().String()+" "+api.Kind)
		}
		return kinds
	}
	assert.Equal(t, []string{
		"certificates.k8s.io/v1alpha1 ClusterTrustBundle", "networking.k8s.io/v1beta1 IPAddress", "networking.k8s.io/v1beta1 ServiceCIDR",
		"scheduling.k8s.io/v1alpha2 PodGroup", "scheduling.k8s.io/v1alpha2 Workload",
	}, gone(37), "upstream's markers and the catalog's entries, less what the overlay put off")
	assert.Subset(t, gone(38), []string{"storage.k8s.io/v1beta1 VolumeAttributesClass", "resource.k8s.io/v1beta1 DeviceClass"})

	deviceClass := schema.FromAPIVersionAndKind("resource.k8s.io/v1beta1", "DeviceClass")
	assert.False(t, cat.Removals.Deprecated(deviceClass, version.Line{Major: 1, Minor: 34}))
	assert.True(t, cat.Removals.Deprecated(deviceClass, version.Line{Major: 1, Minor: 35}))
	assert.False(t, cat.Removals.Deprecated(schema.FromAPIVersionAndKind("apps/v1", "Deployment"), version.Line{Major: 1, Minor: 37}))
}

// TestRemovalsAgainstBinaries passes each entry to the real components, since --help hides what is only deprecated.
func TestRemovalsAgainstBinaries(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the control plane's binaries")
	}
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	for _, tool := range []string{"control-plane-1.32", "control-plane-1.33", "control-plane"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			b := findBinaries(t, tool)
			b.checkFlags(t, cat.Removals)
			b.checkGates(t, cat.Removals)
			for plugin, removed := range cat.Removals.AdmissionPlugins {
				b.check(t, removed, "--enable-admission-plugins="+plugin, fmt.Sprintf("plugin %q is unknown", plugin))
			}
			for apiVersion, removed := range cat.Removals.APIVersions {
				b.check(t, removed, "--runtime-config="+apiVersion+"=true", apiVersion+" that has not been registered")
			}
		})
	}
}

// oldestBinaries answer for the flags that went before them too.
var oldestBinaries = version.Line{Major: 1, Minor: 32}

// binaries are the components of one release.
type binaries struct {
	dirs, scratch string
	line          version.Line
}

func findBinaries(t *testing.T, tool string) binaries {
	dirs := toolstest.Need(t, tool)
	b := binaries{dirs: dirs, scratch: t.TempDir()}
	b.line = version.MustParse(strings.TrimPrefix(b.run(t, "kube-apiserver", "--version"), "Kubernetes ")).Line()

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	require.NoError(t, os.WriteFile(filepath.Join(b.scratch, "key"), encoded, 0o600))
	return b
}

func (b binaries) run(t *testing.T, program string, args ...string) string {
	path, err := tools.LookPath(b.dirs, program)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, path, args...)
	command.Dir = b.scratch
	output, _ := command.CombinedOutput()
	require.NoError(t, ctx.Err())
	return strings.ReplaceAll(string(output), `\"`, `"`)
}

func (b binaries) has(date version.Line) bool { return date != version.Line{} && !b.line.Less(date) }

// checkFlags ends each command line with a flag that never existed, so that no component gets as far as starting.
func (b binaries) checkFlags(t *testing.T, removals catalog.Removals) {
	for process, flags := range removals.Flags {
		if _, err := tools.LookPath(b.dirs, string(process)); err != nil {
			t.Logf("this control plane was built without %s", process)
			continue
		}
		var taken []string
		for name, flag := range flags {
			switch {
			case !b.has(flag.Removed):
				taken = append(taken, "--"+name+"=0")
			case flag.Removed == b.line || b.line == oldestBinaries:
				assert.Contains(t, b.run(t, string(process), "--"+name+"=0", "--never-a-flag"), "unknown flag: --"+name)
			}
		}
		assert.Contains(t, b.run(t, string(process), append(taken, "--never-a-flag")...), "unknown flag: --never-a-flag")
	}
}

const noEncryptionConfig = "error reading encryption provider configuration file"

// apiServer gets as far as checking a flag, and then stops at a missing file, before it serves or calls anything.
func (b binaries) apiServer(t *testing.T, flag string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, listener.Close())
	return b.run(t, "kube-apiserver", flag, "--encryption-provider-config=missing", "--etcd-servers=unix://missing",
		"--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", "--secure-port="+port, "--cert-dir=.",
		"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer=test")
}

// check wants a flag refused from its date on, and taken by the minor just before. Earlier ones may not have had it yet.
func (b binaries) check(t *testing.T, date version.Line, flag, refusal string) {
	switch {
	case b.line == date:
		assert.Contains(t, b.apiServer(t, flag), refusal)
	case b.line.Minor+1 == date.Minor:
		assert.Contains(t, b.apiServer(t, flag), noEncryptionConfig, flag)
	}
}

func (b binaries) checkGates(t *testing.T, removals catalog.Removals) {
	var taken, refused []string
	for name, gate := range removals.FeatureGates {
		usual := fmt.Sprintf("%s=%t", name, gate.LockedOff == version.Line{})
		opposite := fmt.Sprintf("%s=%t", name, gate.LockedOff != version.Line{})
		locked := max(gate.LockedOn.Minor, gate.LockedOff.Minor)
		switch {
		case gate.Removed == b.line:
			assert.Contains(t, b.gates(t, usual), "unrecognized feature gate: "+name)
		case locked == b.line.Minor:
			refused = append(refused, opposite)
		case locked == b.line.Minor+1:
			taken = append(taken, opposite)
		case gate.Removed.Minor == b.line.Minor+1:
			taken = append(taken, usual)
		}
	}
	assert.NotRegexp(t, "unrecognized feature gate|feature is locked", b.gates(t, strings.Join(taken, ",")))
	refusals := b.gates(t, strings.Join(refused, ","))
	for _, setting := range refused {
		assert.Contains(t, refusals, "cannot set feature gate "+strings.Replace(setting, "=", " to ", 1))
	}
}

// gates stops the API server sooner than apiServer does, for want of any other flag.
func (b binaries) gates(t *testing.T, gates string) string {
	return b.run(t, "kube-apiserver", "--secure-port=0", "--feature-gates="+gates)
}
