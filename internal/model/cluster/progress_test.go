package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestEachReleaseHasARecordOfItsOwn(t *testing.T) {
	second := cluster.Subject{Component: "argo-cd", Namespace: "b", Release: "two"}
	notesOf := func(release string) cluster.Record {
		return cluster.Record{To: "1", Notes: map[string]string{"release " + release: "{}"}}
	}
	for name, c := range map[string]struct {
		progress cluster.Progress
		key      cluster.Component
		found    bool
	}{
		"the first to hop":                   {key: "argo-cd"},
		"its own":                            {cluster.Progress{"argo-cd": {To: "1", Release: "b/two"}}, "argo-cd", true},
		"its own, without a namespace":       {cluster.Progress{"argo-cd": {Release: "one"}, "argo-cd.two": {To: "1", Release: "two"}}, "argo-cd.two", true},
		"another's":                          {cluster.Progress{"argo-cd": {To: "1", Release: "a/one"}}, "argo-cd.b.two", false},
		"a namesake's":                       {cluster.Progress{"argo-cd": {To: "1", Release: "a/two"}}, "argo-cd.b.two", false},
		"0.1.0: completed":                   {cluster.Progress{"argo-cd": {To: "1"}}, "argo-cd", true},
		"0.1.0: unfinished":                  {cluster.Progress{"argo-cd": notesOf("b/two")}, "argo-cd", true},
		"0.1.0: another's, unfinished":       {cluster.Progress{"argo-cd": notesOf("a/one")}, "argo-cd.b.two", false},
		"0.1.0: under the name of a release": {cluster.Progress{"two": {To: "1"}}, "two", true},
	} {
		key, last := c.progress.RecordOf(second)
		assert.Equal(t, c.key, key, name)
		assert.Equal(t, c.found, last.To != "", name)
	}
}
