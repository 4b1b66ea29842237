package stories_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/outside"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)

// earlier moves every time in a text back. It stands in for the days that pass between two nights.
func earlier(text string, by time.Duration) string {
	return timestamp.ReplaceAllStringFunc(text, func(stamp string) string {
		at, _ := time.Parse(time.RFC3339, stamp)
		return at.Add(-by).Format(time.RFC3339)
	})
}

func editFile(t *testing.T, path string, edit func(string) string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(edit(string(text))), 0o600))
	return string(text)
}

// From the first night on, nothing here is a person's doing: only the feed changes, time passes, and a run is killed.
func TestFleet(t *testing.T) {
	needStories(t)
	const day, versions = 24 * time.Hour, "talos: v1.13.14, kubernetes: v1.36.8, "
	dev, prod := harness.Start(t, "{"+versions+"workers: 1}"), harness.Start(t, "{"+versions+"controlPlanes: 3, workers: 1}")
	feed, receiver, monitor := outside.StartFeed(t), outside.StartReceiver(t), outside.StartReceiver(t)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../examples/fleet")))
	editFile(t, filepath.Join(dir, "shared.yaml"), func(text string) string { return strings.Replace(text, `"0 2 * * *"`, `"0 * * * *"`, 1) })
	fleet := dev.ProjectIn(t, dir)
	for name, value := range map[string]string{
		"TALOSCONFIG_DEV": dev.Talosconfig, "TALOSCONFIG_PROD": prod.Talosconfig, "HOP_NOTIFY": receiver.URL + "/planted", "HOP_HEARTBEAT": monitor.URL + "/planted",
	} {
		fleet.Setenv(name, value)
	}
	fleet.Run(t, "sh", "-c", "(cd dev && hop init) && cd prod && hop init").Succeeds()
	night := append([]string{"up", "--take", "patches", "--yes", "dev", "prod"}, feed.Flags...)
	same := func(text string) string { return text }
	prodBefore := editFile(t, filepath.Join(dir, "prod", "hop.yaml"), same)

	feed.Offer("v1.13.14", "v1.13.15", "v1.14.9")
	fleet.Run(t, "hop", night...).Succeeds("Talos v1.13.15 is not taken. It reaches minAge on", "No changes.")
	assert.Empty(t, slices.Concat(dev.Journal.Entries(), prod.Journal.Entries()))
	assert.Len(t, monitor.Heard(), 1)

	// A week passes, and a still newer patch comes out.
	editFile(t, filepath.Join(dir, "catalog.yaml"), func(text string) string { return earlier(text, 8*day) })
	feed.Offer("v1.13.14", "v1.13.15", "v1.13.16", "v1.14.9")
	devBefore := editFile(t, filepath.Join(dir, "dev", "hop.yaml"), same)
	reboot := dev.Journal.Hold(journal.On("worker-1", journal.Reboot))
	defer reboot.Release()
	run := fleet.Background(t, "hop", night...)
	_, err := reboot.Wait(run.Context(t))
	require.NoError(t, err, run.Output())
	run.Kill()
	reboot.Release()
	assert.Len(t, monitor.Heard(), 1, "the monitor misses this night")
	// The killed job has not committed its edit.
	editFile(t, filepath.Join(dir, "dev", "hop.yaml"), func(string) string { return devBefore })

	fleet.Run(t, "hop", night...).Succeeds("Setting talosVersion to v1.13.15", "Talos v1.13.14 -> v1.13.15 is done", "in 2 runs",
		"Talos v1.13.16 is not taken", "Talos v1.13.15 is not taken. [follows] dev: It has run Talos v1.13.15 for")
	assert.Equal(t, []string{"cp-1", "worker-1"}, dev.Journal.Nodes(journal.Reboot))
	assert.Empty(t, prod.Journal.Entries())
	assert.Contains(t, strings.Join(receiver.Heard(), "\n"), "died with the cluster's lock")
	assert.Regexp(t, `dev +lab +idle +v1.13.15 .*\nprod +lab +idle +v1.13.14`, fleet.Run(t, "hop", "status", "dev", "prod").Succeeds().Stdout)

	// Two more days pass.
	records := dev.Kube().CoreV1().ConfigMaps("kube-system")
	record, err := records.Get(t.Context(), "hop-status", metav1.GetOptions{})
	require.NoError(t, err)
	record.Data["hop.talos"] = earlier(record.Data["hop.talos"], 2*day)
	_, err = records.Update(t.Context(), record, metav1.UpdateOptions{})
	require.NoError(t, err)
	result := fleet.Run(t, "hop", night...).Succeeds("Talos v1.13.14 -> v1.13.15 is done")
	assert.Len(t, prod.Journal.Entries(journal.Reboot), 4)
	assert.Len(t, dev.Journal.Entries(journal.Reboot), 2)
	assert.Len(t, monitor.Heard(), 3)
	assert.Equal(t, strings.Replace(prodBefore, "v1.13.14", "v1.13.15", 1), editFile(t, filepath.Join(dir, "prod", "hop.yaml"), same), "one word has changed")
	assert.NotContains(t, result.Output+strings.Join(receiver.Heard(), "\n"), "planted")
}
