package notify_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/notify"
	"github.com/hop-cluster/hop/tests/lab/outside"
)

func TestSend(t *testing.T) {
	live, dead := outside.StartReceiver(t), outside.StartReceiver(t)
	dead.Close()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"error": %q}`, r.URL.Path)
	}))
	defer echo.Close()
	ntfy := func(server string) string {
		return strings.Replace(server, "http", "ntfy", 1) + "/planted-topic?scheme=http"
	}

	receivers := notify.Receivers{live.URL + "/planted-token", ntfy(live.URL), dead.URL + "/planted-token", ntfy(echo.URL)}
	require.NoError(t, receivers.Validate())
	assert.Empty(t, live.Heard())
	err := receivers.Send("pod @everyone <!channel> failed")
	require.ErrorContains(t, err, "hop:notify[2] was not told: connection refused\nhop:notify[3] was not told")
	assert.NotContains(t, err.Error(), "planted")
	assert.Equal(t, slices.Repeat([]string{"pod @\u200beveryone <!\u200bchannel> failed"}, 2), live.Heard())
}

func TestValidate(t *testing.T) {
	require.NoError(t, notify.Receivers{"discord://token@123456789", " https://hooks.example/x\n", "slack://hook:T00000000-B00000000-XXXXXXXXXXXXXXXXXXXXXXXX@webhook"}.Validate())
	for _, url := range []string{"", "planted", "nfty://host/planted", "https://", "slack://planted@webhook", "ntfy://host/planted?colour=red", "https://plan ted/%"} {
		err := notify.Receivers{"https://hooks.example", url}.Validate()
		require.ErrorContains(t, err, "hop:notify[1] ", url)
		assert.NotContains(t, err.Error(), "planted")
	}
}
