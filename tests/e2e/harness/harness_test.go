package harness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/plane"
)

func TestHarness(t *testing.T) {
	t.Setenv("HELM_REPOSITORY_CONFIG", "the-users-own")
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, cilium: {version: 1.18.10}}")

	t.Run("Pulumi reads the config as it was set", func(t *testing.T) {
		h.Set(t, "ciliumValues", map[string]any{"upgradeCompatibility": "1.20", "token": h.Secret(t, "hidden")})
		h.SetYAML(t, "{talosInstallVersion: null, 'hop:clusterId': abc}")
		shown := h.Pulumi(t, "config", "--show-secrets").Succeeds(`{"token":"hidden","upgradeCompatibility":"1.20"}`, "hop:clusterId", "v1.35.2")
		assert.NotContains(t, shown.Output, "talosInstallVersion")
	})

	t.Run("the user's own settings stay outside", func(t *testing.T) {
		assert.Equal(t, h.Kubeconfig+"\n", h.Run(t, "sh", "-c", "echo $KUBECONFIG $HELM_REPOSITORY_CONFIG").Stdout)
	})

	t.Run("another project has a stack of its own", func(t *testing.T) {
		other := h.YAMLStack(t, "outputs: {answer: 42}")
		other.Up(t).Succeeds().HasNoWarning()
		assert.Equal(t, map[string]any{"answer": 42.0}, other.Outputs(t))
	})

	t.Run("a command hears Ctrl-C, and its status comes back", func(t *testing.T) {
		p := h.Background(t, "sh", "-c", "trap 'echo stopping >&2; exit 3' INT; echo waiting; while :; do sleep 0.05; done")
		p.WaitFor(t, "waiting")
		assert.False(t, p.KillProvider())
		p.Interrupt()
		result := p.Wait(t)
		assert.Equal(t, 3, result.Status)
		assert.Equal(t, "stopping\n", result.Stderr)
	})

	t.Run("the provider can be killed at a write", func(t *testing.T) {
		h.SetYAML(t, "{talosVersion: v1.13.9, kubeVersion: null, ciliumVersion: null, ciliumValues: null, ciliumRepository: null, 'hop:clusterId': null}")
		reached, release := make(chan struct{}, 1), make(chan struct{})
		defer close(release)
		defer h.Plane.Intercept(func(plane.Write, func() int) {
			select {
			case reached <- struct{}{}:
				<-release
			case <-release:
			}
		})()
		p := h.StartUp(t)
		select {
		case <-reached:
		case <-p.Done():
			t.Fatal(p.Output())
		}
		assert.True(t, p.KillProvider())
		p.Wait(t).Fails()
	})

	t.Run("a mark hides what came before", func(t *testing.T) {
		require.NoError(t, h.StopNode("cp-1"))
		since := h.Mark()
		assert.NotEmpty(t, h.Journal.Entries())
		assert.Empty(t, since())
	})
}
