// Package outside starts, on loopback, the servers that hop talks to beside the cluster.
package outside

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func tool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + name)
	}
	return toolstest.Need(t, name)
}

var listening = regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`)

// serve runs a server that picks its own port and logs it, until stop is called or the test ends.
func serve(t testing.TB, program string, args ...string) (address string, stop func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, []string{"HOME=" + t.TempDir()}
	child, err := tools.StartChild(cmd)
	require.NoError(t, err)
	t.Cleanup(child.Kill)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text, _ := os.ReadFile(log.Name())
		address = string(listening.Find(text))
		assert.NotEmpty(t, address, "%s", text)
	}, time.Minute, 50*time.Millisecond)
	return "http://" + address, child.Kill
}

// Bucket is an S3 server, which is rclone's, with one bucket.
type Bucket struct {
	// URL is as hop:backupStore takes it, and Dir is where the bucket's files lie.
	URL, Dir string
	Stop     func()
}

// BucketSecret is the secret key in a bucket's URL.
const BucketSecret = "planted-bucket-secret"

// StartBucket runs until the test ends.
func StartBucket(t testing.TB) Bucket {
	t.Helper()
	b := Bucket{Dir: filepath.Join(t.TempDir(), "backups")}
	require.NoError(t, os.Mkdir(b.Dir, 0o700))
	endpoint, stop := serve(t, filepath.Join(tool(t, "rclone"), "rclone"), "serve", "s3", filepath.Dir(b.Dir), "--addr=127.0.0.1:0", "--auth-key=lab,"+BucketSecret, "--dir-cache-time=20ms")
	b.URL, b.Stop = "s3://lab:"+BucketSecret+"@backups/home?region=us-east-1&endpoint="+endpoint, stop
	return b
}

// Alertmanager is the real one, with no Prometheus and no receiver.
type Alertmanager struct {
	URL  string
	Stop func()
}

// StartAlertmanager runs until the test ends.
func StartAlertmanager(t testing.TB) Alertmanager {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(config, []byte("{route: {receiver: none}, receivers: [{name: none}]}"), 0o600))
	// Debian's build finds its templates only in /usr/share, so it gets a view of its own.
	address, stop := serve(t, "unshare", "--map-root-user", "--mount", "/bin/sh", "-c",
		`mount --bind "$0/usr/share" /usr/share && exec "$0/usr/bin/prometheus-alertmanager" "$@"`, tool(t, "alertmanager"),
		"--config.file="+config, "--storage.path="+dir, "--web.listen-address=127.0.0.1:0", "--cluster.listen-address=")
	return Alertmanager{address, stop}
}

// Call posts a body, or without one gets, and returns the answer.
func (a Alertmanager) Call(t testing.TB, path, body string) string {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.Context(), method, a.URL+"/api/v2/"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", answer)
	return string(answer)
}

// Fire starts an alert, as Prometheus would. The labels are the inside of a JSON object.
func (a Alertmanager) Fire(t testing.TB, labels string, began time.Time) (resolve func()) {
	t.Helper()
	until := func(end time.Time) {
		a.Call(t, "alerts", fmt.Sprintf(`[{"labels": {%s}, "startsAt": %q, "endsAt": %q}]`, labels, began.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano)))
	}
	until(time.Now().Add(time.Hour))
	return func() { until(time.Now()) }
}

// Silence is one that is in force.
type Silence struct {
	ID, Comment string
	EndsAt      time.Time
	Status      struct{ State string }
}

// Silences leaves out those that have expired.
func (a Alertmanager) Silences(t testing.TB) (all []Silence) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(a.Call(t, "silences", "")), &all))
	return slices.DeleteFunc(all, func(s Silence) bool { return s.Status.State == "expired" })
}

// Receiver takes notifications at any path.
type Receiver struct {
	*httptest.Server
	mu    sync.Mutex
	heard []string
}

// StartReceiver runs until the test ends.
func StartReceiver(t testing.TB) *Receiver {
	r := &Receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // A message that is cut short fails its test.
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heard = append(r.heard, string(body))
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(r.Close)
	return r
}

// Heard lists the messages so far.
func (r *Receiver) Heard() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.heard)
}

// Feed is an Image Factory that lists some Talos versions.
type Feed struct {
	// Flags have hop read this feed, and no other.
	Flags    []string
	versions atomic.Pointer[[]string]
}

// StartFeed runs until the test ends. It fails every request until Offer is called.
func StartFeed(t testing.TB) *Feed {
	f := &Feed{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if versions := f.versions.Load(); versions == nil || json.NewEncoder(w).Encode(*versions) != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	f.Flags = []string{"--factory=" + server.URL, "--kubernetes-releases=", "--repository=cilium="}
	return f
}

// Offer replaces the list.
func (f *Feed) Offer(versions ...string) { f.versions.Store(&versions) }
