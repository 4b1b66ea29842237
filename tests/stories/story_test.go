// Package stories_test carries out the upgrades in examples/ from start to end, through the real Pulumi CLI or a hop.yaml.
package stories_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

// story is a lab that runs an example's scenario.yaml.
type story struct {
	*harness.Harness
	dir string
	// noPulumi is true where the stack is a hop.yaml.
	noPulumi bool
}

func needStories(t *testing.T) {
	if os.Getenv("HOP_STORIES") != "1" {
		t.Skip("`make stories` runs this")
	}
	t.Parallel()
}

// tell starts the lab of examples/<name>.
func tell(t *testing.T, name string) story {
	needStories(t)
	dir, err := filepath.Abs(filepath.Join("..", "..", "examples", name))
	require.NoError(t, err)
	return story{Harness: harness.StartFile(t, filepath.Join(dir, "scenario.yaml")), dir: dir}
}

// configure sets the stack's config from the example's stack.yaml. Each ${NAME} in it stands for something that only
// a running lab has, such as a site's address. It returns the config, for a story that goes on to add to a list.
func (s story) configure(t *testing.T, names map[string]string) map[string]any {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, "stack.yaml"))
	require.NoError(t, err)
	filled := string(text)
	for name, value := range names {
		filled = strings.ReplaceAll(filled, "${"+name+"}", value)
	}
	var file struct{ Config map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(filled), &file))
	for key, value := range file.Config {
		require.NotRegexp(t, `\$\{[A-Z_]+\}`, fmt.Sprint(value), "in %s", key)
		s.Set(t, key, value)
	}
	return file.Config
}

// chapter is a subtest with an empty journal. Each builds on the one before, so a failure ends the story.
func (s story) chapter(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	s.Journal.Clear()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// stopped wants a preview that fails, prints each text and touches nothing.
func (s story) stopped(t *testing.T, texts ...string) harness.Result {
	t.Helper()
	since := s.Mark()
	result := s.Preview(t).Fails(texts...)
	assert.Empty(t, since())
	return result
}

// hop sets a version, previews it, runs it, and sees it in the stack's outputs. The preview must print each text.
func (s story) hop(t *testing.T, key, version string, previewed ...string) harness.Result {
	t.Helper()
	s.Set(t, key, version)
	since := s.Mark()
	s.Preview(t).Succeeds(previewed...)
	assert.Empty(t, since())
	result := s.Up(t).Succeeds()
	if s.noPulumi {
		s.Run(t, "hop", "drift", "--versions").Succeeds()
	} else {
		assert.Equal(t, version, s.Outputs(t)[key])
	}
	return result
}

// lastReport is the report of the latest hop.
func (s story) lastReport(t *testing.T) string {
	t.Helper()
	reports, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "REPORT.md"))
	require.NoError(t, err)
	require.NotEmpty(t, reports)
	text, err := os.ReadFile(reports[len(reports)-1])
	require.NoError(t, err)
	return string(text)
}

// fragmentEtcd leaves most of etcd's file as free space.
func (s story) fragmentEtcd(t *testing.T) {
	t.Helper()
	ctx, etcd := t.Context(), s.Plane.Member("cp-1").Client()
	for i := range 24 {
		_, err := etcd.Put(ctx, fmt.Sprint("/filler/", i), strings.Repeat("x", 1<<20))
		require.NoError(t, err)
	}
	deleted, err := etcd.Delete(ctx, "/filler/", clientv3.WithPrefix())
	require.NoError(t, err)
	_, err = etcd.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
	require.NoError(t, err)
}
