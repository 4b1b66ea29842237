package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

// savedResource is one of hop's resources in a stack's state.
type savedResource struct {
	URN, ID         string
	Inputs, Outputs map[string]any
	InitErrors      []string
}

// savedResources gives hop's resources by name.
func savedResources(t *testing.T, s *harness.Stack) map[string]savedResource {
	t.Helper()
	var export struct {
		Deployment struct{ Resources []savedResource }
	}
	require.NoError(t, json.Unmarshal([]byte(s.Export(t)), &export))
	byName := map[string]savedResource{}
	for _, resource := range export.Deployment.Resources {
		if strings.Contains(resource.URN, "::hop:index:") {
			byName[resource.URN[strings.LastIndex(resource.URN, "::")+2:]] = resource
		}
	}
	return byName
}

// setFor sets a key of the stack config until the test ends.
func setFor(t *testing.T, s *harness.Stack, key string, value any) {
	t.Helper()
	before, err := os.ReadFile(s.StackFile())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.WriteFile(s.StackFile(), before, 0o600)) })
	s.Set(t, key, value)
}

func TestNothingButAHopTouchesTheCluster(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.12.6, kubernetes: v1.35.2}")
	h.Up(t).Succeeds()
	adopted := savedResources(t, h.Stack)

	t.Run("a refusal fails the preview with its guard and a next step", func(t *testing.T) {
		for _, edit := range []struct{ key, value, guard, next string }{
			{"talosInstallVersion", "v1.13.5", "[reinstall]", "pulumi config set talosInstallVersion v1.12.6"},
			{"talosVersion", "v1.14.2", "[minor-skip]", "pulumi config set talosVersion v1.1"},
			{"kubeVersion", "v1.36.2", "[talos-window]", "Talos v1.13"},
		} {
			t.Run(edit.guard, func(t *testing.T) {
				setFor(t, h.Stack, edit.key, edit.value)
				assert.NotContains(t, h.Preview(t).Fails(edit.guard, edit.next).Output, "unhandled error")
				h.Up(t).Fails(edit.guard)
			})
		}
	})

	t.Run("a mistake in the config is named", func(t *testing.T) {
		for _, mistake := range []struct {
			key     string
			value   any
			message string
		}{
			{"kubeVersion", 1.40, "write all three parts"},
			{"talosVerison", "v1.12.7", `did you mean "talosVersion"?`},
			{"rollout", map[string]any{"timeouts": map[string]any{"nod": "1m"}}, `rollout.timeouts: unknown key "nod"; did you mean "node"?`},
			{"hop:backupdir", "elsewhere", `did you mean "backupDir"?`},
		} {
			t.Run(mistake.key, func(t *testing.T) {
				setFor(t, h.Stack, mistake.key, mistake.value)
				assert.Equal(t, 1, strings.Count(h.Up(t).Fails().Output, mistake.message))
			})
		}
	})

	t.Run("a missing or broken talosconfig gets one message", func(t *testing.T) {
		broken := filepath.Join(t.TempDir(), "talosconfig")
		require.NoError(t, os.WriteFile(broken, []byte("contexts: [\n"), 0o600))
		for _, path := range []string{broken, broken + ".missing"} {
			setFor(t, h.Stack, "hop:talosconfig", path)
			setFor(t, h.Stack, "kubeVersion", "v1.35.9")
			assert.Equal(t, 1, strings.Count(h.Preview(t).Fails().Output, path))
		}
	})

	t.Run("credentials for another cluster are refused", func(t *testing.T) {
		other := labtest.Start(t, "{talos: v1.12.6, kubernetes: v1.35.2}")
		setFor(t, h.Stack, "hop:talosconfig", other.Talosconfig)
		h.Preview(t).Fails("[wrong-cluster]")
		setFor(t, h.Stack, "talosVersion", "v1.12.12")
		h.Up(t).Fails("[wrong-cluster]")
		assert.Empty(t, other.Journal.Entries())
	})

	t.Run("all of that kept the state", func(t *testing.T) {
		assert.Equal(t, adopted, savedResources(t, h.Stack))
	})

	t.Run("rotated credentials replace nothing, and stay secret", func(t *testing.T) {
		path, err := h.IssueTalosconfig(time.Hour, role.Admin)
		require.NoError(t, err)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		h.Set(t, "hop:talosconfig", string(content))
		h.Set(t, "talosVersion", " V1.12.6 ")
		h.Set(t, "hooks", []any{map[string]any{"at": "beforeHop", "command": []any{"echo", h.Secret(t, "marker-of-a-secret")}}})

		shown := h.Up(t).Succeeds().Output
		assert.NotContains(t, shown, "replace")
		assert.NotContains(t, shown, "~ targetVersion")
		shown += h.Export(t)
		_, key, _ := strings.Cut(string(content), "key: ")
		for _, secret := range []string{key[:80], "marker-of-a-secret", base64.StdEncoding.EncodeToString([]byte("marker-of-a-secret"))} {
			assert.NotContains(t, shown, secret)
		}
	})

	t.Run("a forced replacement adopts again", func(t *testing.T) {
		h.Up(t, "--replace", adopted["talos"].URN, "--replace", adopted["kubernetes"].URN).Succeeds("2 replaced")
		h.Preview(t, "--expect-no-changes").Succeeds()
	})

	t.Run("destroy only forgets", func(t *testing.T) {
		h.Destroy(t).Succeeds()
		assert.Empty(t, savedResources(t, h.Stack))
	})

	assert.Empty(t, h.Journal.Entries())
	written, err := h.Kube().CoreV1().ConfigMaps("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=hop"})
	require.NoError(t, err)
	assert.Empty(t, written.Items)
}
